"""Asking for JSON, in every mode."""

from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Feature, Format, Json, Tool, ToolCall, assistant, system, tool_result, user
from inferproof.api.routes import CHAT, RESPONSES
from inferproof.checks.areas.structured_output import schemas
from inferproof.checks.areas.structured_output.schemas import JSON_ANSWER
from inferproof.checks.check import check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import require_offered, send_invalid
from inferproof.checks.strategies.schemas import closed
from inferproof.rules import structured_output as rules
from inferproof.rules.outcomes import declined, not_offered

_TOKENS, _MANY_TOKENS = 80, 224
_RAMBLED = "The cap cut every reply. A model that ends its JSON would settle it."
_SIMPLE = Format(schemas.SIMPLE)  # every schema has one name, which a server must not take for the key of a cache
_DEFAULT_FORMAT: dict[object, Json] = {
    CHAT: {"response_format": {"type": "text"}},
    RESPONSES: {"text": {"format": {"type": "text"}}},
}


def _request(probe: Probe, wanted: Format, mode: Mode = WHOLE, tokens: int = _TOKENS, **options: Any) -> Request:
    return probe.build(JSON_ANSWER, mode, cap=probe.room_for(tokens), format=wanted, **options)


def judge_format(probe: Probe, exchange: Exchange) -> None:
    """For a request that asked for JSON mode or a strict schema."""
    wanted = exchange.request.prompt.format
    free = not (wanted and wanted.schema)
    probe.judge(rules.in_content, exchange)
    probe.judge(rules.json_object if free else rules.schema, exchange, thinks=probe.capabilities.thinking_tokens > 0)
    probe.judge(rules.is_object if free else rules.key_order, exchange)


def _send(probe: Probe, request: Request) -> Exchange:
    exchange = probe.send(request)
    probe.judge(rules.no_crash, exchange)
    judge_format(probe, exchange)
    return exchange


def simplest_schema(probe: Probe) -> Exchange:
    """A refusal that does not disown the feature is held against an endpoint that shows that it has it."""
    first = _send(probe, _request(probe, _SIMPLE))
    others = []
    if declined(first) and not not_offered(first):
        looser = [Format({"type": "object"}, strict=False), *[Format()] * probe.has(Feature.JSON_OBJECT)]
        others = [probe.send(_request(probe, one)) for one in looser]
    probe.judge(rules.simple_schema, first, *others)
    require_offered(first, "json_schema")
    return first


def _modes(probe: Probe) -> list[Mode]:
    modes = [mode for mode, _ in probe.crossed(parts=[False])]
    return [mode for mode in modes if mode != WHOLE and (probe.thorough or mode.n == 1 or mode.delivery != "stream")]


@check([rules.json_object, rules.is_object], each_route=True)
def json_mode(probe: Probe) -> None:
    """Ask for json_object, whole and streamed."""
    require_offered(_send(probe, _request(probe, Format())), "json_object")
    probe.inconclusive(_RAMBLED, rules.json_object, rules.is_object)
    for mode in _modes(probe):
        _send(probe, _request(probe, Format(), mode))
    score = probe.score(rules.json_object)
    if not (score.held or score.broken):
        _send(probe, _request(probe, Format(), turns=[user('Reply with exactly this JSON: {"ok": true}')]))


@check(
    [
        *(rules.schema, rules.key_order, rules.lax_schema, rules.in_content, rules.no_crash),
        *(rules.simple_schema, rules.spellings, rules.everyday_schemas, rules.invalid_refused, rules.keywords),
    ],
    each_route=True,
)
def json_schemas(probe: Probe) -> None:
    """Ask for schemas in every mode, then for ones that a server cannot enforce."""
    first = probe.shared(simplest_schema)
    probe.inconclusive(_RAMBLED, rules.schema, rules.key_order, rules.lax_schema, rules.in_content, rules.keywords)
    modes = _modes(probe)
    for at, mode in enumerate(modes):
        _send(probe, _request(probe, Format((schemas.WIDE, schemas.SIMPLE)[at % 2]), mode))
    for spelling, schema in schemas.EVERYDAY.items():
        exchange = _send(probe, _request(probe, Format(schema)))
        if schema is not schemas.RECURSIVE or probe.route.recursive_schemas:
            probe.judge(rules.everyday_schemas, exchange, spelling=spelling)
    _spellings(probe)
    single = [WHOLE, *(mode for mode in modes if mode.n == 1)]
    for mode in dict.fromkeys((single[0], single[-1])):
        if (long := _send(probe, _request(probe, Format(schemas.ESCAPED), mode, _MANY_TOKENS))).refused:
            long = _send(probe, _request(probe, Format(schemas.TYPED), mode, _MANY_TOKENS))
    _combine(probe, first if probe.capabilities.least_cap <= 4 else long)
    _unenforceable_schemas(probe, single)


def _enforced(probe: Probe) -> bool:
    return bool(probe.score(rules.schema).held)


def _spellings(probe: Probe) -> None:
    labelled = Format(schemas.SIMPLE | {"title": "Answer", "description": "Größe 🙂"}, "An-answer_2".ljust(64, "x"))
    exchange = _send(probe, _request(probe, labelled))
    if declined(exchange) or exchange.ok:
        probe.judge(rules.spellings, exchange, spelling="a schema with a long name, a title and a description")
    if probe.route not in _DEFAULT_FORMAT:
        return
    lax = _request(probe, Format(schemas.OPEN, strict=False))
    for exchange in map(probe.send, (lax.respelt(b',"strict":false', b""), lax)):
        probe.judge(rules.no_crash, exchange)
        if _enforced(probe) and not probe.broken(rules.schema):
            probe.judge(rules.lax_schema, exchange, thinks=probe.capabilities.thinking_tokens > 0)
        if declined(exchange):
            reason = f"The endpoint refuses a schema that is not strict ({exchange.summary()})."
            probe.unsupported(reason, rules.lax_schema)
    text = probe.ask(JSON_ANSWER, cap=probe.room_for(4), extra=_DEFAULT_FORMAT[probe.route])
    probe.judge(rules.spellings, text, spelling="the default format, `text`, spelt out")


def _combine(probe: Probe, whole: Exchange) -> None:
    """Sampling, a cap inside the JSON, tools and other parameters each take another path through a server."""
    _send(probe, _request(probe, _SIMPLE, greedy=False))
    if (cap := whole.reply.counts.completion - 3) >= probe.capabilities.least_cap:
        _send(probe, whole.request.changed(cap=cap, **WHOLE.options))
    tools, call = [Tool("get_time", closed(), strict=True)], ToolCall("a1B2c3D4e", "get_time", "{}")
    history = [system("Be brief."), user(JSON_ANSWER), assistant(call), tool_result(call.id, "noon")]
    cases: list[tuple[Mode, Json]] = [
        (WHOLE, {"tools": tools, "tool_choice": "none"}),
        (probe.fullest_mode, {"tools": tools, "turns": history}),
        (WHOLE, {"logprobs": 5 if probe.has(Feature.LOGPROBS) else None, "stops": ["@@@"] * probe.has(Feature.STOPS)}),
    ]
    # A crash here may belong to the other feature, so it is left to the rules of that one.
    for mode, options in cases:
        judge_format(probe, probe.send(_request(probe, _SIMPLE, mode, **options)))


def _unenforceable_schemas(probe: Probe, modes: list[Mode]) -> None:
    if not _enforced(probe):
        reason = "It can be tested only where a simple schema is enforced."
        probe.inconclusive(reason, rules.invalid_refused, rules.keywords)
        return
    if not (probe.broken(rules.schema) or probe.broken(rules.in_content)):
        for schema in schemas.RARE_KEYWORDS:
            probe.judge(rules.keywords, probe.send(_request(probe, Format(schema))))

    def brief(schema: Json) -> Request:
        return probe.build(JSON_ANSWER, format=Format(schema))

    invalid = {what: brief(schema) for what, schema in schemas.INVALID.items()} | {
        "json_schema without a schema": brief({}).respelt(b',"schema":{}', b""),
        "an unknown format": brief(schemas.SIMPLE).respelt(b'"type":"json_schema"', b'"type":"jsno"'),
    }
    for at, (what, request) in enumerate(invalid.items()):
        request = request.changed(**modes[at % len(modes)].options)
        probe.judge(rules.invalid_refused, send_invalid(probe, request), what=what)
