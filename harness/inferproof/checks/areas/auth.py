"""Calls with a wrong key or none. They are few, since some gateways lock an address out."""

import re
from dataclasses import replace

from inferproof.api.exchange import Exchange, Request
from inferproof.checks.check import Phase, Unsupported, check
from inferproof.checks.probe import Probe
from inferproof.checks.routes import one_call_for_each_route
from inferproof.rules import auth
from inferproof.rules.catalogue import rules_in
from inferproof.target import NEAR_KEYS, WRONG_KEY, Key

_BAD_KEYS: tuple[Key, Key] = ("wrong", "none")
_SHORTEST_KEY = 12  # a piece of a shorter one could not be masked without shredding the report


@check(rules_in(auth), Phase.BASICS)
def keys_on_every_route(probe: Probe) -> None:
    """Call each route with the key, and with a wrong one or none."""
    chat, *others = one_call_for_each_route(probe)
    keyless = [_send_with(probe, chat, key) for key in _BAD_KEYS]
    if probe.target.headers("main") == probe.target.headers("none") and all(map(auth.is_served, keyless)):
        raise Unsupported("The endpoint asks for no key, and none was given.")
    plain = probe.send(chat)
    if probe.profile.api_key_header.lower() == "authorization":
        keyless.append(_send_with(probe, replace(chat, headers=(("authorization", "Bearer"),)), "none"))
    for one in keyless:
        probe.judge(auth.status, one, plain)

    others += [chat.with_fields(stream=True), Request.get("/models")]
    turn = probe.rng.randrange(2)
    for position, request in enumerate(others):
        keyed = probe.send(request)
        _judge_keyed(probe, keyed, plain)
        for key in _BAD_KEYS if probe.thorough else [_BAD_KEYS[(turn + position) % 2]]:
            keyless.append(_send_with(probe, request, key))
            probe.judge(auth.status, keyless[-1], keyed)
    for route in probe.job.chosen_routes:  # one that refuses the key looks like one that is not offered
        _judge_keyed(probe, probe.job.capabilities(route).baseline, plain)
    # These list the account's own data, which a report should not hold, so they are not called with the key.
    keyless += [_send_with(probe, Request.get(f"{path}?limit=1"), "none") for path in ("/files", "/batches")]

    if keyless[0].status == 401:
        for one in _beyond_ascii(probe, chat):
            probe.judge(auth.status, one, plain)
            keyless.append(one)
        keyless += [_send_with(probe, chat, key) for key in _near_keys(probe)]  # any refusal will do
    refused = [one for one in keyless if one.status in (401, 403)][:1]
    for one in keyless:
        probe.judge(auth.enforced, *dict.fromkeys([one, *refused]))
    probe.unsupported("The endpoint refused no call for its key.", auth.status, auth.key_not_echoed)


def _judge_keyed(probe: Probe, keyed: Exchange, plain: Exchange) -> None:
    strays = [probe.shared(_stray)] if keyed.status in (401, 403) else []
    probe.judge(auth.accepted, keyed, plain, *strays)


def _stray(probe: Probe) -> Exchange:
    return probe.send_once(Request.post("/no-such-route", {}, legal=False))


def _near_keys(probe: Probe) -> list[Key]:
    """Those that are surely other keys: padding means nothing in base64, nor letter case in hexadecimal."""
    key = probe.target.api_key() or ""
    if len(key) < _SHORTEST_KEY or key.endswith("="):
        return []
    caseless = key == key.upper() or re.fullmatch(r"[0-9a-fA-F-]+", key)
    return [name for name in NEAR_KEYS if not (caseless and name == "upper-case")]


def _beyond_ascii(probe: Probe, chat: Request) -> list[Exchange]:
    """As a key is after a word processor. A proxy may refuse the header itself, with any 4xx or by hanging up."""
    name = probe.profile.api_key_header
    value = f"{'Bearer ' * (name.lower() == 'authorization')}{WRONG_KEY}\N{RIGHT DOUBLE QUOTATION MARK}"
    exchange = _send_with(probe, replace(chat, headers=((name, value),)), "none")
    return [exchange] if exchange.status == 500 or auth.is_served(exchange) else []


def _send_with(probe: Probe, request: Request, key: Key) -> Exchange:
    """A 429 is not waited out: more calls would only prolong a lock-out."""
    return probe.send_once(replace(request, key=key, legal=False))
