"""One push against a quota: calls in growing waves, until they are refused."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, cycle, islice, repeat

from inferproof.api.exchange import Exchange
from inferproof.checks.areas.rate_limit.calls import Maker
from inferproof.checks.areas.rate_limit.traffic import Traffic
from inferproof.checks.modes import WHOLE
from inferproof.rules.rate_limit.history import finished_s, limited, served
from inferproof.wire.quota import Kind
from inferproof.wire.retry_after import retry_after_s

STARVED = 0.6  # of a quota: a push that is refused below this has not met the declared limit
_MOST_QUOTAS = 5  # served before giving up on ever being refused
_MOST_SETBACKS = 3
_REPEATS_OF_A_FAILURE = 2
_BEYOND = 8  # calls past the limit, in the wave that straddles it


class Push:
    """`capacity` is how many calls of the usual size fill the quota; `earlier` are the calls of earlier pushes."""

    def __init__(self, traffic: Traffic, kind: Kind, capacity: int, first: Exchange, earlier: list[Exchange]) -> None:
        self._traffic, self._kind, self._terms = traffic, kind, traffic.terms
        self._capacity, self._earlier = capacity, earlier
        self.calls = [first]
        self.refusals: list[list[Exchange]] = []  # each lone call that was not served, with its repeats

    @property
    def share(self) -> float:
        """The most of the quota that the served calls can have taken."""
        return self._terms.used(self.calls, self._kind)

    @property
    def overdrawn(self) -> bool:
        """More than one quota was served, and not as a bucket would have done it."""
        envelope, charges = self._terms.envelope(self._kind), self._terms.charges(self.calls, self._kind)
        if self._kind == "requests":
            within = len(charges) <= self._capacity
        else:
            within = replace(envelope, window_s=math.inf).fits_a_bucket(charges)
        return not (within or (self.drips and envelope.fits_a_bucket(charges)))

    @property
    def drips(self) -> bool:
        """The first refusal named no longer a wait than one call takes to drip back into a bucket."""
        refusal = next(filter(limited, self.calls), None)
        wait_s = retry_after_s(refusal) if refusal else None
        drip_s = 1.5 * self._terms.window_s / self._capacity
        return wait_s is not None and wait_s <= (math.ceil(drip_s) if wait_s.is_integer() else drip_s)

    def send(self, makers: Sequence[Maker]) -> list[Exchange]:
        """All at once, and for tokens only when those of earlier calls have been booked."""
        if self._kind == "tokens":
            last_s = max((finished_s(call) for call in self.calls if served(call)), default=-math.inf)
            self._traffic.wait_until(last_s + 1.05 * self._terms.lag_s)
        wave = self._traffic.send([make() for make in makers])
        self.calls += wave
        return wave

    def fill(self, makers: Sequence[Maker], share: float) -> None:
        """Up to this share. For requests the last wave straddles it, which is where a race lets too many in."""
        width, count = self._traffic.width, max(0, round((share - self.share) * self._capacity))
        if self._kind == "tokens":
            ahead, last = count, 0
        elif count + 2 <= width:
            ahead, last = 0, min(count + _BEYOND, width)
        else:
            ahead, last = max(count - 1, 0), min(1 + _BEYOND, width)
        in_turn = cycle(makers)
        for size in filter(None, [*repeat(width, ahead // width), ahead % width, last]):
            if not all(map(served, self.send(list(islice(in_turn, size))))):
                return

    def press(self, make: Maker, heavy: Maker | None = None) -> int:
        """Go on until refused, and return how many waves were served whole.

        `heavy` takes over once the limit is passed, to prove it before another limit is reached.
        """
        quick = self.calls[0].ended_s + self._terms.lag_s < self._terms.window_s / 16
        small = (1, 1, 1, 2, 2) if self._kind == "tokens" and quick else (1, 2)
        waves = setbacks = 0
        for size in chain(small, (4, 8, 16), repeat(self._traffic.width)):
            if self.share > _MOST_QUOTAS or self._proven_over():
                break
            chosen = heavy if heavy and self._surely_past() else make
            wave = self.send([chosen] * min(size, self._traffic.width))
            failure = next((call for call in wave if not served(call)), None)
            if failure is None:
                waves += 1
            elif chosen is heavy:
                heavy = None  # a lighter call may still fit
            elif self._waits_for_a_slice(failure):
                continue
            elif len(wave) == 1:
                self.note(failure)
                break
            elif (setbacks := setbacks + 1) == _MOST_SETBACKS or self.share >= 1:
                break
        return waves

    def try_smallest_call(self) -> None:
        """With the token limit passed, not even a limiter that charges late admits the smallest call."""
        if self._kind == "tokens" and self._surely_past() and not self._proven_over():
            self.send([self._traffic.calls.maker(WHOLE)])

    def note(self, failure: Exchange) -> None:
        repeats = 0 if limited(failure) else _REPEATS_OF_A_FAILURE
        again = [self._traffic.one(failure.request) for _ in range(repeats)]
        self.calls += again
        self.refusals.append([failure, *again])

    def _waits_for_a_slice(self, refusal: Exchange) -> bool:
        """Where requests are enforced by the second, the token limit can be reached only at that pace."""
        terms = self._terms
        if self._kind != "tokens" or not terms.requests or not limited(refusal) or self.share >= STARVED:
            return False
        wait_s = retry_after_s(refusal) or terms.window_s / terms.requests
        spent_s = finished_s(refusal) - self.calls[0].started_s
        if wait_s > terms.window_s / 4 or spent_s > terms.window_s or not self._traffic.can_wait:
            return False
        self._traffic.wait_until(finished_s(refusal) + wait_s)
        return True

    def _surely_past(self) -> bool:
        charges = self._terms.charges(self.calls, self._kind)
        return sum(charge.amount for charge in charges) > 1.03 * self._terms.limit(self._kind)

    def _proven_over(self) -> bool:
        return self.share > 1 and not self._terms.explains([*self._earlier, *self.calls], self._kind)
