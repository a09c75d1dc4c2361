"""Checks of /files and /batches."""
