"""Text of a known number of words."""

_WORDS = "the sun and a dog met my old cat at one red hill to see two men fix its big gate".split()  # noqa: SIM905


def words(count: int, start: int = 0) -> str:
    """Common words, so that a tokenizer makes about one token of each, and never fewer."""
    return " ".join(_WORDS[(start + at) % len(_WORDS)] for at in range(count))
