"""Making the model call tools, in every mode."""

from typing import Any

from inferproof.api.exchange import CHAT, Exchange
from inferproof.checks.areas.structured_output.schemas import ESCAPED, TYPED, generated
from inferproof.checks.areas.tools.offer import (
    CALL_TOKENS,
    LONG_CALL_TOKENS,
    ONE_FUNCTION_TWICE,
    PARAMETERS,
    PROMPTS,
    TWO_FUNCTIONS,
    Json,
    Offer,
    named,
    offer_of,
    tool,
)
from inferproof.checks.check import Inconclusive, check
from inferproof.checks.modes import STREAM, STREAM_WITH_USAGE, WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER, SHORT_ANSWER
from inferproof.rules.catalogue import rules_in
from inferproof.rules.tools import calls, control, conversation, parsing
from inferproof.rules.tools.reading import finished
from inferproof.vocabulary import Area

_FORM = [rule for rule in rules_in(calls, parsing) if rule is not calls.fresh_ids]
# As MCP servers name them. One is the start of the other, which a streaming parser must not settle for.
_SAVE, _DECOY = "mcp__My-db__save2", "mcp__My"
_LIKE_A_CALL = 'Repeat exactly: {"a": 1} [b] <c> <to'


@check([*_FORM, control.choice, control.strict_arguments, control.no_crash, conversation.usage])
def tool_calls(probe: Probe) -> None:
    """Have tools called: each tool_choice, function and place in the list, whole and streamed, one and several."""
    offer = offer_of(probe)
    if not probe.traits.repeatable:
        probe.inconclusive("The endpoint does not give the same text twice at temperature 0.", parsing.stream_agrees)
    if not offer.strict:
        probe.unsupported("The endpoint refuses `strict`.", control.strict_arguments)
    if not offer.forces:
        probe.unsupported("The endpoint refuses a `tool_choice` that names a function.", control.choice)
    made = [offer.first, *_cross(offer)]
    if not any(
        choice.tool_calls or choice.finish_reason == "tool_calls" for one in made for choice in one.reply.choices
    ):
        raise Inconclusive("No request brought a call. Use a model and a chat template that are made for tools.")
    _count(offer, made)
    _compare_streams(offer, _vary_parameters(offer))
    _forbid(offer)
    _combine(offer)
    _cut_short(offer, made)
    probe.inconclusive("The model made no call that would show it. Try one that is trained for tools.", *_FORM)


def _cross(offer: Offer) -> list[Exchange]:
    names, made = list(PARAMETERS), []
    dimensions = {"choice": ["named", "required", "auto"], "name": names, "position": range(len(names))}
    for mode, row in offer.probe.legacy_crossed(route=[CHAT], parts=[False], **dimensions):
        others = [name for name in names if name != row["name"]]
        listed = [*others[: row["position"]], row["name"], *others[row["position"] :]]
        # A forced call proves most when the prompt pulls the other way.
        prompt = {"named": PROMPTS[others[0]], "required": SHORT_ANSWER, "auto": PROMPTS[row["name"]]}[row["choice"]]
        choice = named(row["name"]) if row["choice"] == "named" else row["choice"]
        made.append(offer.send(offer.request(prompt, listed, mode, tool_choice=choice)))
    return made


def _saving(schema: Json, *, strict: bool) -> list[Json]:
    return [tool(_DECOY, strict=strict), tool(_SAVE, strict=strict, parameters=schema)]


def _vary_parameters(offer: Offer) -> Json:
    """Values that a parser which reads another syntax than JSON must rebuild. Returns the hardest accepted schema."""

    def send(schema: Json, mode: Mode, **fields: Any) -> Exchange:
        tools = _saving(schema, strict=True)
        return offer.send(offer.request(f"Use {_SAVE}.", [], mode, tokens=LONG_CALL_TOKENS, tools=tools, **fields))

    if not offer.strict:
        return ESCAPED
    forced = offer.insisting(_SAVE)
    schema = next((one for one in (ESCAPED, TYPED) if not send(one, WHOLE, **forced).refused), TYPED)
    if send(schema, offer.stream()).refused and forced:
        send(schema, offer.stream(), **forced)
    if offer.probe.thorough:
        offer.probe.explore(
            generated(), lambda drawn: [send(drawn, mode, **forced) for mode in (WHOLE, offer.stream())]
        )
    return schema


def _forbid(offer: Offer) -> None:
    for mode in dict.fromkeys((WHOLE, offer.stream())):
        offer.send(offer.request(PROMPTS["get_weather"], ["get_weather"], mode, tokens=40, tool_choice="none"))


def _combine(offer: Offer) -> None:
    """Other parameters, and the newest kind of tool_choice, each take a call through another path."""
    if not offer.forces:
        return
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [named("get_time")]}}
    cases: list[tuple[Mode, Json]] = [
        (WHOLE, {"tool_choice": allowed}),
        (WHOLE, {"tool_choice": "required", "response_format": {"type": "json_object"}}),
        (offer.stream(), {"tool_choice": named("get_time"), "logprobs": True, "stop": ["@@@"]}),
    ]
    for mode, fields in cases:
        offer.send(offer.request(f"{PROMPTS['get_weather']} In JSON.", ["get_weather", "get_time"], mode, **fields))


def _compare_streams(offer: Offer, schema: Json) -> None:
    probe = offer.probe
    if offer.stream() == WHOLE:
        streamed_only = (parsing.stream_agrees, calls.fragment_index, calls.fragment_once, calls.fragment_head)
        probe.unsupported("The endpoint refuses streams.", *streamed_only)
        return
    # Not strict, because a server may then take another path through its parser.
    weather, time = tool("get_weather"), tool("get_time")
    cases: list[tuple[str, list[Json], Json]] = [
        (TWO_FUNCTIONS, [time, weather], {}),
        (ONE_FUNCTION_TWICE, [weather], {"tool_choice": "required"} if offer.forces else {}),
        (PROMPTS["get_time"], [time], offer.insisting("get_time")),
        (_LIKE_A_CALL, [time], {"tokens": 32}),
        (f"Use {_SAVE}.", [tool(_SAVE, parameters=schema)], {"tokens": LONG_CALL_TOKENS}),
    ]
    for at, (prompt, tools, own) in enumerate(cases):
        fields: Json = {"tokens": CALL_TOKENS * 3 // 2, "tools": tools, **own}
        modes = (WHOLE, STREAM if at % 2 else offer.stream())
        whole, streamed = (offer.send(offer.request(prompt, [], mode, **fields)) for mode in modes)
        if probe.traits.repeatable:
            broken = [rule for rule, score in probe.tally.scores.items() if score.broken]
            miscounted = any(rule.area is Area.USAGE or rule is conversation.usage for rule in broken)
            probe.judge(
                parsing.stream_agrees, whole, streamed, finish=calls.finish_reason not in broken, usage=not miscounted
            )


def _cut_short(offer: Offer, made: list[Exchange]) -> None:
    """Ask again for the longest call so far, under a cap that falls inside it."""
    lengths = {
        exchange: usage.completion
        for exchange in made
        if (usage := exchange.reply.usage) and usage.completion and exchange.request.choice_count == 1
        if any(choice.tool_calls for choice in finished(exchange))
    }
    if not lengths:
        return
    longest = max(lengths, key=lambda exchange: len(exchange.reply.choices[0].tool_calls[-1].arguments))
    # Past any marker that closes the call, and well short of the start of its arguments.
    shortfall = 3 + len(longest.reply.choices[0].tool_calls[-1].arguments) // 8
    cap = {offer.probe.preflight.cap_field: max(lengths[longest] - shortfall, 1)}
    request = longest.request.without("stream", "stream_options").with_fields(**cap)
    offer.send(request)
    if offer.stream() == STREAM_WITH_USAGE:
        offer.send(request.with_fields(**STREAM_WITH_USAGE.fields()))


def _count(offer: Offer, made: list[Exchange]) -> None:
    probe = offer.probe
    probe.inconclusive("It needs a reply with a call, and usage on replies with text.", conversation.usage)
    text = {False: probe.preflight.baseline}
    if any(exchange.request.includes_usage for exchange in made):
        text[True] = probe.send(probe.request(LONG_ANSWER, STREAM_WITH_USAGE, cap=4))
    for exchange in made:
        if exchange.request.includes_usage or not exchange.request.streams:
            probe.judge(conversation.usage, text[exchange.request.streams], exchange)
