"""Which model answers: its fingerprint, and whether it is the same on every call."""
