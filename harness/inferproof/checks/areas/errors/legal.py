"""Requests that must be served, however they are written."""

from collections.abc import Sequence
from functools import reduce

from hypothesis import strategies as st

from inferproof.api.capabilities import SHORT_ANSWER
from inferproof.api.exchange import Exchange, Request
from inferproof.api.refusal import calls_it_unsupported
from inferproof.checks.areas.errors.variants import LONE_SPELLINGS, SPELLINGS, VALUES, Variant
from inferproof.checks.check import Phase, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules.errors.requests import is_fault, is_server_error, legal_request, legal_values, spelling
from inferproof.rules.sampling.optional_fields import optional_fields

_SOME_SPELLINGS = st.sampled_from(SPELLINGS).flatmap(
    lambda bundle: st.sets(st.sampled_from(range(len(bundle))), min_size=1).map(
        lambda chosen: [bundle[position] for position in sorted(chosen)]
    )
)


@check([legal_request, spelling, legal_values, optional_fields], Phase.BASICS, each_route=True)
def legal_requests(probe: Probe) -> None:
    """Write requests in every legal way: nulls, defaults, parts, roles, escapes, headers, extreme values."""
    trials = _Trials(probe)
    modes = probe.plain_modes()
    for mode in modes:
        for bundle in SPELLINGS:
            trials.together(mode, bundle)
    for variant in LONE_SPELLINGS:
        trials.together(WHOLE, [variant])
    if probe.deep:
        mode = probe.rng.choice(modes)
        probe.explore(_SOME_SPELLINGS, lambda variants: trials.together(mode, variants), examples=1)
    for bundle in VALUES:
        for mode in modes if probe.deep else [probe.rng.choice(modes)]:
            trials.together(mode, bundle)


def _crashing(_: Probe) -> set[str]:
    """The variants that drew a 5xx, and are not sent on further routes."""
    return set()


class _Trials:
    """Sends variants together, and apart only where that is not served."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._not_served: set[Variant] = set()
        self._crashing = probe.shared_by_routes(_crashing)

    def together(self, mode: Mode, bundle: Sequence[Variant]) -> None:
        variants = [one for one in bundle if self._probe.route in one.routes and one not in self._not_served]
        variants = [one for one in variants if one.description not in self._crashing]
        if not variants:
            return
        base = self._probe.build(SHORT_ANSWER, mode, cap=2, greedy=False)
        request = reduce(lambda request, variant: variant.apply(request), variants, base)
        exchange = self._send(request, repeat=len(variants) == 1)
        if exchange.accepted and exchange.reply.error is None and not is_fault(exchange):
            for rule in {variant.rule for variant in variants}:
                self._probe.judge(rule, exchange, change=", ".join(map(repr, variants)))
        elif len(variants) > 1 and not exchange.refused:  # halving would send the culprit more than three times
            for variant in variants:
                self.together(mode, [variant])
            if self._not_served.isdisjoint(variants):
                self._send(request)
        elif len(variants) > 1:
            self.together(mode, variants[: len(variants) // 2])
            self.together(mode, variants[len(variants) // 2 :])
        else:
            self._not_served.add(variants[0])
            if is_server_error(exchange) and exchange.status != 501:
                self._crashing.add(variants[0].description)
            self._blame(variants[0], exchange, variants[0].plain(base))

    def _blame(self, variant: Variant, exchange: Exchange, plain_request: Request) -> None:
        clearly_refused = variant.optional and calls_it_unsupported(exchange.reply.error)
        if clearly_refused or self._probe.route in variant.refusable_on:
            return
        if exchange.refused and plain_request != exchange.request:
            plain = self._send(plain_request)
            if plain.accepted:  # the variant goes again, in case its refusal was a passing one
                self._probe.judge(variant.rule, self._send(exchange.request), plain, change=variant.description)

    def _send(self, request: Request, *, repeat: bool = True) -> Exchange:
        exchange = self._probe.sender.send_with_retries(request, repeat=repeat)
        self._probe.judge(legal_request, exchange)
        return exchange
