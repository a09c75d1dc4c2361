"""Making the model call tools, in every mode."""

from inferproof.checks.areas.structured_output.schemas import generated
from inferproof.checks.areas.tools.offer import (
    CALL_TOKENS,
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
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.modes import STREAM, STREAM_WITH_USAGE, WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER, SHORT_ANSWER
from inferproof.rules.catalogue import rules_in
from inferproof.rules.tools import calls, control, conversation
from inferproof.rules.tools.reading import finished
from inferproof.wire.exchange import CHAT, Exchange


@check([*rules_in(calls), control.choice, control.strict_arguments, control.no_crash, conversation.usage])
def tool_calls(probe: Probe) -> None:
    """Have tools called: each tool_choice, function and place in the list, whole and streamed, one and several."""
    offer = offer_of(probe)
    if not probe.traits.repeatable:
        probe.inconclusive("The endpoint does not give the same text twice at temperature 0.", calls.stream_agrees)
    if not offer.strict:
        probe.unsupported("The endpoint refuses `strict`.", control.strict_arguments)
    if not offer.forces:
        probe.unsupported("The endpoint refuses a `tool_choice` that names a function.", control.choice)
    made = [offer.first, *_cross(offer)]
    if not any(
        choice.tool_calls or choice.finish_reason == "tool_calls" for one in made for choice in one.reply.choices
    ):
        raise Inconclusive("No request brought a call. Use a model and a chat template that are made for tools.")
    _vary_parameters(offer)
    _forbid(offer)
    _compare_streams(offer)
    _cut_short(offer, made)
    _count(offer, made)
    probe.inconclusive(
        "The model made no call that would show it. Try one that is trained for tools.", *rules_in(calls)
    )


def _cross(offer: Offer) -> list[Exchange]:
    names, made = list(PARAMETERS), []
    dimensions = {"choice": ["named", "required", "auto"], "name": names, "position": range(len(names))}
    for mode, row in offer.probe.crossed(route=[CHAT], parts=[False], **dimensions):
        others = [name for name in names if name != row["name"]]
        listed = [*others[: row["position"]], row["name"], *others[row["position"] :]]
        # A forced call proves most when the prompt pulls the other way.
        prompt = {"named": PROMPTS[others[0]], "required": SHORT_ANSWER, "auto": PROMPTS[row["name"]]}[row["choice"]]
        choice = named(row["name"]) if row["choice"] == "named" else row["choice"]
        made.append(offer.send(offer.request(prompt, listed, mode, tool_choice=choice)))
    return made


def _vary_parameters(offer: Offer) -> None:
    """Numbers, lists, nesting and escapes, which a parser that reads another syntax than JSON must rebuild."""
    modes = [WHOLE, *_streams(offer.probe)[:1]]

    def attempt(schema: Json) -> None:
        fields: Json = offer.insisting("save") | {"tools": [tool("save", strict=True, parameters=schema)]}
        for mode in modes:
            offer.send(offer.request("Use save.", [], mode, **fields))

    if offer.strict:
        offer.probe.explore(generated(), attempt)


def _forbid(offer: Offer) -> None:
    for mode in (WHOLE, *_streams(offer.probe)[:1]):
        offer.send(offer.request(PROMPTS["get_weather"], ["get_weather"], mode, tokens=40, tool_choice="none"))


def _streams(probe: Probe) -> list[Mode]:
    return [mode for mode in (STREAM, STREAM_WITH_USAGE) if mode.delivery in probe.traits.deliveries]


def _compare_streams(offer: Offer) -> None:
    probe = offer.probe
    if not (streams := _streams(probe)):
        probe.unsupported(
            "The endpoint refuses streams.", calls.stream_agrees, calls.fragment_index, calls.fragment_once
        )
        return
    # Not strict, because a server may then take another path through its parser.
    cases = [
        (PROMPTS["send_note"], ["send_note"], offer.insisting("send_note")),
        (TWO_FUNCTIONS, ["get_time", "get_weather"], {}),
        (ONE_FUNCTION_TWICE, ["get_weather"], {"tool_choice": "required"} if offer.forces else {}),
    ]
    for at, (prompt, names, fields) in enumerate(cases):
        fields = fields | {"tools": [tool(name) for name in names]}
        modes = (WHOLE, streams[at % len(streams)])
        whole, streamed = (
            offer.send(offer.request(prompt, names, mode, tokens=CALL_TOKENS * 3 // 2, **fields)) for mode in modes
        )
        if probe.traits.repeatable:
            known = probe.tally.score(calls.finish_reason).broken
            probe.judge(calls.stream_agrees, whole, streamed, finish=not known)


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
    cap = {offer.probe.contact.cap_field: max(lengths[longest] - shortfall, 1)}
    request = longest.request.without("stream", "stream_options").with_fields(**cap)
    offer.send(request)
    if STREAM_WITH_USAGE in _streams(offer.probe):
        offer.send(request.with_fields(**STREAM_WITH_USAGE.fields()))


def _count(offer: Offer, made: list[Exchange]) -> None:
    probe = offer.probe
    probe.inconclusive("It needs a reply with a call, and usage on replies with text.", conversation.usage)
    text = {False: probe.contact.greeting}
    if any(exchange.request.includes_usage for exchange in made):
        text[True] = probe.send(probe.request(LONG_ANSWER, STREAM_WITH_USAGE, cap=4))
    for exchange in made:
        if exchange.request.includes_usage or not exchange.request.streams:
            probe.judge(conversation.usage, text[exchange.request.streams], exchange)


@check([control.single_call])
def single_tool_call(probe: Probe) -> None:
    """Ask for two calls with parallel_tool_calls off."""
    offer = offer_of(probe)
    fields: Json = {"tool_choice": "required"} if offer.forces else {}
    request = offer.request(TWO_FUNCTIONS, ["get_weather", "get_time"], tokens=CALL_TOKENS * 3 // 2, **fields)
    free = offer.send(request.with_fields(parallel_tool_calls=True))
    if free.refused:
        raise Unsupported(f"The endpoint refuses the request for parallel calls ({free.summary()}).")
    if not any(len(choice.tool_calls) > 1 for choice in free.reply.choices):
        probe.inconclusive("The model made no second call even when it was allowed to.", control.single_call)
        return
    for mode in (WHOLE, *_streams(probe)[:1]):
        limited = offer.send(request.with_fields(parallel_tool_calls=False, **mode.fields()))
        if limited.refused:
            probe.unsupported(f"The endpoint refuses the parameter ({limited.summary()}).", control.single_call)
        elif [len(choice.tool_calls) for choice in finished(limited)] == [1]:
            probe.held(control.single_call, limited)
