"""Hypothesis strategies for whole requests."""
