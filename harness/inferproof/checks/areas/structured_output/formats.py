"""Asking for JSON, in every mode."""

from typing import Any

from inferproof.api.exchange import CHAT, Exchange, Request
from inferproof.checks.areas.structured_output import schemas
from inferproof.checks.areas.structured_output.schemas import JSON_ANSWER, Json, strict_format
from inferproof.checks.check import check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import require_offered, send_invalid
from inferproof.rules import structured_output as rules
from inferproof.rules.outcomes import declined, not_offered

_TOKENS, _MANY_TOKENS = 80, 224
_JSON_OBJECT = {"type": "json_object"}
_RAMBLED = "The cap cut every reply. A model that ends its JSON would settle it."


def _request(probe: Probe, response_format: Json, mode: Mode = WHOLE, tokens: int = _TOKENS, **fields: Any) -> Request:
    return probe.request(JSON_ANSWER, mode, cap=probe.room_for(tokens), response_format=response_format, **fields)


def _send(probe: Probe, request: Request) -> Exchange:
    exchange = probe.send(request)
    probe.judge(rules.no_crash, exchange)
    probe.judge(rules.in_content, exchange)
    free = request.json["response_format"] == _JSON_OBJECT
    probe.judge(rules.json_object if free else rules.schema, exchange, thinks=probe.traits.thinking_tokens > 0)
    probe.judge(rules.is_object if free else rules.key_order, exchange)
    return exchange


def _simplest_schema(probe: Probe) -> Exchange:
    """A refusal that does not disown the feature is held against an endpoint that shows that it has it."""
    first = _send(probe, _request(probe, strict_format(schemas.SIMPLE)))
    others = []
    if declined(first) and not not_offered(first):
        lax = {"type": "json_schema", "json_schema": {"name": "answer", "schema": {"type": "object"}}}
        others = [probe.send(_request(probe, one)) for one in (lax, _JSON_OBJECT)]
    probe.judge(rules.simple_schema, first, *others)
    require_offered(first, "json_schema")
    return first


def _modes(probe: Probe) -> list[Mode]:
    modes = [mode for mode, _ in probe.legacy_crossed(route=[CHAT], parts=[False])]
    return [mode for mode in modes if mode != WHOLE and (probe.thorough or mode.n == 1 or mode.delivery != "stream")]


@check([rules.json_object, rules.is_object, rules.in_content, rules.no_crash])
def json_mode(probe: Probe) -> None:
    """Ask for json_object, whole and streamed."""
    require_offered(_send(probe, _request(probe, _JSON_OBJECT)), "json_object")
    probe.inconclusive(_RAMBLED, rules.json_object, rules.is_object, rules.in_content)
    for mode in _modes(probe):
        _send(probe, _request(probe, _JSON_OBJECT, mode))
    score = probe.tally.score(rules.json_object)
    if not (score.held or score.broken):
        dictated = [{"role": "user", "content": 'Reply with exactly this JSON: {"ok": true}'}]
        _send(probe, _request(probe, _JSON_OBJECT).with_fields(messages=dictated))


@check(
    [
        *(rules.schema, rules.key_order, rules.lax_schema, rules.in_content, rules.no_crash),
        *(rules.simple_schema, rules.spellings, rules.everyday_schemas, rules.invalid_refused, rules.keywords),
    ]
)
def json_schemas(probe: Probe) -> None:
    """Ask for fixed and generated schemas in every mode, then for ones that a server cannot enforce."""
    first = _simplest_schema(probe)
    probe.inconclusive(_RAMBLED, rules.schema, rules.key_order, rules.lax_schema, rules.in_content, rules.keywords)
    modes = _modes(probe)
    for at, mode in enumerate(modes):
        _send(probe, _request(probe, strict_format((schemas.WIDE, schemas.SIMPLE)[at % 2]), mode))
    for spelling, schema in schemas.EVERYDAY.items():
        probe.judge(rules.everyday_schemas, _send(probe, _request(probe, strict_format(schema))), spelling=spelling)
    _spell(probe)
    _combine(probe, first)
    single = [WHOLE, *(mode for mode in modes if mode.n == 1)]
    for mode in dict.fromkeys((single[0], single[-1])):
        if _send(probe, _request(probe, strict_format(schemas.ESCAPED), mode, _MANY_TOKENS)).refused:
            _send(probe, _request(probe, strict_format(schemas.TYPED), mode, _MANY_TOKENS))
    probe.explore(
        schemas.generated(),
        lambda schema: _send(probe, _request(probe, strict_format(schema), single[len(str(schema)) % len(single)])),
        examples=3,
    )
    _overreach(probe, single)


def _spell(probe: Probe) -> None:
    labelled = schemas.SIMPLE | {"title": "Answer", "description": "Größe 🙂"}
    request = _request(probe, strict_format(labelled, name="An-answer_2".ljust(64, "x"), description="An answer."))
    exchange = _send(probe, request)
    if declined(exchange) or exchange.ok:
        probe.judge(rules.spellings, exchange, spelling="a schema with a long name, a title and descriptions")
    for strictness in ({}, {"strict": False}):
        lax = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schemas.OPEN} | strictness}
        exchange = probe.send(_request(probe, lax))
        probe.judge(rules.no_crash, exchange)
        if probe.tally.score(rules.schema).held and not probe.tally.score(rules.schema).broken:
            probe.judge(rules.lax_schema, exchange, thinks=probe.traits.thinking_tokens > 0)
        if declined(exchange):
            probe.unsupported(
                f"The endpoint refuses a schema that is not strict ({exchange.summary()}).", rules.lax_schema
            )
    text = probe.request(JSON_ANSWER, cap=probe.room_for(4), response_format={"type": "text"})
    probe.judge(rules.spellings, probe.send(text), spelling="the default format, `text`, spelt out")


def _combine(probe: Probe, first: Exchange) -> None:
    """Sampling, a cap inside the JSON, tools and other parameters each take another path through a server."""
    _send(probe, _request(probe, strict_format(schemas.SIMPLE), greedy=False))
    if first.reply.usage and (length := first.reply.usage.completion or 0) > 4:
        _send(probe, first.request.with_fields(**{probe.preflight.cap_field: length - 3}))
    tools = [{"type": "function", "function": {"name": "get_time", "parameters": schemas.closed(), "strict": True}}]
    call = {"id": "a1B2c3D4e", "type": "function", "function": {"name": "get_time", "arguments": "{}"}}
    history = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": JSON_ANSWER},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "noon"},
    ]
    streamed = Mode(delivery=probe.traits.deliveries[-1])
    cases: list[tuple[Mode, Json]] = [
        (WHOLE, {"tools": tools, "tool_choice": "none"}),
        (streamed, {"tools": tools, "messages": history}),
        (WHOLE, {"logprobs": True, "top_logprobs": 5, "stop": ["@@@"]}),
    ]
    # A crash here may belong to the other feature, so it is left to the rules of that one.
    for mode, fields in cases:
        exchange = probe.send(_request(probe, strict_format(schemas.SIMPLE), mode).with_fields(**fields))
        probe.judge(rules.in_content, exchange)
        probe.judge(rules.schema, exchange, thinks=probe.traits.thinking_tokens > 0)


def _overreach(probe: Probe, modes: list[Mode]) -> None:
    if not probe.tally.score(rules.schema).held:
        reason = "It can be tested only where a simple schema is enforced."
        probe.inconclusive(reason, rules.invalid_refused, rules.keywords)
        return
    if not any(probe.tally.score(rule).broken for rule in (rules.schema, rules.in_content)):
        for schema in schemas.RARE_KEYWORDS:
            probe.judge(rules.keywords, probe.send(_request(probe, strict_format(schema))))
    formats = {what: strict_format(schema) for what, schema in schemas.INVALID.items()}
    formats |= {"json_schema without a schema": {"type": "json_schema"}, "an unknown format": {"type": "jsno"}}
    for at, (what, response_format) in enumerate(formats.items()):
        request = _request(probe, response_format, modes[at % len(modes)])
        request = request.with_fields(**{probe.preflight.cap_field: 16})
        probe.judge(rules.invalid_refused, send_invalid(probe, request), what=what)
