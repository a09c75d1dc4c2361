"""Which routes stand behind the first one's limiter. Each test of a quota costs a window, so those need few.

Nothing here accuses a route of passing a limit. One that looks different gets its own quota used up.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise, product

from inferproof.api.exchange import Exchange
from inferproof.checks.areas.rate_limit.calls import Calls, EmbeddingCalls
from inferproof.checks.areas.rate_limit.draining import Drain
from inferproof.checks.areas.rate_limit.judging import ADMISSION, judge_admission
from inferproof.checks.areas.rate_limit.refused import judge_refusals
from inferproof.checks.areas.rate_limit.traffic import Traffic
from inferproof.checks.check import Inconclusive
from inferproof.checks.modes import WHOLE
from inferproof.checks.probe import Probe
from inferproof.rules.rate_limit import headers
from inferproof.rules.rate_limit.history import finished_s, limited, served
from inferproof.rules.rule import AnyRule
from inferproof.vocabulary import Verdict
from inferproof.wire.quota import KINDS, Kind, Quota
from inferproof.wire.retry_after import retry_after_s

_SAMPLE_SHARE, _FILLING_SHARE = 0.1, 0.3  # of the token quota, for one call
_TRIES = 3  # a bucket may just have dripped


class Sharing:
    def __init__(self, probe: Probe) -> None:
        self._traffic = traffic = probe.shared(Traffic)
        self._first, *self._others = traffic.routes
        self._kinds = [kind for kind in KINDS if self._first.terms.limit(kind)]
        self.own_quota: set[Calls] = set()  # served while the first route was refused
        self.unlike: set[Calls] = set()  # with those, the routes whose charges or stated waits differ
        self.unusable: dict[Calls, str] = {}
        self._charged: set[tuple[Calls, Kind]] = set()
        self._refusals: dict[tuple[Calls, Kind], Exchange] = {}
        for calls in self._others:
            self._sample(calls)
        for kind in self._kinds:
            self._visit(kind)

    def proof(self, calls: Calls, kind: Kind) -> Exchange | None:
        """The route's refusal when the quota was used up, if its own calls were seen to take from that quota too."""
        return self._refusals.get((calls, kind)) if (calls, kind) in self._charged else None

    def _length(self, calls: Calls, share: float) -> int:
        return calls.length_for(share * calls.terms.tokens) if calls.terms.tokens else 0

    def _sample(self, calls: Calls) -> None:
        """Whether a charge shows in a call's own headers or in the next one's, these show it for both modes."""
        traffic, length = self._traffic, self._length(calls, _SAMPLE_SHARE)
        traffic.calls = calls
        modes = [calls.stream, WHOLE] + [calls.stream] * (calls.stream != WHOLE)
        requests = [calls.prompt(mode, length) for mode in modes]
        traffic.make_room(requests)
        sent = [traffic.one(request) for request in requests]
        if not any(served(call) or limited(call) for call in sent):
            self.unusable[calls] = f"The key for [rate_limit] must work on this route, and gets {sent[0].summary()}"
            return
        for kind in self._kinds:
            limits = {Quota.of(call, kind).limit for call in (traffic.history[0], sent[0])} - {None}
            if isinstance(calls, EmbeddingCalls) and len(limits) > 1:
                self.unusable[calls] = "Its headers state a limit of the embedding model's own."
                return
            left = [one for call in sent if served(call) and (one := Quota.of(call, kind).remaining) is not None]
            falls = [before - after for before, after in pairwise(left)] if len(left) == len(sent) else [0]
            if max(falls) >= 1.6 * calls.terms.most(requests[0], kind):
                self.unlike.add(calls)
            elif min(falls) >= max(calls.terms.least(sent[1], kind) / 2, 1):
                self._charged.add((calls, kind))
                calls.probe.held(headers.charged_once, *sent)
                calls.probe.judge(headers.headers_agree, *sent, kind=kind, **traffic.facts)
            calls.probe.judge(headers.headers_present, *sent, kind=kind)

    def _visit(self, kind: Kind) -> None:
        """Call every route while the first has no quota left."""
        traffic, share = self._traffic, _FILLING_SHARE * (kind == "tokens")
        makers = {
            calls: [calls.maker(mode, self._length(calls, share)) for mode in dict.fromkeys([WHOLE, calls.stream])]
            for calls in traffic.routes
            if calls not in self.unusable
        }
        traffic.calls, fill = self._first, makers.pop(self._first)[0]
        if kind != self._kinds[0]:
            traffic.rest()
        traffic.require(1, fill())
        drain = Drain(traffic, kind, [fill])
        for calls in makers:
            for make in makers[calls][-1:] if kind == "tokens" else makers[calls]:
                traffic.calls = self._first
                drain.use_up()  # one call, unless the quota has come back
                if (earlier := next((call for call in drain.history[::-1] if not served(call)), None)) is None:
                    return
                traffic.calls, tries = calls, [traffic.one(make())]
                while len(tries) < _TRIES and not limited(tries[-1]):
                    tries.append(traffic.one(make()))
                if not served(last := tries[-1]):
                    self._refusals[calls, kind] = last
                    judge_refusals(traffic, [[call for call in tries if not served(call)]])
                    if kind == "requests" and self._waits_differ(earlier, last):
                        self.unlike.add(calls)
                elif not served(traffic.one(fill(), slight=True)):
                    self.own_quota.add(calls)
                    self.unlike.add(calls)
                    break

    def _waits_differ(self, earlier: Exchange, refusal: Exchange) -> bool:
        """One limiter does not name a far nearer moment to a later call."""
        waits = [(retry_after_s(call), Quota.of(call, "requests").reset_s) for call in (earlier, refusal)]
        stated = [(other, own) for other, own in zip(*waits, strict=True) if own is not None and other is not None]
        passed_s, longest_s = finished_s(refusal) - earlier.started_s, 2 * self._traffic.window_s + 1
        return any(not (other - passed_s) / 2 <= own <= other + longest_s for other, own in stated)


def on_each_route(
    probe: Probe, rules: Sequence[AnyRule], test: Callable[[Traffic, bool], None], kind: Kind | None = None
) -> None:
    """Run `test` on the first route, and fully on each other one that has not been seen to share its limiter.

    `kind` is the quota that `test` uses up. It is run briefly on a route that is not seen to be charged to that.
    """
    traffic = probe.shared(Traffic)
    first, *others = traffic.routes
    with _testing(traffic, first, rules, also=others):
        test(traffic, True)
        if not others:
            return
        sharing = probe.shared(Sharing) if traffic.limit.requests or traffic.limit.tokens else None
        for calls in others:
            with _testing(traffic, calls, rules):
                if sharing and calls in sharing.unusable:
                    raise Inconclusive(sharing.unusable[calls])
                if probe.thorough or not sharing or calls in sharing.unlike:
                    test(traffic, True)
                    continue
                if kind and (proof := sharing.proof(calls, kind)) and _holds(traffic, kind, first):
                    calls.probe.held(ADMISSION[kind], proof)
                elif kind:
                    test(traffic, False)
                raise Inconclusive(
                    f"It shares the limiter of {first.name}, where this was tested. --thorough tests both."
                )
        if kind and sharing and not probe.tally.score(ADMISSION[kind]).broken:
            _use_up_together(traffic, kind, [one for one in others if one in sharing.own_quota])


def _holds(traffic: Traffic, kind: Kind, calls: Calls) -> bool:
    score = traffic.probe.tally.score(ADMISSION[kind], calls.name)
    return bool(score.held and not score.broken)


@contextmanager
def _testing(traffic: Traffic, calls: Calls, rules: Sequence[AnyRule], also: Sequence[Calls] = ()) -> Iterator[None]:
    traffic.calls = calls
    try:
        yield
    except Inconclusive as obstacle:
        for rule, stopped in product(rules, [calls, *also]):
            calls.probe.tally.excuse(rule, Verdict.INCONCLUSIVE, str(obstacle), stopped.name)
    finally:
        traffic.calls = traffic.routes[0]


def _use_up_together(traffic: Traffic, kind: Kind, apart: list[Calls]) -> None:
    """Routes that each keep to a quota of their own pass the key's limit between them. Another model may have one."""
    routes = [calls for calls in apart if not isinstance(calls, EmbeddingCalls)]
    if routes:
        tokens = _FILLING_SHARE * traffic.terms.limit("tokens") * (kind == "tokens")
        first, *others = (calls.maker(WHOLE, calls.length_for(tokens)) for calls in [traffic.calls, *routes])
        drain = Drain(traffic, kind, [first])
        drain.burst([first], others)
        if drain.in_doubt:
            drain.follow_up()
        judge_admission(drain)
