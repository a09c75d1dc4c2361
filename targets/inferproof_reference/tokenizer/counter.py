"""Counting tokens without holding up the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from inferproof_reference import pictures
from inferproof_reference.call import Conversation, Prompt
from inferproof_reference.tokenizer.templates import Template, plain_template

INLINE_CHARS = 2048
INLINE_MESSAGES = 16
SLICE_CHARS = 16 << 10
# Slicing can add a token or two at each cut.
SLICE_SLACK = 4
MARKUP_TOKENS = 16  # around reasoning or a tool call

# Threads of their own, so that a flood of huge prompts delays no other work.
_threads = ThreadPoolExecutor(2, thread_name_prefix="tokenizer")


def estimate(text: str) -> int:
    """For a model whose tokenizer is unknown: about a token for a short word."""
    return (len(text.encode()) + 4) // 5


@dataclass(frozen=True, slots=True)
class Counter:
    count: Callable[[str], int] = estimate
    decode: Callable[[list[int]], str] | None = None
    template: Template = plain_template
    added_tokens: int = 0  # such as a start marker, which the engine puts around a prompt that has no template
    template_has_pictures: bool = False

    @property
    def has_tokenizer(self) -> bool:
        return self.count is not estimate

    def most_tokens(self, counted: int) -> int:
        """How many tokens output of that count may have taken, since a model need not spell it the shortest way."""
        return counted + (counted // 10 if self.has_tokenizer else counted) + MARKUP_TOKENS

    async def measure(self, prompt: Prompt, window: int | None) -> int:
        """The prompt's tokens. Counting a huge prompt ends early, at some figure beyond the window."""
        if isinstance(prompt, list):
            return len(prompt)
        if isinstance(prompt, str):
            return await self._measure_text(prompt, window) + self.added_tokens
        if len(prompt.messages) <= INLINE_MESSAGES and not prompt.picture_sizes:
            return await self._measure_text(self._render(prompt), window)
        text = await asyncio.get_running_loop().run_in_executor(_threads, self._render, prompt)
        return await self._measure_text(text, window) + self.guessed_tokens(prompt)

    def guessed_tokens(self, prompt: Prompt) -> int:
        """The part of the measure that stands for pictures, where only the engine knows their true cost."""
        if self.template_has_pictures or not isinstance(prompt, Conversation) or not prompt.picture_sizes:
            return 0
        return sum(pictures.tokens_for(*prompt.picture_sizes[url]) for url in prompt.picture_urls())

    def _render(self, conversation: Conversation) -> str:
        return self.template(conversation.messages, conversation.tools)

    async def _measure_text(self, text: str, window: int | None) -> int:
        if len(text) <= INLINE_CHARS:
            return self.count(text)
        loop = asyncio.get_running_loop()
        if len(text) > 4 * SLICE_CHARS:
            tokens = 0
            for cuts, start in enumerate(range(0, len(text), SLICE_CHARS)):
                tokens += await loop.run_in_executor(_threads, self.count, text[start : start + SLICE_CHARS])
                if window and tokens - SLICE_SLACK * cuts > window:
                    return tokens
            if window is None:
                return tokens
        return await loop.run_in_executor(_threads, self.count, text)
