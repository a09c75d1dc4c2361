"""Rules for /responses."""
