"""Sampling, in rounds that mix every kind of probe so that drift in the server falls on all alike."""

import random
from collections.abc import Callable
from functools import partial

from inferproof.stages.inference import infer
from inferproof.stages.observations import LEAST_SAMPLES, Observations
from inferproof.stages.plan import ProbePlan
from inferproof.stages.prompts import OTHER_STORY, STORY, filler
from inferproof.stages.sample import Sample
from inferproof.stages.sender import ProbeSender
from inferproof.wire.failure import failure_cause
from inferproof_base.errors import UnreachableError

_LEAST_ROUNDS, _ROUNDS_A_LOOK = 6, 3
_LONG_ROUNDS, _CACHE_ROUNDS = 14, 6  # long prompts are most of the cost
_TAIL_SAMPLES, _TAIL_S = 100, 10.0
_PATIENCE_S, _PATIENCE_ROUNDS = 16.0, 12
_SHARE_OF_TIME = 0.75  # the rest is for the concurrency steps
_BEHIND_TIME = 0.25  # without a waterfall by then, what only serves the claims waits
_MOST_TOKENS, _MOST_REQUESTS = 70_000, 900
_SHARE_OF_BUDGET = 0.8
_MOST_FAILURES_IN_A_ROW = 5
_TIGHT_MS, _TIGHT_SHARE = 0.4, 0.005


class Rounds:
    def __init__(self, sender: ProbeSender, plan: ProbePlan, seen: Observations) -> None:
        self._sender, self._plan, self._seen = sender, plan, seen
        self._chance = random.Random(sender.job.seed)
        budget = sender.job.budget
        self._last_token = budget.tokens + min(_MOST_TOKENS * plan.charge, budget.tokens_left * _SHARE_OF_BUDGET)
        self._last_request = budget.requests + min(_MOST_REQUESTS, budget.requests_left * _SHARE_OF_BUDGET)
        self._done = self._failures_in_a_row = 0
        self._cached_prompt: str | None = None
        self._tight = False

    def run(self) -> None:
        """Until the intervals are tight and the tail is seen, or this part's share of time or budget is spent."""
        started_s = self._sender.elapsed_s
        while not self._seen.enough or self._worth_more(self._sender.elapsed_s - started_s):
            self._sender.job.progress.status(f"Timing the stages: round {self._done + 1}")
            probes = self._probes()
            self._chance.shuffle(probes)
            for probe in probes:
                probe()
            self._done += 1
            time_to_look = self._done >= _LEAST_ROUNDS and self._done % _ROUNDS_A_LOOK == 0
            if time_to_look and self._seen.enough and not self._tight:
                self._tight = all(
                    part.time.high - part.time.low <= 2 * max(_TIGHT_MS, _TIGHT_SHARE * part.time.value)
                    for part in infer(self._seen).parts
                )

    def _worth_more(self, spent_s: float) -> bool:
        sender, budget, round_s = self._sender, self._sender.job.budget, spent_s / self._done
        if budget.tokens >= self._last_token or budget.requests >= self._last_request:
            return False
        if sender.elapsed_s + round_s > sender.duration_s * _SHARE_OF_TIME:
            return False
        if self._done < _LEAST_ROUNDS or (len(self._seen.usual) < _TAIL_SAMPLES and spent_s < _TAIL_S):
            return True
        patient = spent_s < _PATIENCE_S or (self._done < _PATIENCE_ROUNDS and not sender.throttled)
        return patient and not self._tight

    def _probes(self) -> list[Callable[[], None]]:
        plan, seen = self._plan, self._seen
        usual = partial(self._call, seen.usual, plan.usual_words, plan.usual_cap)
        probes: list[Callable[[], None]] = [usual]
        # The first rounds are lean, so that a small quota still gives a result.
        lean = self._done < LEAST_SAMPLES or bool(self._sender.throttled)
        for rung in filter(None, [*seen.ladder, seen.larger_overflow]):
            probe = partial(rung.sample, self._sender, plan.shortest_answer(plan.usual_words))
            probes += [probe] * (1 if lean or rung is seen.ladder[0] else 3)
        if self._tight or self._done >= _PATIENCE_ROUNDS:
            probes += [usual] * 3
        probes.append(partial(self._call, seen.one_token, plan.usual_words, plan.least_cap))
        if len(seen.long) < _LONG_ROUNDS:
            probes.append(self._long_call)
        if not seen.enough and self._sender.elapsed_s > self._sender.duration_s * _BEHIND_TIME:
            return probes
        if plan.streams and not (self._tight and len(seen.whole) >= _LONG_ROUNDS):
            probes.append(partial(self._call, seen.whole, plan.usual_words, plan.usual_cap, stream=False))
        if self._cached_prompt and len(seen.repeated) < _CACHE_ROUNDS:
            again = self._cached_prompt + OTHER_STORY
            probes.append(partial(self._call, seen.repeated, plan.long_words, plan.least_cap, prompt=again))
        return probes

    def _long_call(self) -> None:
        self._cached_prompt = filler(self._plan.long_words)
        self._call(self._seen.long, self._plan.long_words, self._plan.least_cap, prompt=self._cached_prompt + STORY)

    def _call(self, samples: list[Sample], words: int, cap: int, *, prompt: str = "", stream: bool = True) -> None:
        request = self._plan.request(prompt or filler(words) + STORY, cap, stream=stream)
        exchange = self._sender.send_with_retries(request)
        cause = failure_cause(exchange)
        if cause is None:
            samples.append(Sample.of(exchange, self._plan, words))
            self._failures_in_a_row = 0
            return
        self._seen.failures[cause] += 1
        self._failures_in_a_row += 1
        hopeless = not self._seen.enough and self._done >= _PATIENCE_ROUNDS
        if hopeless or self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            raise UnreachableError("The timed calls keep failing.", got=exchange.summary())
