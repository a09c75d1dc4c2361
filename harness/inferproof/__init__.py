"""Conformance, load and chaos harness for OpenAI-compatible endpoints."""

__version__ = "0.1.0"
