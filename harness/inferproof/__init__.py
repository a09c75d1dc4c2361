"""Conformance, load and chaos harness for OpenAI-compatible endpoints."""
