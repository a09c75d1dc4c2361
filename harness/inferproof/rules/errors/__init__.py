"""Errors: their shape, their status, and which requests may get one."""
