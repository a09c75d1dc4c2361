"""Calls with a wrong key or none. They are few, and end at a 429, since some gateways lock an address out."""

import re
from dataclasses import replace

from inferproof.api.capabilities import SHORT_ANSWER
from inferproof.api.exchange import Exchange, Request
from inferproof.checks.check import Inconclusive, Phase, Unsupported, check
from inferproof.checks.probe import Probe
from inferproof.checks.side_routes import side_calls
from inferproof.rules import auth
from inferproof.rules.catalogue import rules_in
from inferproof.target import NEAR_KEYS, WRONG_KEY, Key

_BAD_KEYS: tuple[Key, Key] = ("wrong", "none")
_SHORTEST_KEY = 12  # a piece of a shorter one could not be masked without shredding the report


@check(rules_in(auth), Phase.BASICS)
def keys_on_every_route(probe: Probe) -> None:
    """Call each route with the key, and with a wrong one or none."""
    keyless = _KeylessCalls()
    for route in probe.selected:  # one that refuses the key looks like one that is not offered
        _judge_keyed(probe, probe.job.capabilities(route).baseline)
    try:
        for position, on_route in enumerate(probe.each_route()):
            _try_route(on_route, keyless, first=position == 0)
        for request in [*side_calls(probe), Request.get("/models")]:
            _judge_keyed(probe, keyed := probe.send(request))
            for key in _BAD_KEYS if probe.thorough else [probe.rng.choice(_BAD_KEYS)]:
                probe.judge(auth.status, keyless.send(probe, request, key), keyed)
        # These list the account's own data, which a report should not hold, so they are not called with the key.
        for path in ("/files", "/batches"):
            keyless.send(probe, Request.get(f"{path}?limit=1"), "none")
    except Inconclusive as lock_out:
        probe.tally.doubt(auth.enforced, str(lock_out))
    finally:
        keyless.judge()
    probe.unsupported("The endpoint refused no call for its key.", auth.status, auth.key_not_echoed)


class _KeylessCalls:
    def __init__(self) -> None:
        self._sent: dict[Exchange, Probe] = {}

    def send(self, probe: Probe, request: Request, key: Key) -> Exchange:
        exchange = probe.send_once(replace(request, key=key, legal=False))
        if exchange.status == 429:  # more calls would only prolong it
            raise Inconclusive(f"Calls with a bad key are locked out ({exchange.summary()}), so no more were sent.")
        self._sent[exchange] = probe
        return exchange

    def judge(self) -> None:
        """A route that serves them is at fault if any route refuses them."""
        refused = [one for one in self._sent if one.status in (401, 403)]
        for exchange, probe in self._sent.items():
            alike = [one for one in refused if one.request.path == exchange.request.path]
            probe.judge(auth.enforced, *dict.fromkeys([exchange, *(alike or refused)[:1]]))


def _try_route(probe: Probe, keyless: _KeylessCalls, *, first: bool) -> None:
    plain, whole = probe.capabilities.baseline, probe.build(SHORT_ANSWER, cap=2, greedy=False)
    sent = [keyless.send(probe, whole, key) for key in (_BAD_KEYS if first or probe.thorough else _BAD_KEYS[1:])]
    if probe.target.headers("main") == probe.target.headers("none") and all(map(auth.is_served, sent)) and first:
        raise Unsupported("The endpoint asks for no key, and none was given.")
    header = whole.key_header or probe.profile.api_key_header
    scheme = "Bearer" * (header.lower() == "authorization")
    if scheme:
        sent.append(keyless.send(probe, replace(whole, headers=(*whole.headers, (header, scheme))), "none"))
    for one in sent:
        probe.judge(auth.status, one, plain)
    _judge_keyed(probe, keyed := probe.send(whole.changed(stream=True)))
    probe.judge(auth.status, keyless.send(probe, keyed.request, "wrong"), keyed)
    if sent[0].status != 401:
        return
    # As a key is after a word processor. A proxy may refuse the header itself, with any 4xx or by hanging up.
    quoted = f"{scheme} {WRONG_KEY}\N{RIGHT DOUBLE QUOTATION MARK}".lstrip()
    wide = keyless.send(probe, replace(whole, headers=(*whole.headers, (header, quoted))), "none")
    if wide.status == 500:
        probe.judge(auth.status, wide, plain)
    for key in _near_keys(probe):  # any refusal will do
        keyless.send(probe, whole, key)


def _judge_keyed(probe: Probe, keyed: Exchange) -> None:
    controls = [probe.preflight.baseline, probe.shared_by_routes(_stray)] if keyed.status in (401, 403) else []
    probe.judge(auth.accepted, keyed, *controls)


def _stray(probe: Probe) -> Exchange:
    return probe.send_once(Request.post("/no-such-route", {}, legal=False))


def _near_keys(probe: Probe) -> list[Key]:
    """Those that are surely other keys: padding means nothing in base64, nor letter case in hexadecimal."""
    key = probe.target.api_key() or ""
    if len(key) < _SHORTEST_KEY or key.endswith("="):
        return []
    caseless = key == key.upper() or re.fullmatch(r"[0-9a-fA-F-]+", key)
    return [name for name in NEAR_KEYS if not (caseless and name == "upper-case")]
