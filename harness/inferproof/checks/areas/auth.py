"""Calls with a wrong key or none. They are few, since some gateways lock an address out."""

from dataclasses import replace

from inferproof.checks.check import Phase, Unsupported, check
from inferproof.checks.probe import Probe
from inferproof.checks.routes import one_call_for_each_route
from inferproof.rules import auth
from inferproof.rules.catalogue import rules_in
from inferproof.target import Key
from inferproof.wire.exchange import Exchange, Request

_BAD_KEYS: tuple[Key, Key] = ("wrong", "none")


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
        probe.judge(auth.accepted, keyed, plain)
        for key in _BAD_KEYS if probe.thorough else [_BAD_KEYS[(turn + position) % 2]]:
            keyless.append(_send_with(probe, request, key))
            probe.judge(auth.status, keyless[-1], keyed)
    # These list the account's own data, which a report should not hold, so they are not called with the key.
    keyless += [_send_with(probe, Request.get(f"{path}?limit=1"), "none") for path in ("/files", "/batches")]

    refused = [one for one in keyless if one.status in (401, 403)][:1]
    for one in keyless:
        probe.judge(auth.enforced, *dict.fromkeys([one, *refused]))
    probe.unsupported("The endpoint refused no call for its key.", auth.status, auth.key_not_echoed)


def _send_with(probe: Probe, request: Request, key: Key) -> Exchange:
    """A 429 is not waited out: more calls would only prolong a lock-out. A fault gets two more tries."""
    for _ in range(3):
        exchange = probe.send_once(replace(request, key=key, legal=False))
        if exchange.status is not None and exchange.status < 500:
            break
    return exchange
