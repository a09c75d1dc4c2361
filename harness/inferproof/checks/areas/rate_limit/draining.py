"""Using up one quota, in every mode, and again for as long as what was admitted leaves a doubt."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, cycle, islice, repeat

from inferproof.checks.areas.rate_limit.calls import Maker
from inferproof.checks.areas.rate_limit.traffic import Traffic
from inferproof.checks.modes import WHOLE, Mode
from inferproof.rules.rate_limit.history import finished_s, limited, served
from inferproof.wire.exchange import Exchange
from inferproof.wire.quota import Kind
from inferproof.wire.retry_after import retry_after_s

_MOST_QUOTAS = 5  # served in one push before giving up on ever being refused
_MOST_WINDOWS = 3.4
_FOLLOW_UP = 0.52  # of a window: too soon for a second quota, unless a fixed window happens to end
_REPEATS_OF_A_FAILURE = 2
_BEYOND = 8  # calls past the limit, in the wave that straddles it
_LATE_OVERSHOOT = 0.4  # of a quota


class Drain:
    """`bulk` fills the quota, and then each of `sweep` must be refused.

    `heavy` takes the bulk's place once the limit is passed, to prove it before another limit is reached.
    """

    def __init__(
        self,
        traffic: Traffic,
        kind: Kind,
        bulk: Sequence[Maker],
        sweep: Sequence[Maker] = (),
        heavy: Maker | None = None,
    ) -> None:
        self.traffic, self.kind, self.terms = traffic, kind, traffic.terms
        self.bulk, self.sweep, self.heavy = bulk, sweep, heavy
        self.history: list[Exchange] = []
        self.refusals: list[list[Exchange]] = []  # each lone call that was not served, with its repeats
        self._capacity = max(1, self.terms.limit(kind) // self.terms.most(bulk[0](), kind))
        self._most_calls = self._capacity if kind == "requests" else math.inf
        self._pressed = [bulk[0]]  # and the modes that were still served when the quota should have been empty
        self._push_from = 0
        self.in_doubt = False  # more than one quota was served in a push

    @property
    def proven_over(self) -> bool:
        return not self.terms.explains(self.history, self.kind)

    def burst(self, opening: Sequence[Maker]) -> None:
        """`opening` goes one by one, so that its headers can be followed; the rest goes all at once."""
        self.history.append(self.traffic.first(opening[0]()))
        for make in opening[1 : self._capacity]:
            if not served(self.history[-1]) or self._elapsed_s() > self.terms.window_s / 2:
                break
            self._send([make])
        if served(self.history[-1]) or self.kind == "tokens":
            self._fill(round((1 - self._served_share()) * self._capacity))
        self._press(self.bulk[:1])
        self._witness()
        if self._served_share() < 0.6:
            request = self.history[0].request
            self.traffic.starved = Mode(request.path, "stream" if request.streams else "whole")
        self._press(self.sweep)
        for _ in range(_REPEATS_OF_A_FAILURE):
            if not self.refusals:
                self._press(self.bulk[:1])
        self.in_doubt = self._overdrawn()

    def follow_up(self) -> None:
        """Push again sooner than the quota can have come back. One burst cannot show a window that is too short,
        nor tell too high a limit from a window that ended in the middle of it."""
        window_s, doubted_at = self.terms.window_s, len(self.history)
        while self.traffic.can_wait and self._elapsed_s() < _MOST_WINDOWS * window_s:
            if self.proven_over or not self.refusals:
                return
            expected = 1 if self.in_doubt else min(max(self._served_share(), 1 / self._capacity), 1)
            refilled_s = self.history[self._push_from].started_s + expected * window_s
            # A bucket shows its size again only once it is full.
            refilling = self.in_doubt and self._drips() and self._served_share() < 0.9
            pause = 2 * _FOLLOW_UP if refilling else _FOLLOW_UP * expected
            self.traffic.wait_until(finished_s(self.history[-1]) + pause * window_s)
            too_soon = time.monotonic() < refilled_s or expected < 0.6
            doubted = self.in_doubt
            self._push(expected)
            if self._overdrawn():
                self.in_doubt, doubted_at = True, len(self.history)
            elif self.in_doubt:
                self.in_doubt = not self._kept_to_the_rate(doubted_at)
            bucket = self.terms.envelope(self.kind).fits_a_bucket(self.terms.charges(self.history, self.kind))
            if not self.in_doubt and (self._served_share() < 0.9 * expected or (not too_soon and (bucket or doubted))):
                return

    def _kept_to_the_rate(self, since: int) -> bool:
        """For a window or more since that call, under pressure."""
        windows = (finished_s(self.history[-1]) - finished_s(self.history[since - 1])) / self.terms.window_s
        amount = sum(charge.amount for charge in self.terms.charges(self.history[since:], self.kind))
        allowed = windows + (self.kind == "tokens") * _LATE_OVERSHOOT
        return windows >= 1 and 0 < amount / self.terms.limit(self.kind) <= allowed

    def _push(self, expected: float) -> None:
        self._push_from = len(self.history)
        self.history.append(first := self.traffic.one(self.bulk[0](), slight=True))
        if served(first):
            self._fill(round(expected * self._capacity) - 1)
            self._press(self._pressed)
            self._witness()
        else:
            self.refusals.append([first])

    def _fill(self, count: int) -> None:
        """For requests, the last wave straddles the limit, which is where a limiter with a race lets too many in."""
        width, makers = self.traffic.width, cycle(self.bulk)
        if self.kind == "tokens":
            ahead, last = max(count, 0), 0
        elif count + 2 <= width:
            ahead, last = 0, min(max(count, 0) + _BEYOND, width)
        else:
            ahead, last = max(count - 1, 0), min(_BEYOND + 1, width)
        for size in [*repeat(width, ahead // width), ahead % width, last]:
            wave = self._send(list(islice(makers, size))) if size > 0 else []
            if not all(map(served, wave)):
                return

    def _press(self, makers: Sequence[Maker]) -> None:
        """Go on with each kind of call, in growing waves, until it is refused."""
        for make in makers:
            quick = self.history[0].ended_s + self.terms.lag_s < self.terms.window_s / 16
            small = (1, 1, 1, 2, 2) if self.kind == "tokens" and quick else (1, 2)
            setbacks = 0
            for size in chain(small, (4, 8, 16), repeat(self.traffic.width)):
                if self._served_share() > _MOST_QUOTAS or (self._served_share() > 1 and self.proven_over):
                    return
                heavy = self.heavy if make is self.bulk[0] and not setbacks and self._surely_past() else None
                wave = self._send([heavy or make] * min(size, self.traffic.width))
                if all(map(served, wave)):
                    if make in self.sweep and size > 1 and make not in self._pressed:
                        self._pressed.append(make)
                    continue
                if heavy:
                    setbacks += 1  # a lighter call may still fit
                    continue
                if self._trickles(next(call for call in wave if not served(call))):
                    continue
                if len(wave) == 1:
                    self._note(wave[0])
                    break
                setbacks += 1
                if setbacks == 3 or self._served_share() >= 1:
                    break

    def _witness(self) -> None:
        """With the token limit passed, not even a limiter that charges late admits the smallest call."""
        if self.kind == "tokens" and self._surely_past() and not self.proven_over:
            self._send([self.traffic.calls.maker(WHOLE)])

    def _trickles(self, refusal: Exchange) -> bool:
        """Where requests are enforced by the second, the token limit can be reached only at that pace."""
        terms, calls = self.terms, self.history[self._push_from :]
        if self.kind != "tokens" or not terms.requests or not limited(refusal) or self._served_share() >= 0.6:
            return False
        wait_s = retry_after_s(refusal) or terms.window_s / terms.requests
        spent_s = finished_s(refusal) - calls[0].started_s
        if wait_s > terms.window_s / 4 or spent_s > terms.window_s or not self.traffic.can_wait:
            return False
        self.traffic.wait_until(finished_s(refusal) + wait_s)
        return True

    def _note(self, failure: Exchange) -> None:
        repeats = 0 if limited(failure) else _REPEATS_OF_A_FAILURE
        again = [self.traffic.one(failure.request) for _ in range(repeats)]
        self.history += again
        self.refusals.append([failure, *again])

    def _send(self, makers: Sequence[Maker]) -> list[Exchange]:
        if self.kind == "tokens":
            last_s = max((finished_s(call) for call in self.history if served(call)), default=-math.inf)
            self.traffic.wait_until(last_s + 1.05 * self.terms.lag_s)
        wave = self.traffic.send([make() for make in makers])
        self.history += wave
        return wave

    def _served_share(self) -> float:
        return self.terms.used(self.history[self._push_from :], self.kind)

    def _surely_past(self) -> bool:
        charges = self.terms.charges(self.history[self._push_from :], self.kind)
        return sum(charge.amount for charge in charges) > 1.03 * self.terms.limit(self.kind)

    def _overdrawn(self) -> bool:
        """More than one quota was served in this push, and what refused the rest does not behave like a bucket."""
        calls, envelope = self.history[self._push_from :], self.terms.envelope(self.kind)
        charges = self.terms.charges(calls, self.kind)
        if replace(envelope, window_s=math.inf).fits_a_bucket(charges) and len(charges) <= self._most_calls:
            return False
        return not (self._drips() and envelope.fits_a_bucket(charges))

    def _drips(self) -> bool:
        """The first refusal of this push named no longer a wait than one call takes to drip back."""
        refusal = next(filter(limited, self.history[self._push_from :]), None)
        wait_s = retry_after_s(refusal) if refusal else None
        drip_s = 1.5 * self.terms.window_s / self._capacity
        return wait_s is not None and wait_s <= (math.ceil(drip_s) if wait_s.is_integer() else drip_s)

    def _elapsed_s(self) -> float:
        return time.monotonic() - self.history[0].started_s
