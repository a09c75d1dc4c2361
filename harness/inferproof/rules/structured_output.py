"""Rules for output as JSON: `response_format`, and its likes on other routes."""

import re
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.api.reply import Choice
from inferproof.api.routes import CHAT, RESPONSES
from inferproof.api.values import as_dict, parse_json
from inferproof.rules.json_text import json_problem, may_be_unfinished
from inferproof.rules.outcomes import (
    NATURAL_ENDS,
    crashed,
    declined,
    judge_no_crash,
    judge_refused,
    judge_served,
    not_offered,
)
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, rule, shown
from inferproof.rules.scope import MISREAD_RESPONSE
from inferproof.rules.sources import ACCEPTED, reported, sdk, spec
from inferproof.vocabulary import Stage


def _answers(exchange: Exchange) -> list[Choice]:
    return [one for one in exchange.reply.choices if exchange.ok and not one.refusal and not one.tool_calls]


def _finished_json(exchange: Exchange) -> list[str]:
    return [one.text for one in _answers(exchange) if one.finish_reason in NATURAL_ENDS and not json_problem(one.text)]


def _schema(exchange: Exchange) -> dict[str, Any]:
    wanted = exchange.request.prompt.format
    return (wanted and wanted.schema) or {}


def _may_become_json(text: str) -> bool:
    return may_be_unfinished(text) or text.lstrip().startswith("<think")


def _judge_json(exchange: Exchange, schema: dict[str, Any] | None, *, thinks: bool) -> Judgement:
    """Text that the cap cut counts only if no JSON begins like it. Cut thoughts can end up in the text."""
    judgement: Judgement = None
    expected = "JSON that matches the schema, and nothing else" if schema else "JSON, and nothing else"
    for choice in _answers(exchange):
        if choice.finish_reason in NATURAL_ENDS:
            # A client parses each message by itself.
            if problem := next(
                filter(None, (json_problem(text, schema) for text in choice.answers or [choice.text])), None
            ):
                return Broken(expected, problem)
            judgement = HELD
        elif choice.finish_reason == "length" and not (thinks or _may_become_json(choice.text)):
            return Broken(expected, f"{shown(choice.text)}, which cannot be the start of JSON")
    return judgement


@rule(
    "structured-output.in-content",
    MUST,
    "The JSON arrives in `content`, not in the reasoning field.",
    why="Clients parse `content`, and find it empty.",
    source=sdk("lib/_parsing/_completions.py#L209"),
    stage=Stage.POSTPROCESS,
    needs=(Feature.JSON_SCHEMA,),
)
def in_content(exchange: Exchange) -> Judgement:
    judgement: Judgement = None
    for choice in _answers(exchange):
        if choice.finish_reason in NATURAL_ENDS and choice.text.strip():
            judgement = HELD
        elif choice.finish_reason in NATURAL_ENDS and choice.reasoning.rstrip().endswith("}"):
            return Broken("the JSON in content", f"no content, and the reasoning {shown(choice.reasoning)}")
    return judgement


@rule(
    "structured-output.json-object",
    MUST,
    "`json_object` gives valid JSON, when the prompt asks for JSON.",
    why="Clients hand the text straight to a JSON parser.",
    source=spec("ResponseFormatJsonObject"),
    stage=Stage.DECODE,
    explained_by=("structured-output.in-content", "sampling.shape", *MISREAD_RESPONSE),
    needs=(Feature.JSON_OBJECT,),
)
def json_object(exchange: Exchange, *, thinks: bool) -> Judgement:
    return _judge_json(exchange, None, thinks=thinks)


@rule(
    "structured-output.schema",
    MUST,
    "A strict `json_schema` gives content that matches it, with no fence or prose, unless `max_tokens` cuts it.",
    why="Clients trust the shape, and the official client's `parse` raises on anything else.",
    source=spec("ResponseFormatJsonSchema"),
    stage=Stage.DECODE,
    explained_by=("structured-output.in-content", "sampling.shape", *MISREAD_RESPONSE),
    needs=(Feature.JSON_SCHEMA,),
)
def schema(exchange: Exchange, *, thinks: bool) -> Judgement:
    return _judge_json(exchange, _schema(exchange), thinks=thinks)


@rule(
    "structured-output.object",
    SHOULD,
    "`json_object` gives an object, not a list or a bare value.",
    why="Clients look up keys in it without checking.",
    source=spec("ResponseFormatJsonObject", derived=True),
    stage=Stage.DECODE,
    needs=(Feature.JSON_OBJECT,),
)
def is_object(exchange: Exchange) -> Judgement:
    texts = _finished_json(exchange)
    wrong = [text for text in texts if not isinstance(parse_json(text), dict)]
    return Broken("a JSON object", shown(wrong[0])) if wrong else HELD if texts else None


@rule(
    "structured-output.key-order",
    SHOULD,
    "Keys come in the order of the schema's properties.",
    why="Schemas put the reasoning before the answer; sorted, the model answers first and reasons afterwards.",
    source=reported("https://github.com/ollama/ollama/issues/7978"),
    stage=Stage.DECODE,
    explained_by=("structured-output.schema",),
    needs=(Feature.JSON_SCHEMA,),
)
def key_order(exchange: Exchange) -> Judgement:
    wanted = list(as_dict(_schema(exchange).get("properties")))
    judgement: Judgement = None
    for keys in (list(as_dict(parse_json(text))) for text in _finished_json(exchange)):
        if sorted(keys) == sorted(wanted) != wanted:
            if keys != wanted:
                return Broken(f"the keys {shown(wanted)}, in this order", shown(keys))
            judgement = HELD
    return judgement


@rule(
    "structured-output.lax-schema",
    SHOULD,
    "A `json_schema` without `strict` still gives JSON.",
    why="Many libraries leave `strict` out, and hand the text straight to a JSON parser.",
    source=spec("ResponseFormatJsonSchema", derived=True),
    stage=Stage.DECODE,
    on=(CHAT, RESPONSES),
)
def lax_schema(exchange: Exchange, *, thinks: bool) -> Judgement:
    return _judge_json(exchange, None, thinks=thinks)


@rule(
    "structured-output.no-crash",
    MUST,
    "A valid request for JSON is answered or clearly refused, in every mode.",
    why="The official client sends a request again after a 5xx, and the caller never learns what to change.",
    source=sdk("_base_client.py#L1474"),
    stage=Stage.DECODE,
    repeat=Repeat.CONFIRMS,
    needs=(Feature.JSON_SCHEMA,),
)
def no_crash(exchange: Exchange) -> Judgement:
    return judge_no_crash(exchange)


@rule(
    "structured-output.simple-schema",
    MUST,
    "An endpoint that reads JSON schemas accepts a flat, valid one.",
    why="Every schema is refused as if the client had written it wrongly, so nobody can use the feature.",
    source=ACCEPTED,
    stage=Stage.DECODE,
    explained_by=("structured-output.no-crash",),
    needs=(Feature.JSON_SCHEMA,),
)
def simple_schema(first: Exchange, lax: Exchange | None = None, json_mode: Exchange | None = None) -> Judgement:
    """The feature shows in a `lax` schema that is served, or in a complaint about the schema beside a JSON mode."""
    if not declined(first) or not_offered(first):
        return HELD if first.ok else None
    blames_the_schema = re.search(r"(?<!json_)schema|grammar|compil", first.summary(), re.I)
    if (lax and lax.ok) or (blames_the_schema and json_mode and json_mode.ok):
        return Broken("an answer to a flat, valid schema", first.summary())
    return None


@rule(
    "structured-output.spellings",
    MUST,
    "If one way of writing a response format is accepted, every equivalent way is.",
    why="Client libraries differ in the labels and optional fields that they send.",
    source=ACCEPTED,
    stage=Stage.GATEWAY,
    needs=(Feature.JSON_SCHEMA,),
)
def spellings(exchange: Exchange, *, spelling: str) -> Judgement:
    return judge_served(exchange, spelling)


@rule(
    "structured-output.everyday-schemas",
    SHOULD,
    "Nested objects, `$defs`, recursion, `anyOf` and nullable types are accepted.",
    why="The official client writes them for any Pydantic model with a nested or optional field.",
    source=sdk("lib/_pydantic.py#L16"),
    stage=Stage.DECODE,
    explained_by=("structured-output.no-crash",),
    needs=(Feature.JSON_SCHEMA,),
)
def everyday_schemas(exchange: Exchange, *, spelling: str) -> Judgement:
    return judge_served(exchange, spelling)


@rule(
    "structured-output.invalid-refused",
    SHOULD,
    "An invalid schema or response format gets 400.",
    why="A mistake in a schema goes unnoticed, or looks like an outage and is retried.",
    source=spec("ResponseFormatJsonSchema", derived=True),
    stage=Stage.GATEWAY,
    needs=(Feature.JSON_SCHEMA,),
)
def invalid_refused(exchange: Exchange, *, what: str) -> Judgement:
    return judge_refused(exchange, what)


@rule(
    "structured-output.keywords",
    SHOULD,
    "A schema keyword that the server cannot enforce is refused, not ignored.",
    why="The caller believes that a constraint holds, and stores values that break it.",
    source=spec("ResponseFormatJsonSchema", derived=True),
    stage=Stage.DECODE,
    needs=(Feature.JSON_SCHEMA,),
)
def keywords(exchange: Exchange) -> Judgement:
    if declined(exchange):
        return HELD
    if crashed(exchange):
        return Broken("HTTP 400, or JSON that matches the schema", exchange.summary())
    return _judge_json(exchange, _schema(exchange), thinks=True)
