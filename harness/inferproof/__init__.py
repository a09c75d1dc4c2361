"""Conformance, load and chaos harness for OpenAI-compatible endpoints."""

__version__ = "0.1.0"


class ConformanceWarning(UserWarning):
    """In pytest, a SHOULD is broken."""
