"""Checks of /responses."""
