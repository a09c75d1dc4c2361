"""The list of models, and what becomes of a request's `model`."""

from inferproof.api.exchange import Exchange
from inferproof.api.routes import CHAT
from inferproof.api.values import as_dict, as_list, as_str
from inferproof.rules import sources
from inferproof.rules.fields import Index, Name, Objects, fields, misfit, one_of
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, rule, shown
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

NAMINGS_IN_PROOF = 7  # an alias can stand for several models, so a few replies may differ by chance
_LIST = fields(object=one_of("list"), data=Objects)
_CARD = fields(id=Name, object=one_of("model"), created=Index, owned_by=str)


@rule(
    "models.list",
    MUST,
    "`GET /models` gives a `list` whose entries have `id`, `object`, `created` and `owned_by`.",
    on=(),
    why="Model pickers and health checks call this first, and typed clients refuse an entry that lacks a field.",
    source=sources.spec("ListModelsResponse"),
    stage=Stage.GATEWAY,
)
def listing(exchange: Exchange) -> Judgement:
    if not exchange.ok:
        return None
    body = exchange.reply.json
    if not isinstance(body, dict):
        return Broken("a JSON object", shown(exchange.body))
    if broken := misfit(body, _LIST, "the body"):
        return broken
    return next(filter(None, (misfit(card, _CARD, "an entry") for card in body["data"])), HELD)


@rule(
    "models.listed",
    SHOULD,
    "A model that is served is in the list, once.",
    on=(),
    why="Clients that check a name against the list, or offer a choice from it, cannot reach the model.",
    source=sources.spec("GET /models", derived=True),
    stage=Stage.ROUTER,
    explained_by=("models.list",),
)
def listed(exchange: Exchange, *, model: str) -> Judgement:
    cards = as_dict(exchange.reply.json).get("data")
    if not exchange.ok or not isinstance(cards, list):
        return None
    names = [as_str(as_dict(card).get("id")) for card in cards]
    if names.count(model) > 1:
        return Broken(f"{shown(model)} once", shown(names))
    aliases = [as_str(alias) for card in cards for alias in as_list(as_dict(card).get("aliases"))]
    # A default tag, a provider's prefix or a wildcard still names it.
    known = any(model in name or name.endswith("*") for name in names + aliases)
    return expect(known, f"{shown(model)} in the list", shown(names))


@rule(
    "models.retrieve",
    MUST,
    "`GET /models/{id}` gives that model's entry.",
    on=(),
    why="Clients use it to check a name before they spend anything.",
    source=sources.spec("GET /models/{model}"),
    stage=Stage.GATEWAY,
    explained_by=("models.list",),
    optional=True,
)
def retrieve(exchange: Exchange, listing: Exchange, *, model: str) -> Judgement:
    """The list is evidence too, so that a fault in every entry is reported once."""
    if not (exchange.ok and listing.ok):
        return None
    card = as_dict(exchange.reply.json)
    return misfit(card, _CARD, "the entry") or misfit(card, fields(id=one_of(model)), "the entry") or HELD


@rule(
    "models.unknown",
    SHOULD,
    "A model that does not exist gets 404, with the code `model_not_found` where errors have codes.",
    why="Otherwise a mistyped or retired name is answered by another model in silence, or reads as a different fault.",
    source=sources.observed("https://github.com/Aider-AI/aider/issues/2030"),
    stage=Stage.ROUTER,
    explained_by=("errors.not-retried", "errors.status", "errors.before-stream", "errors.shape"),
)
def unknown(exchange: Exchange) -> Judgement:
    error, route = exchange.reply.error, exchange.request.route or CHAT
    expected = "HTTP 404" + " with the code model_not_found" * route.error_codes
    if not (exchange.accepted or exchange.refused):
        return None
    if exchange.status not in (404, route.unknown_model_status) or error is None:
        return Broken(expected, exchange.summary())
    if error.code == "model_not_found" or not route.error_codes:
        return HELD
    if exchange.status != 404:
        return Broken(expected, exchange.summary(), Tolerance.OWN_ERROR_NAMES if "model" in error.words else None)
    tolerance = Tolerance.NUMERIC_ERROR_CODE if error.code == "404" else Tolerance.OWN_ERROR_NAMES
    return Broken(expected, f"the code {shown(error.code or None)} and the type {shown(error.type)}", tolerance)


@rule(
    "models.same-name",
    SHOULD,
    "A streamed and an unstreamed reply to one request name the same `model`.",
    why="Costs and traces are grouped by this name, so one model's traffic is split in two or priced wrongly.",
    source=sources.ACCEPTED,
    stage=Stage.ROUTER,
    explained_by=("sampling.shape", "streaming.chunk-shape", "streaming.one-model"),
)
def same_name(*exchanges: Exchange) -> Judgement:
    whole = [_names(one) for one in exchanges if one.answered and not one.reply.streamed]
    streamed = [_names(one) for one in exchanges if one.answered and one.reply.streamed]
    if not (whole and streamed and all(whole) and all(streamed)):
        return None
    if any(names in whole for names in streamed):
        return HELD
    steady = all(names == group[0] for group in (whole, streamed) for names in group)
    if not steady or min(len(whole), len(streamed)) < NAMINGS_IN_PROOF:
        return None
    return Broken(f"{shown(min(whole[0]))} in both", f"streams say {shown(sorted(streamed[0]))}")


def _names(exchange: Exchange) -> set[str]:
    bodies = exchange.reply.chunks or [as_dict(exchange.reply.json)]
    nested = [value for body in bodies for value in body.values() if isinstance(value, dict)]  # as events wrap a reply
    return {as_str(body.get("model")) for body in [*bodies, *nested]} - {""}
