"""Counting a short text word by word, from memory: several times faster than the tokenizer, with the same result."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenizers import Tokenizer

LONGEST_TEXT = 2048
LONGEST_WORD = 40
REMEMBERED_WORDS = 50_000
BEFORE_WORD = re.compile(r" (?<=[A-Za-z] )(?=[A-Za-z])")
SPANS_WORDS = re.compile(r"[A-Za-z][ Ġ]")  # Ġ is how a byte-level vocabulary spells a space


def counts_add_up(tokenizer: "Tokenizer") -> bool:
    """True of a byte-level BPE in which no token runs from a letter into a space."""
    kinds = [type(part).__name__ for part in (tokenizer.model, tokenizer.decoder, tokenizer.normalizer)]
    if kinds[:2] != ["BPE", "ByteLevel"] or kinds[2] not in ("NoneType", "NFC"):
        return False
    if tokenizer.model.end_of_word_suffix or tokenizer.model.continuing_subword_prefix:
        return False
    if any(
        token.lstrip or token.rstrip or token.single_word for token in tokenizer.get_added_tokens_decoder().values()
    ):
        return False
    return not SPANS_WORDS.search("\n".join(tokenizer.get_vocab()))


class WordCounter(dict[str, int]):
    """The tokens of each word that follows a space."""

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count

    def __missing__(self, word: str) -> int:
        tokens = self._count(f" {word}")
        if len(self) >= REMEMBERED_WORDS:
            self.clear()
        if len(word) <= LONGEST_WORD:
            self[word] = tokens
        return tokens

    def count(self, text: str) -> int:
        if len(text) > LONGEST_TEXT:
            return self._count(text)
        first, *words = BEFORE_WORD.split(text)
        return self._count(first) + sum(map(self.__getitem__, words))
