"""Checks of function calling."""
