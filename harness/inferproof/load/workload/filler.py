"""Made-up text of a given length in the target's tokens."""

import hashlib
import random
from collections.abc import Sequence

from inferproof.rules.cross_talk import new_canary

# One token each in the common tokenizers, and nothing that a content filter or a model could take for a request.
_VOCABULARY = (
    "time year water day house river road city field light paper table music garden window market winter summer "
    "morning island forest bridge stone glass letter number school train ship horse bird tree wind rain snow sun "
    "moon sea hill farm door floor wall room book map song game green blue white old new small large early open "
    "near north"
)
_WORDS = _VOCABULARY.split()
_POOL_WORDS = 8192
_NAMING_WORDS = 6  # at the start of a block, which make it unlike any other
INSTRUCTION = "\nWrite a long story."


def framed(text: str, canary: bool) -> str:
    """A prompt that starts as no other does, so that no prefix cache has it, and asks for its canary back."""
    mark = new_canary()
    if not canary:
        return f"{mark[::-1].lower()} {text}{INSTRUCTION}"
    return f'{mark} {text}\nSay "{mark}", then write a long story.'


class Filler:
    """Cut from one pool of words, since drawing each word of a long prompt would delay its call."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._pool = random.Random(seed).choices(_WORDS, k=_POOL_WORDS)

    def words(self, count: int, rng: random.Random) -> str:
        return " ".join(self._cut(rng.randrange(_POOL_WORDS), count))

    def blocks(self, names: Sequence[object], size: int, count: int) -> list[str]:
        """At most `count` words. A name stands for the same `size` words in every process."""
        words: list[str] = []
        for name in names[: count // size + 1]:
            digest = hashlib.blake2s(f"{self._seed} {name}".encode(errors="replace")).digest()
            words += [_WORDS[byte % len(_WORDS)] for byte in digest[: min(_NAMING_WORDS, size)]]
            words += self._cut(int.from_bytes(digest[-2:]) % _POOL_WORDS, size - _NAMING_WORDS)
        return words[:count]

    def _cut(self, start: int, count: int) -> list[str]:
        if start + count > len(self._pool):
            self._pool *= (start + count) // len(self._pool) + 1
        return self._pool[start : start + max(count, 0)]
