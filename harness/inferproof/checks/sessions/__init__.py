"""Timed sessions of calls: drawing them, sending them, and telling a bug of state from noise."""
