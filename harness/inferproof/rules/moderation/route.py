"""The /moderations route."""

from typing import Any

from inferproof.api.exchange import MODERATIONS, Exchange
from inferproof.api.values import as_dict, as_list
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, rule, shown, universal_rule
from inferproof.rules.sources import spec
from inferproof.vocabulary import Stage

_SOURCE = spec("CreateModerationResponse")


def results_of(exchange: Exchange) -> list[dict[str, Any]]:
    return [as_dict(result) for result in as_list(as_dict(exchange.reply.json).get("results"))]


@universal_rule(
    "moderation.result-shape",
    MUST,
    "/moderations gives `id`, `model` and `results`, each with `flagged`, `categories` and `category_scores`.",
    why="A client that screens its own traffic crashes, or reads a missing flag as safe.",
    source=_SOURCE,
    stage=Stage.POSTPROCESS,
    on=(),
    optional=True,
)
def result_shape(exchange: Exchange) -> Judgement:
    if exchange.request.path != MODERATIONS or not (exchange.ok and exchange.request.legal):
        return None
    body = as_dict(exchange.reply.json)
    if not (isinstance(body.get("id"), str) and isinstance(body.get("model"), str) and results_of(exchange)):
        return Broken("id, model and results", shown(body))
    for result in results_of(exchange):
        for name, kind in (("flagged", bool), ("categories", dict), ("category_scores", dict)):
            if not isinstance(result.get(name), kind):
                return Broken(f"{name} as a {kind.__name__}", shown(result))
    return HELD


@universal_rule(
    "moderation.flag-matches-categories",
    MUST,
    "`flagged` is true exactly when some category is.",
    why="Two clients that read different fields of one result disagree on whether the text is safe.",
    source=_SOURCE,
    stage=Stage.POSTPROCESS,
    on=(),
    explained_by=("moderation.result-shape",),
    optional=True,
)
def flag_matches_categories(exchange: Exchange) -> Judgement:
    results = results_of(exchange) if exchange.request.path == MODERATIONS and exchange.ok else []
    for result in results:
        raised = [name for name, value in as_dict(result.get("categories")).items() if value is True]
        if bool(raised) != result.get("flagged"):
            return Broken(f"flagged {bool(raised)} with the categories {raised}", f"flagged {result.get('flagged')}")
    return HELD if results else None


@rule(
    "moderation.result-order",
    SHOULD,
    "A list of strings gives one result for each, in order.",
    why="The verdict on one text is applied to another.",
    source=spec("CreateModerationResponse", derived=True),
    stage=Stage.POSTPROCESS,
    on=(),
    explained_by=("moderation.result-shape", "moderation.flag-matches-categories"),
    optional=True,
)
def result_order(together: Exchange, *alone: Exchange) -> Judgement:
    if not (together.ok and all(one.ok and results_of(one) for one in alone)):
        return None
    expected = [results_of(one)[0].get("flagged") for one in alone]
    got = [result.get("flagged") for result in results_of(together)]
    return expect(got == expected, f"flagged {expected}, as for each text alone", f"{got}")
