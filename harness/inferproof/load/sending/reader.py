"""Reading and judging finished calls, off the timing path: in slices, between which the sockets are served."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import gevent

from inferproof.api.exchange import Exchange
from inferproof.load.outcome import Outcome, outcome_of
from inferproof.load.prefixes import prefix_marks
from inferproof.load.sending.folding import fold_reply
from inferproof.load.sending.skimming import Skimming
from inferproof.load.workload.composing import Call
from inferproof.load.workload.plan import Plan
from inferproof.results.tally import Case, Tally
from inferproof.rules.catalogue import universal_rules
from inferproof.rules.cross_talk import no_cross_talk
from inferproof.rules.rule import AnyRule, Broken
from inferproof.target import Target
from inferproof.target.tokenizer import load_tokenizer

Result = TypeVar("Result")
_SLICE_S, _LONGEST_SLICE_S = 0.0005, 0.002  # a stream's second token must not catch up with its unread first
_BACKLOG_FOR_A_SLICE = 10
_READS_IN_A_SLICE, _LONG_REPLY_READS = 8, 32
_JUDGING_SHARE = 0.01  # of one core
_MOST_SAVED_S = 0.1
_ALWAYS_JUDGED = 25  # of each shape of reply
_MOST_SHAPES, _MOST_RUNS = 500, 24


def give_way() -> None:
    gevent.idle(priority=2)  # one turn of the event loop: sleep(0) would not poll the sockets, and a timer would wait


class _PacedReads(tuple[tuple[float, bytes], ...]):
    """The reads of a long reply, which give way to the sockets while they are parsed."""

    def __iter__(self) -> Iterator[tuple[float, bytes]]:
        resumed_s = time.monotonic()
        for start in range(0, len(self), _READS_IN_A_SLICE):
            if time.monotonic() - resumed_s > _SLICE_S:
                give_way()
                resumed_s = time.monotonic()
            yield from self[start : start + _READS_IN_A_SLICE]


class Reader:
    """Every reply is counted and searched for cross-talk. All the rules judge as many as a share of the processor
    allows, and always the first replies of each shape, so that a rare fault is not sampled away."""

    def __init__(self, plan: Plan, target: Target, skimming: Skimming) -> None:
        self._target, self._shares_prefixes, self._skimming = target, plan.shares_prefixes, skimming
        self._states_finish = [calibration.states_finish for calibration in plan.calibrations]
        self.tally = Tally(target)
        tokenizer = (
            None if all(calibration.states_usage for calibration in plan.calibrations) else target.profile.tokenizer
        )
        self._count = load_tokenizer(tokenizer).count if tokenizer else None
        self._rules = (no_cross_talk, *universal_rules())
        self._shapes: Counter[Hashable] = Counter()
        self._saved_s, self._saved_at_s = _MOST_SAVED_S, time.monotonic()
        self._resumed_s, self._slice_s = time.monotonic(), _SLICE_S
        self._others_s = 0.0  # time that went to the sockets, between slices

    def read(self, ended: Sequence[tuple[Call, Exchange]], origin_s: float) -> list[tuple[Exchange, Outcome]]:
        """The exchanges that come back have their replies parsed. The slices grow with the number that wait.

        Each step is taken for all of them in turn: code that has just run is several times as fast.
        """
        self._slice_s = min(_SLICE_S * (1 + len(ended) / _BACKLOG_FOR_A_SLICE), _LONGEST_SLICE_S)
        calls, exchanges = [call for call, _ in ended], [_paced(exchange) for _, exchange in ended]
        folded = self.in_slices(fold_reply, exchanges)
        self.in_slices(self._skimming.estimate_token_times, exchanges)
        outcomes = self.in_slices(partial(self._outcome, origin_s), calls, exchanges)
        shapes = self.in_slices(_shape, exchanges, outcomes, folded)
        return list(zip(exchanges, self.in_slices(self._judged, exchanges, outcomes, shapes), strict=True))

    def in_slices(self, step: Callable[..., Result], *columns: Iterable[Any]) -> list[Result]:
        results = []
        for row in zip(*columns, strict=True):
            self._breathe()
            results.append(step(*row))
        return results

    def _outcome(self, origin_s: float, call: Call, exchange: Exchange) -> Outcome:
        kind = call.kind
        self._states_finish[kind] |= exchange.reply.finish_reason is not None  # the probe itself may have been cut
        outcome = outcome_of(exchange, kind, origin_s, states_finish=self._states_finish[kind], count=self._count)
        if call.scaled:
            outcome = outcome._replace(scaled_line=call.row.line)
        if self._shares_prefixes and (outcome.ok or outcome.cancelled) and exchange.request.generates:
            marks, prompt_size, size = prefix_marks(exchange)
            outcome = outcome._replace(marks=marks, prompt_size=prompt_size, size=size, continues=call.continues)
        return outcome._replace(example=self._target.redactor.text(outcome.example)) if outcome.example else outcome

    def _judged(self, exchange: Exchange, outcome: Outcome, shape: Hashable) -> Outcome:
        if self._worth_judging(shape):
            return outcome._replace(judged=True, broken=self._judge_fully(exchange))
        broken = self._judge(exchange, self._rules[:1])
        return outcome._replace(broken=broken) if broken else outcome

    def _breathe(self) -> None:
        if (now_s := time.monotonic()) - self._resumed_s > self._slice_s:
            give_way()
            self._resumed_s = time.monotonic()
            self._others_s += self._resumed_s - now_s

    def _worth_judging(self, shape: Hashable) -> bool:
        now = time.monotonic()
        self._saved_s = min(_MOST_SAVED_S, self._saved_s + (now - self._saved_at_s) * _JUDGING_SHARE)
        self._saved_at_s = now
        if shape in self._shapes or len(self._shapes) < _MOST_SHAPES:
            self._shapes[shape] += 1
        return self._saved_s > 0 or 0 < self._shapes[shape] <= _ALWAYS_JUDGED

    def _judge_fully(self, exchange: Exchange) -> list[str]:
        began_s = time.monotonic() - self._others_s
        broken = self._judge(replace(exchange), self._rules)  # a copy is read again, event by event
        self._saved_s -= time.monotonic() - self._others_s - began_s
        return broken

    def _judge(self, exchange: Exchange, rules: Sequence[AnyRule]) -> list[str]:
        case, broken = Case((exchange,)), []
        for rule in rules:
            self._breathe()
            if isinstance(self.tally.apply(rule, case), Broken):
                broken.append(rule.id)
        return broken

    def checks(self) -> list[dict[str, Any]]:
        """The results so far, as JSON data without secrets."""
        tested = [rule for rule, score in list(self.tally.scores.items()) if score.held or score.broken or score.excuse]
        return [self._target.redactor.data(self.tally.result(rule).model_dump(mode="json")) for rule in tested]


def _paced(exchange: Exchange) -> Exchange:
    return replace(exchange, reads=_PacedReads(exchange.reads)) if len(exchange.reads) > _LONG_REPLY_READS else exchange


def _shape(exchange: Exchange, outcome: Outcome, folded: int) -> Hashable:
    """What is cheap to see, and differs when a reply is wrong."""
    reply, usage, cap = exchange.reply, exchange.reply.usage, exchange.request.cap or 0
    counts = usage and (
        (usage.prompt or 0) + (usage.completion or 0) == usage.total,
        bool(usage.prompt),
        bool(usage.completion),
        (usage.cached or 0) > (usage.prompt or 0),
        outcome.output_tokens < outcome.chunks,
    )
    chunks = reply.chunks
    return (
        *(outcome.kind, exchange.status, exchange.ending, exchange.header("content-type"), outcome.cause),
        *(reply.finish_reason, len(reply.choices), counts, outcome.output_tokens > cap, outcome.output_tokens < cap),
        *(
            len(reply.events) - len(chunks),
            min(len(chunks) + folded - outcome.chunks, 8),
            bool(reply.stream.unfinished),
        ),
        min(len({str(chunk.get("id")) for chunk in chunks}), 3),
        min(len(chunks), _MOST_RUNS) if folded else 0,  # an event that differs from its neighbours breaks their run
        frozenset(map(len, chunks)),
    )
