"""Text of a known number of words."""

import secrets
import string

_WORDS = "the sun and a dog met my old cat at one red hill to see two men fix its big gate".split()  # noqa: SIM905


def words(count: int, start: int = 0) -> str:
    """Common words, so that a tokenizer makes about one token of each, and never fewer."""
    return " ".join(_WORDS[(start + at) % len(_WORDS)] for at in range(count))


def tag() -> str:
    """An opening of a constant token count that no prefix cache knows, even from a run with the same seed."""
    return f"Ref {' '.join(secrets.choice(string.ascii_lowercase) for _ in range(4))}."
