"""Judging traffic that others recorded. Nothing here sends anything."""
