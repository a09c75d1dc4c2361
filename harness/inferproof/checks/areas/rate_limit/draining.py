"""Using up one quota, in every mode, and again for as long as what was admitted leaves a doubt."""

import time
from collections.abc import Sequence

from inferproof.api.exchange import Exchange
from inferproof.checks.areas.rate_limit.calls import Maker
from inferproof.checks.areas.rate_limit.push import STARVED, Push
from inferproof.checks.areas.rate_limit.traffic import Traffic
from inferproof.checks.modes import STREAM, WHOLE
from inferproof.rules.rate_limit.history import finished_s, served
from inferproof.wire.quota import Kind

_MOST_WINDOWS = 3.4
_FOLLOW_UP = 0.52  # of a window: too soon for a second quota, unless a fixed window happens to end
_LATE_OVERSHOOT = 0.4  # of a quota
_TRIES_FOR_A_LONE_REFUSAL = 2


class Drain:
    """`bulk` fills the quota, and `heavy` goes far past it if it can."""

    def __init__(self, traffic: Traffic, kind: Kind, bulk: Sequence[Maker], heavy: Maker | None = None) -> None:
        self.traffic, self.kind, self._terms = traffic, kind, traffic.terms
        self._bulk, self._heavy = bulk, heavy
        self._capacity = max(1, self._terms.limit(kind) // self._terms.most(bulk[0](), kind))
        self._leaks: list[Maker] = []  # modes that were still served when the quota should have been empty
        self._pushes: list[Push] = []
        self.in_doubt = False  # more than one quota was served in a push, and nothing since has explained it

    @property
    def history(self) -> list[Exchange]:
        return [call for push in self._pushes for call in push.calls]

    @property
    def refusals(self) -> list[list[Exchange]]:
        return [attempts for push in self._pushes for attempts in push.refusals]

    @property
    def proven_over(self) -> bool:
        return not self._terms.explains(self.history, self.kind)

    def burst(self, opening: Sequence[Maker], sweep: Sequence[Maker] = ()) -> None:
        """`opening` goes one by one, so that its headers can be followed. Then each of `sweep` must be refused."""
        push = self._begin(self.traffic.first(opening[0]()))
        for make in opening[1 : self._capacity]:
            if not served(push.calls[-1]) or self._windows_passed() > 0.5:
                break
            push.send([make])
        if served(push.calls[-1]) or self.kind == "tokens":
            push.fill(self._bulk, 1)
        push.press(self._bulk[0], self._heavy)
        push.try_smallest_call()
        if push.share < STARVED:
            self.traffic.calls.starved = STREAM if push.calls[0].request.streams else WHOLE
        self._leaks = [make for make in sweep if push.press(make) > 1]
        for _ in range(_TRIES_FOR_A_LONE_REFUSAL):
            if not push.refusals:
                push.press(self._bulk[0])
        self.in_doubt = push.overdrawn

    def follow_up(self) -> None:
        """Push again sooner than the quota can have come back.

        One burst cannot show a window that is too short, nor tell too high a limit from a window that ended in it.
        """
        window_s, doubted_at = self._terms.window_s, len(self.history)
        while self.traffic.can_wait and self.refusals and self._windows_passed() < _MOST_WINDOWS:
            if self.proven_over:
                return
            last, doubted = self._pushes[-1], self.in_doubt
            expected = 1 if doubted else min(max(last.share, 1 / self._capacity), 1)
            # A bucket shows its size again only once it is full.
            pause = 2 * _FOLLOW_UP if doubted and last.drips and last.share < 0.9 else _FOLLOW_UP * expected
            self.traffic.wait_until(finished_s(last.calls[-1]) + pause * window_s)
            too_soon = time.monotonic() < last.calls[0].started_s + expected * window_s or expected < STARVED
            push = self._push_again(expected)
            if push.overdrawn:
                self.in_doubt, doubted_at = True, len(self.history)
                continue
            self.in_doubt = doubted and not self._kept_to_the_rate(doubted_at)
            bucket = self._terms.envelope(self.kind).fits_a_bucket(self._terms.charges(self.history, self.kind))
            explained = push.share < 0.9 * expected or (not too_soon and (bucket or doubted))
            if explained and not self.in_doubt:
                return

    def use_up_afresh(self) -> None:
        """From a full quota, so that the last refusal comes when the true wait is at its longest."""
        last_s = max(finished_s(call) for call in self.traffic.history if served(call))
        self.traffic.wait_until(last_s + self._terms.window_s)
        self.use_up()

    def use_up(self) -> None:
        """Whatever is left of the quota."""
        self._push_again(1)

    def _begin(self, first: Exchange) -> Push:
        self._pushes.append(Push(self.traffic, self.kind, self._capacity, first, self.history))
        return self._pushes[-1]

    def _push_again(self, expected: float) -> Push:
        push = self._begin(first := self.traffic.one(self._bulk[0](), slight=True))
        if not served(first):
            push.note(first)
            return push
        push.fill(self._bulk, expected)
        push.press(self._bulk[0], self._heavy)
        for make in self._leaks:
            push.press(make)
        push.try_smallest_call()
        return push

    def _kept_to_the_rate(self, since: int) -> bool:
        """For a window or more since that call, under pressure."""
        history = self.history
        windows = (finished_s(history[-1]) - finished_s(history[since - 1])) / self._terms.window_s
        amount = sum(charge.amount for charge in self._terms.charges(history[since:], self.kind))
        allowed = windows + (self.kind == "tokens") * _LATE_OVERSHOOT
        return windows >= 1 and 0 < amount / self._terms.limit(self.kind) <= allowed

    def _windows_passed(self) -> float:
        return (time.monotonic() - self._pushes[0].calls[0].started_s) / self._terms.window_s
