"""Continuous batching: sequences join and leave a running batch between steps, and each step takes its cost in time."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from inferproof_reference.engines.simulated.prefix_cache import PrefixCache
from inferproof_reference.engines.simulated.settings import EngineSettings
from inferproof_reference.refusals import ApiError

# Timers fire late, so later steps make up the delay; a longer stall than this is not made up.
_MAX_CATCH_UP_S = 0.02


@dataclass(eq=False)
class Job:
    """One sequence. `advance` produces its next token and says whether it has finished."""

    prompt: Sequence[int]
    advance: Callable[[], bool]
    cache_salt: str = ""
    generated: int = 0
    to_prefill: int = 0
    cached_tokens: int = 0
    cancelled: bool = False
    queued_at: float = 0.0
    scheduled_at: float = 0.0
    first_token_at: float = 0.0
    last_token_at: float = 0.0

    @property
    def kv_tokens(self) -> int:
        return len(self.prompt) + self.generated


@dataclass
class Totals:
    prompt_tokens: int = 0
    cached_tokens: int = 0
    generation_tokens: int = 0
    preemptions: int = 0


class Scheduler:
    def __init__(self, settings: EngineSettings) -> None:
        self._settings = settings
        self._kv_capacity = max(settings.kv_cache_tokens, settings.context_window + 1)
        self._cache = PrefixCache(self._kv_capacity if settings.prefix_cache else 0)
        self._arrival = asyncio.Event()
        self.waiting: deque[Job] = deque()
        self.running: list[Job] = []
        self.totals = Totals()

    @property
    def kv_cache_use(self) -> float:
        return sum(job.kv_tokens for job in self.running) / self._kv_capacity

    @contextlib.contextmanager
    def serving(self, jobs: Sequence[Job]) -> Iterator[None]:
        """Queue the jobs; whichever have not finished when the block ends are cancelled."""
        free_places = self._settings.max_batch - len(self.running)
        if len(self.waiting) >= self._settings.max_queue + free_places:
            raise ApiError(503, "The engine's queue is full. Try again shortly.", code="overloaded")
        for job in jobs:
            job.queued_at = time.monotonic()
        self.waiting.extend(jobs)
        self._arrival.set()
        try:
            yield
        finally:
            for job in jobs:
                job.cancelled = True
            if self.waiting:
                self.waiting = deque(job for job in self.waiting if not job.cancelled)

    async def run(self) -> None:
        while True:
            await self._arrival.wait()
            due = time.monotonic()
            while self._form_batch():
                due = max(due, time.monotonic() - _MAX_CATCH_UP_S) + self._start_step() / 1000
                await asyncio.sleep(due - time.monotonic())
                self._finish_step()
            self._arrival.clear()

    def _form_batch(self) -> bool:
        self.running = [job for job in self.running if not job.cancelled]
        free = self._kv_capacity - sum(job.kv_tokens + 1 for job in self.running)
        while free < 0:
            newest = self.running.pop()
            free += newest.kv_tokens + 1
            self.waiting.appendleft(newest)
            self.totals.preemptions += 1
        while self.waiting and len(self.running) < self._settings.max_batch and self.waiting[0].kv_tokens < free:
            job = self.waiting.popleft()
            free -= job.kv_tokens + 1
            self._admit(job)
        return bool(self.running)

    def _admit(self, job: Job) -> None:
        cached = self._cache.enter(job.prompt, job.cache_salt)
        job.to_prefill = job.kv_tokens - cached  # after a preemption, what it had generated is computed again
        if not job.scheduled_at:
            job.scheduled_at, job.cached_tokens = time.monotonic(), cached
            self.totals.prompt_tokens += len(job.prompt)
            self.totals.cached_tokens += cached
        self.running.append(job)

    def _start_step(self) -> float:
        """Share out this step's prefill budget, oldest first, and return the step's cost in ms."""
        settings, prefilled, decoding = self._settings, 0, 0
        for job in self.running:
            if job.to_prefill:
                share = min(job.to_prefill, settings.prefill_chunk - prefilled)
                job.to_prefill -= share
                prefilled += share
            else:
                decoding += 1
        decode_ms = settings.decode_ms + settings.decode_ms_per_sequence * (decoding - 1) if decoding else 0
        return prefilled * settings.prefill_ms + decode_ms

    def _finish_step(self) -> None:
        now, unfinished = time.monotonic(), []
        for job in self.running:
            if not job.to_prefill and not job.cancelled:
                job.first_token_at, job.last_token_at = job.first_token_at or now, now
                job.generated += 1
                if job.advance():
                    continue
            unfinished.append(job)
        self.running = unfinished
