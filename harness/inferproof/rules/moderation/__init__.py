"""Blocks of the canaries that a profile declares, and the /moderations route."""
