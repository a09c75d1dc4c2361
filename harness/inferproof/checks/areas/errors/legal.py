"""Requests that must be served, however they are written."""

import re
from collections.abc import Sequence
from functools import reduce

from hypothesis import strategies as st

from inferproof.api.exchange import Exchange, Request
from inferproof.checks.areas.errors.variants import CHAT_SPELLINGS, RANGES, SPELLINGS, VALUES, Variant
from inferproof.checks.check import Phase, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.routes import plain_modes, whole_and_streamed
from inferproof.checks.traits import SHORT_ANSWER
from inferproof.rules.errors.requests import legal_request, legal_values, spelling
from inferproof.rules.sampling.optional_fields import optional_fields

_UNSUPPORTED = re.compile(r"unsupported|not\W+(?:\w+ )?support")
_SOME_SPELLINGS = st.sampled_from(SPELLINGS).flatmap(
    lambda bundle: st.sets(st.sampled_from(range(len(bundle))), min_size=1).map(
        lambda chosen: [bundle[position] for position in sorted(chosen)]
    )
)


@check([legal_request, spelling, legal_values, optional_fields], Phase.BASICS)
def legal_requests(probe: Probe) -> None:
    """Write requests in every legal way: nulls, defaults, parts, roles, escapes, headers, extreme values."""
    trials = _Trials(probe)
    modes = plain_modes(probe)
    for mode in modes:
        for bundle in (*SPELLINGS, *RANGES):
            trials.together(mode, bundle)
    for variant in CHAT_SPELLINGS:
        trials.together(WHOLE, [variant])
    mode = probe.rng.choice(modes)
    probe.explore(_SOME_SPELLINGS, lambda variants: trials.together(mode, variants), examples=1)
    for bundle in VALUES:
        for mode in whole_and_streamed(probe, bundle[-1].routes):
            trials.together(mode, bundle)


class _Trials:
    """Sends variants together, and apart only where that is not served."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._not_served: set[tuple[str, Variant]] = set()

    def together(self, mode: Mode, bundle: Sequence[Variant]) -> None:
        variants = [one for one in bundle if mode.route in one.routes and (mode.route, one) not in self._not_served]
        if not variants:
            return
        base = self._probe.request(SHORT_ANSWER, mode, cap=2, greedy=False)
        request = reduce(lambda request, variant: variant.apply(request), variants, base)
        exchange = self._send(request, repeat=len(variants) == 1)
        if exchange.accepted and exchange.reply.error is None:
            for rule in {variant.rule for variant in variants}:
                self._probe.judge(rule, exchange, change=", ".join(map(repr, variants)))
        elif len(variants) > 1 and not exchange.refused:  # halving would send the culprit more than three times
            for variant in variants:
                self.together(mode, [variant])
            if not any((mode.route, variant) in self._not_served for variant in variants):
                self._send(request)
        elif len(variants) > 1:
            self.together(mode, variants[: len(variants) // 2])
            self.together(mode, variants[len(variants) // 2 :])
        else:
            self._not_served.add((mode.route, variants[0]))
            self._blame(variants[0], exchange, variants[0].plain(base))

    def _blame(self, variant: Variant, exchange: Exchange, plain_request: Request) -> None:
        error = exchange.reply.error
        if variant.optional and error and _UNSUPPORTED.search(error.words):
            return
        if exchange.refused and plain_request != exchange.request:
            plain = self._send(plain_request)
            if plain.accepted:  # the variant goes again, in case its refusal was a passing one
                self._probe.judge(variant.rule, self._send(exchange.request), plain, change=variant.description)

    def _send(self, request: Request, *, repeat: bool = True) -> Exchange:
        exchange = self._probe.sender.send_with_retries(request, repeat=repeat)
        self._probe.judge(legal_request, exchange)
        return exchange
