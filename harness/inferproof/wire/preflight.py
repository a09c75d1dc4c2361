"""First contact: settle the base URL and the model, or say in one message why the target cannot be tested."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inferproof.api.capabilities import Capabilities
from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.refusal import Refusal
from inferproof.api.route import Route
from inferproof.api.values import as_dict, as_list, as_str
from inferproof.target import Target
from inferproof.wire.budget import BudgetSpent
from inferproof.wire.client import Client
from inferproof.wire.retries import send_with_retries
from inferproof_base.errors import ConfigError, UnreachableError
from inferproof_base.files import suggest
from inferproof_base.progress import Progress

_LISTING_TIMEOUT_S = 10.0
_FIRST_CALL_TIMEOUT_S = 30.0
_PROXY_LOGIN = "Give the proxy its login, as in http://NAME:PASSWORD@HOST:PORT."
_USE_ANOTHER_ROUTE = re.compile(r"only (supported|available) (in|on|through)|use the responses api|not a chat model")
_EMBEDS = re.compile(r"embed|minilm|\bbge\b|\be5\b", re.I)
_NOT_FOR_CHAT = re.compile(f"{_EMBEDS.pattern}|rerank|moderation|whisper|tts|dall-e", re.I)


@dataclass(frozen=True)
class Preflight:
    """What first contact established, and the calls that did."""

    capabilities: Capabilities  # of the first route that answered
    cards: list[dict[str, Any]]  # the entries of /models; empty where it is not offered
    listing: Exchange
    passed_over: list[Capabilities]  # the routes that were tried before it

    @property
    def baseline(self) -> Exchange:
        return self.capabilities.baseline

    @property
    def embedding_models(self) -> list[str]:
        return [card["id"] for card in self.cards if _EMBEDS.search(card["id"])]


def run_preflight(client: Client, routes: Sequence[Route], progress: Progress) -> Preflight:
    """Fills in `client.target.base_url` and `.model`."""
    progress.status(f"Contacting {client.target.base_url}")
    try:
        return _find_endpoint(client, routes, progress)
    except BudgetSpent as spent:
        raise ConfigError("Not even one call can be made.", fix=str(spent)) from None


def _find_endpoint(client: Client, routes: Sequence[Route], progress: Progress) -> Preflight:
    target = client.target
    given = target.base_url
    other = given.removesuffix("/v1") if given.endswith("/v1") else given + "/v1"
    # A bare host most often serves under /v1, and may serve another API at its root.
    candidates = [other, given] if given.count("/") == 2 else [given, other]
    failures = []
    for target.base_url in candidates:
        listing = _send(client, Request.get("/models"), _LISTING_TIMEOUT_S, progress)
        if listing.ending is Ending.NO_CONNECTION:
            raise _explain(client, listing, [])
        listed = as_dict(listing.reply.json).get("data") or listing.reply.json
        cards = [card for card in as_list(listed) if as_str(as_dict(card).get("id"))] if listing.ok else []
        names = [card["id"] for card in cards]
        target.model = target.model or _only_chat_model(names)
        last = listing
        if target.model:
            tried = _try_routes(client, routes, progress)
            if tried[-1].offered:
                return Preflight(tried[-1], cards, listing, tried[:-1])
            last = next((one for one in tried if not _lacks_route(one.baseline)), tried[0]).baseline
        failures.append(_explain(client, last, names))
        if not _may_be_the_wrong_path(last) or (names and "model" in last.summary().lower()):
            raise failures[-1]
    target.base_url = given
    raise failures[0]


def _send(client: Client, request: Request, timeout_s: float, progress: Progress) -> Exchange:
    return send_with_retries(
        lambda: client.send(request, timeout_s=client.target.profile.timeout_s or timeout_s), progress
    )


def _only_chat_model(names: list[str]) -> str:
    chat = [name for name in names if not _NOT_FOR_CHAT.search(name)] or names
    if len(chat) > 1:
        listed = ", ".join(chat[:20]) + (", ..." if len(chat) > 20 else "")
        raise ConfigError("The endpoint serves several models.", got=listed, fix="Choose one with --model.")
    return chat[0] if chat else ""


def _try_routes(client: Client, routes: Sequence[Route], progress: Progress) -> list[Capabilities]:
    """Only a route that is plainly absent is passed over: another must not stand in for one that is broken."""
    tried = []
    for route in routes:
        tried.append(
            Capabilities(client.target, route, lambda one: _send(client, one, _FIRST_CALL_TIMEOUT_S, progress))
        )
        if not _lacks_route(tried[-1].baseline):
            break
    return tried


def _lacks_route(exchange: Exchange) -> bool:
    redirected = exchange.refused and _USE_ANOTHER_ROUTE.search(exchange.summary().lower())
    return exchange.status in (404, 405, 501) or bool(redirected)


def _may_be_the_wrong_path(exchange: Exchange) -> bool:
    if exchange.status is None or exchange.ending is not Ending.COMPLETE:
        return False
    return exchange.status in (404, 405) or (exchange.status < 400 and exchange.reply.error is None)


def _explain(client: Client, exchange: Exchange, names: list[str]) -> ConfigError | UnreachableError:
    target, status, got = client.target, exchange.status or 0, exchange.summary()
    where = target.base_url + exchange.request.path
    if exchange.ending is Ending.NO_CONNECTION:
        route = f" through the proxy {target.proxy.netloc.decode()}" if target.proxy else ""
        problem, got = f"Cannot connect to {target.base_url}{route}.", exchange.problem
        fix = _connection_advice(target, got)
    elif status == 407:
        problem, fix = f"A proxy refuses the call to {where}.", _PROXY_LOGIN
    elif exchange.ending is Ending.TIMEOUT:
        problem, fix = f"{where} did not finish a reply in time.", "If it is only slow, raise --timeout."
    elif exchange.ending is Ending.OVERRUN:
        problem, fix = f"{where} sends a reply without end.", "Check that this is the API's address."
    elif exchange.ending is Ending.BROKEN:
        problem, fix = f"{where} broke the connection.", "Check the port, and whether it needs https://."
    elif 300 <= status < 400:
        problem, got = f"{where} redirects, and keys are never sent on.", exchange.header("location") or got
        fix = "Give the final address as the target."
    elif exchange.body.lstrip()[:1] == b"<":
        problem, got = f"{where} answers with a web page, not the API.", f"HTTP {status}, HTML"
        fix = "Give the API's base URL, which usually ends in /v1, and check that the server behind it is up."
    elif status in (401, 403):
        problem = f"{where} refuses the key." if target.api_key() else f"{where} needs a key."
        fix = _key_advice(target)
    elif status == 429 or exchange.refusal is Refusal.CREDIT:
        problem, fix = f"{where} has no quota left for this key.", "Add credit, wait, or use another key."
    elif target.model and status in (400, 404, 422) and "model" in got.lower() and target.model not in names:
        advice = suggest(target.model, names) if names else "Check --model."
        return ConfigError(f"The endpoint does not serve the model {target.model!r}.", got=got, fix=advice)
    elif not target.model and status < 500:
        return ConfigError(f"{where} lists no model.", got=got, fix="Check the URL, or name a model with --model.")
    else:
        problem, fix = f"{where} does not answer a plain request.", "Check the URL, the model and the server's log."
    return UnreachableError(problem, got=got, fix=fix)


def _connection_advice(target: Target, problem: str) -> str:
    if "mismatch" in problem:
        return "Use the host name that the server's certificate is made out to."
    if "CERTIFICATE" in problem.upper():
        return "For a private CA, name its certificate in a profile's ca_bundle: inferproof init URL --ca-bundle FILE"
    if "SSL" in problem:
        return "The server may not speak TLS: try http://."
    if not target.proxy:
        return "Check the host and port, and that the server is running."
    if problem.startswith("407"):
        return _PROXY_LOGIN
    return "Check the proxy too." if target.profile.proxy else f"To go round the proxy, add {target.host} to NO_PROXY."


def _key_advice(target: Target) -> str:
    key = target.api_key()
    source = "the output of api_key_command" if target.profile.api_key_command else target.key_variable
    if key is None:
        return f"Run: export {source}=..."
    if key.lower().startswith("bearer "):
        return f"Leave the word Bearer out of {source}."
    return f"Check the key in {source}. If the endpoint wants other headers, set api_key_header or headers_env."
