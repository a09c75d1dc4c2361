"""Correct ways to differ. No check may fail on any of them, alone or combined."""
