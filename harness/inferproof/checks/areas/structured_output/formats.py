"""Asking for JSON, in every mode."""

from typing import Any

from inferproof.checks.areas.structured_output import schemas
from inferproof.checks.areas.structured_output.schemas import Json
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import send_invalid
from inferproof.rules import structured_output as rules
from inferproof.rules.outcomes import declined
from inferproof.wire.exchange import CHAT, Exchange, Request

_TOKENS = 80
# It does not describe the schema, so only enforcement can produce a match.
_PROMPT = "Name a colour briefly, in compact JSON."
_JSON_OBJECT = {"type": "json_object"}
_RAMBLED = "The cap cut every reply. A model that ends its JSON would settle it."


def _strict(schema: Json, **labels: Any) -> Json:
    """Always under one name, which a server must not take for the key of a cache."""
    return {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema} | labels}


def _request(probe: Probe, response_format: Json, mode: Mode = WHOLE, **fields: Any) -> Request:
    return probe.request(_PROMPT, mode, cap=probe.room_for(_TOKENS), response_format=response_format, **fields)


def _send(probe: Probe, request: Request) -> Exchange:
    exchange = probe.send(request)
    probe.judge(rules.no_crash, exchange)
    probe.judge(rules.in_content, exchange)
    rule = rules.json_object if request.json["response_format"] == _JSON_OBJECT else rules.schema
    probe.judge(rule, exchange, thinks=probe.traits.thinking_tokens > 0)
    return exchange


def _require(exchange: Exchange, feature: str) -> None:
    if declined(exchange):
        raise Unsupported(f"The endpoint refuses {feature} ({exchange.summary()}).")
    if not exchange.ok:
        raise Inconclusive(f"The simplest request with {feature} failed ({exchange.summary()}).")


def _modes(probe: Probe) -> list[Mode]:
    modes = [mode for mode, _ in probe.crossed(route=[CHAT], parts=[False])]
    return [mode for mode in modes if mode != WHOLE and (probe.thorough or mode.n == 1 or mode.delivery != "stream")]


@check([rules.json_object, rules.in_content, rules.no_crash])
def json_mode(probe: Probe) -> None:
    """Ask for json_object, whole and streamed."""
    _require(_send(probe, _request(probe, _JSON_OBJECT)), "json_object")
    probe.inconclusive(_RAMBLED, rules.json_object, rules.in_content)
    for mode in _modes(probe):
        _send(probe, _request(probe, _JSON_OBJECT, mode))
    score = probe.tally.score(rules.json_object)
    if not (score.held or score.broken):
        dictated = [{"role": "user", "content": 'Reply with exactly this JSON: {"ok": true}'}]
        _send(probe, _request(probe, _JSON_OBJECT).with_fields(messages=dictated))


@check(
    [
        *(rules.schema, rules.in_content, rules.no_crash),
        *(rules.spellings, rules.everyday_schemas, rules.invalid_refused, rules.keywords),
    ]
)
def json_schemas(probe: Probe) -> None:
    """Ask for fixed and generated schemas in every mode, then for ones that a server cannot enforce."""
    first = _send(probe, _request(probe, _strict(schemas.SIMPLE)))
    _require(first, "json_schema")
    probe.inconclusive(_RAMBLED, rules.schema, rules.in_content, rules.keywords)
    modes = _modes(probe)
    for at, mode in enumerate(modes):
        _send(probe, _request(probe, _strict((schemas.WIDE, schemas.SIMPLE)[at % 2]), mode))
    everyday = _send(probe, _request(probe, _strict(schemas.EVERYDAY)))
    if declined(everyday) or everyday.ok:
        probe.judge(rules.everyday_schemas, everyday)
    _spell(probe)
    _combine(probe, first)
    single = [WHOLE, *(mode for mode in modes if mode.n == 1)]
    probe.explore(
        schemas.generated(),
        lambda schema: _send(probe, _request(probe, _strict(schema), single[len(str(schema)) % len(single)])),
        examples=5,
    )
    _overreach(probe, single)


def _spell(probe: Probe) -> None:
    labelled = schemas.SIMPLE | {"title": "Answer", "description": "Größe 🙂"}
    request = _request(probe, _strict(labelled, name="An-answer_2".ljust(64, "x"), description="An answer."))
    exchange = _send(probe, request)
    if declined(exchange) or exchange.ok:
        probe.judge(rules.spellings, exchange, spelling="a schema with a long name, a title and descriptions")
    text = probe.request(_PROMPT, cap=probe.room_for(4), response_format={"type": "text"})
    probe.judge(rules.spellings, probe.send(text), spelling="the default format, `text`, spelt out")


def _combine(probe: Probe, first: Exchange) -> None:
    """Sampling, a cap inside the JSON, and tools each take another path through a server."""
    _send(probe, _request(probe, _strict(schemas.SIMPLE), greedy=False))
    if first.reply.usage and (length := first.reply.usage.completion or 0) > 4:
        _send(probe, first.request.with_fields(**{probe.contact.cap_field: length - 3}))
    tools = [{"type": "function", "function": {"name": "get_time", "parameters": schemas.closed(), "strict": True}}]
    beside_tools = probe.send(_request(probe, _strict(schemas.SIMPLE), tools=tools, tool_choice="none"))
    probe.judge(rules.in_content, beside_tools)
    probe.judge(rules.schema, beside_tools, thinks=probe.traits.thinking_tokens > 0)


def _overreach(probe: Probe, modes: list[Mode]) -> None:
    if not probe.tally.score(rules.schema).held:
        reason = "It can be tested only where a simple schema is enforced."
        probe.inconclusive(reason, rules.invalid_refused, rules.keywords)
        return
    if not any(probe.tally.score(rule).broken for rule in (rules.schema, rules.in_content)):
        for schema in schemas.RARE_KEYWORDS:
            probe.judge(rules.keywords, probe.send(_request(probe, _strict(schema))))
    formats = {what: _strict(schema) for what, schema in schemas.INVALID.items()}
    formats |= {"json_schema without a schema": {"type": "json_schema"}, "an unknown format": {"type": "jsno"}}
    for at, (what, response_format) in enumerate(formats.items()):
        request = _request(probe, response_format, modes[at % len(modes)])
        request = request.with_fields(**{probe.contact.cap_field: 16})
        probe.judge(rules.invalid_refused, send_invalid(probe, request), what=what)
