"""Which prompt prefixes the engine still has keys and values for."""

from collections import OrderedDict
from collections.abc import Sequence

BLOCK_TOKENS = 16


class PrefixCache:
    """Whole blocks, each known by everything before it; the least recently used go first."""

    def __init__(self, capacity_tokens: int) -> None:
        self._capacity = capacity_tokens // BLOCK_TOKENS
        self._blocks: OrderedDict[int, None] = OrderedDict()

    def enter(self, prompt: Sequence[int], salt: str = "") -> int:
        """Remember the prompt; say how many of its tokens were known under this salt. The last is computed anew."""
        chain, block = [], hash(salt)
        for end in range(BLOCK_TOKENS, len(prompt), BLOCK_TOKENS):
            block = hash((block, *prompt[end - BLOCK_TOKENS : end]))
            chain.append(block)
        known = next((at for at, block in enumerate(chain) if block not in self._blocks), len(chain))
        # Backwards, so that a prefix outlives what follows it.
        for block in reversed(chain):
            self._blocks[block] = None
            self._blocks.move_to_end(block)
        while len(self._blocks) > self._capacity:
            self._blocks.popitem(last=False)
        return known * BLOCK_TOKENS
