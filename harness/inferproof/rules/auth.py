"""Keys: the right one opens every route, and no other opens any."""

import re

from inferproof.api.exchange import Exchange
from inferproof.api.values import as_dict
from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, rule, shown, universal_rule
from inferproof.target import WRONG_KEY
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

_KEYS = sources.spec("ApiKeyAuth")
_BAD_KEYS = {
    "wrong": "a wrong key",
    "shortened": "the key less its last two characters",
    "lengthened": "the key with more characters after it",
    "upper-case": "the key in upper case",
}
_ABOUT_RIGHTS = re.compile(r"scope|permission|not allowed|access to|not support|not enabled|restricted", re.I)
_ABOUT_THE_KEY = re.compile(r"(?:invalid|incorrect|unknown|missing|bad)\W+(?:\w+\W){0,2}(?:key|token|credential)", re.I)
_BEARER_TOKEN = re.compile(r"Bearer\s+(?=[\w.~+/-]*\d)[\w.~+/-]{16,}")


def is_served(exchange: Exchange) -> bool:
    """The reply holds what the route is for, unlike a page that a server sends for every path."""
    reply = exchange.reply
    return exchange.accepted and bool(reply.choices or as_dict(reply.json).keys() & {"data", "results"})


def _described(exchange: Exchange) -> str:
    request = exchange.request
    key = _BAD_KEYS.get(request.key, "no key")
    usual = request.route.headers if request.route else ()
    if own := [value for name, value in request.headers if (name, value) not in usual]:
        key = "an empty key" if own[0].isascii() else "a key with a character beyond ASCII"
    return f"{request.method} {request.path}{' (streamed)' if request.streams else ''} with {key}"


@rule(
    "auth.accepted",
    MUST,
    "The key that opens one route is recognised on every other, streamed or not.",
    why="Clients send one key in one way everywhere, and take a 401 for a key that has been revoked.",
    source=_KEYS,
    stage=Stage.GATEWAY,
)
def accepted(exchange: Exchange, plain: Exchange | None = None, stray: Exchange | None = None) -> Judgement:
    """`stray` went to a route that does not exist: some gateways answer that as they answer a wrong key."""
    said = exchange.summary()
    if not (exchange.status == 401 or (exchange.status == 403 and _ABOUT_THE_KEY.search(said))):
        return HELD if exchange.accepted else None
    if plain is None or not plain.accepted or _ABOUT_RIGHTS.search(said) or (stray and stray.status == exchange.status):
        return None
    return Broken(f"the key is recognised on {exchange.request.path}", said)


@rule(
    "auth.enforced",
    MUST,
    "Where keys are enforced, no route or mode serves a call with a wrong key or none.",
    why="Whoever finds the open door uses the model unmetered, at the operator's cost.",
    source=_KEYS,
    stage=Stage.GATEWAY,
    explained_by=("errors.status",),
)
def enforced(*exchanges: Exchange) -> Judgement:
    served = list(filter(is_served, exchanges))
    refused = [one for one in exchanges if one.status in (401, 403)]
    if not served:
        return HELD if refused else None
    if not refused:
        return Broken("HTTP 401", f"{_described(served[0])} is served", Tolerance.KEY_IGNORED)
    # Some servers publish their list of models on purpose.
    costly = [one for one in served if not one.request.path.startswith("/models")]
    got = f"{_described((costly or served)[0])} is served, though {_described(refused[0])} is refused"
    return Broken("HTTP 401", got, None if costly else Tolerance.KEY_IGNORED)


@rule(
    "auth.status",
    MUST,
    "A call that is refused for a wrong or missing key gets 401.",
    why="Clients renew the key or ask for it on 401 only. They retry a 5xx, and blame the request for a 400.",
    source=sources.sdk("_client.py#L662"),
    stage=Stage.GATEWAY,
    explained_by=("errors.status",),
)
def status(keyless: Exchange, keyed: Exchange | None = None) -> Judgement:
    if keyless.status == 401:
        return HELD
    if is_served(keyless) or keyless.status in (None, 429) or keyed is None or not keyed.ok:
        return None
    return Broken(f"HTTP 401 for {_described(keyless)}", keyless.summary())


@universal_rule(
    "auth.key-not-echoed",
    SHOULD,
    "An error does not quote the key in full.",
    why="Errors are logged and shown, and a mistyped key, or one meant for another service, is still a secret.",
    source=sources.observed("https://github.com/Significant-Gravitas/AutoGPT/issues/4014"),
    stage=Stage.GATEWAY,
)
def key_not_echoed(exchange: Exchange) -> Judgement:
    if exchange.status is None or exchange.status < 400:
        return None
    said = exchange.body[:65536].decode(errors="replace") + str(exchange.headers)
    if exchange.request.key == "wrong":
        return expect(WRONG_KEY not in said, "the key is masked or left out", f"it is quoted: {exchange.summary()}")
    if found := _BEARER_TOKEN.search(said):
        return Broken("no key in an error", f"a bearer token after {shown(said[: found.start()][-60:])}")
    return None
