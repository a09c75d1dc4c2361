"""Checks make the exchanges that rules judge."""
