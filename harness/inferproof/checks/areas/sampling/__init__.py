"""Checks on completions and their parameters."""
