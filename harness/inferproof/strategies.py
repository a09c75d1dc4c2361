"""Hypothesis strategies for a user's own tests."""

from inferproof.checks.strategies.prompts import prompts, texts
from inferproof.checks.strategies.schemas import schemas

__all__ = ["prompts", "schemas", "texts"]
