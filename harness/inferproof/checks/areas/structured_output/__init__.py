"""Checks of `response_format`."""
