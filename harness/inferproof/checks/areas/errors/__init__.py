"""Checks on what is refused and what is served."""
