"""Making the model call tools, in every mode."""

from inferproof.api.capabilities import LONG_ANSWER, SHORT_ANSWER
from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature, Forced, Format, Json, Tool
from inferproof.checks.areas.structured_output.schemas import ESCAPED, TYPED
from inferproof.checks.areas.tools.offer import (
    CALL_TOKENS,
    LONG_CALL_TOKENS,
    ONE_FUNCTION_TWICE,
    PARAMETERS,
    PROMPTS,
    TWO_FUNCTIONS,
    Offer,
    offer_of,
    tool,
)
from inferproof.checks.check import Inconclusive, check
from inferproof.checks.modes import STREAM, STREAM_WITH_USAGE, WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.strategies.schemas import closed, one_of
from inferproof.rules.catalogue import rules_in
from inferproof.rules.tools import calls, control, conversation, parsing
from inferproof.rules.tools.reading import finished
from inferproof.vocabulary import Area

_FORM = [rule for rule in rules_in(calls, parsing) if rule is not calls.fresh_ids]
# As MCP servers name them. One is the start of the other, which a streaming parser must not settle for.
_SAVE, _DECOY = "mcp__My-db__save2", "mcp__My"
_LIKE_A_CALL = 'Repeat exactly: {"a": 1} [b] <c> <to'
_NESTED = closed(code=ESCAPED["properties"]["code"], either=TYPED["properties"]["either"])
_EXCLUSIVE = closed(pick={"oneOf": [closed(k=one_of("v")), closed(j=one_of("w"))]})
_CHOICES = ("named", "required", "auto")


@check([*_FORM, control.choice, control.strict_arguments, control.no_crash, conversation.usage], each_route=True)
def tool_calls(probe: Probe) -> None:
    """Have tools called: each tool_choice, function and place in the list, whole and streamed, one and several."""
    offer = offer_of(probe)
    if not probe.capabilities.repeatable:
        probe.inconclusive("The endpoint does not give the same text twice at temperature 0.", parsing.stream_agrees)
    if not offer.strict:
        probe.unsupported("The endpoint refuses `strict`.", control.strict_arguments)
    if not offer.forces:
        probe.unsupported("The endpoint refuses a `tool_choice` that names a function.", control.choice)
    made = [offer.first, *_cross(offer)]
    choices = [choice for one in made for choice in one.reply.choices]
    if not any(choice.tool_calls or choice.finish_reason == "tool_calls" for choice in choices):
        raise Inconclusive("No request brought a call. Use a model and a chat template that are made for tools.")
    _count(offer, made)
    schema, saved = _vary_parameters(offer)
    _fill_one_of(offer)
    _compare_streams(offer, schema)
    _forbid(offer)
    _combine(offer)
    _cut_short(offer, made + saved)
    probe.inconclusive("The model made no call that would show it. Try one that is trained for tools.", *_FORM)


def _cross(offer: Offer) -> list[Exchange]:
    names, made = list(PARAMETERS), []
    if offer.probe.deep:
        rows = offer.probe.crossed(
            parts=[False], choice=_CHOICES, name=names, position=range(3 if offer.probe.thorough else 2)
        )
    else:
        rows = [
            (offer.probe.fullest_mode, {"choice": "named", "name": "send_note", "position": 1}),
            (WHOLE, {"choice": "required", "name": "get_weather", "position": 0}),
            (WHOLE, {"choice": "auto", "name": "get_time", "position": 1}),
        ]
    for mode, row in rows:
        others = [name for name in names if name != row["name"]][: 2 if offer.probe.thorough else 1]
        listed = [*others[: row["position"]], row["name"], *others[row["position"] :]]
        # A forced call proves most when the prompt pulls the other way.
        prompt = {"named": PROMPTS[others[0]], "required": SHORT_ANSWER, "auto": PROMPTS[row["name"]]}[row["choice"]]
        choice = Forced(row["name"]) if row["choice"] == "named" else row["choice"]
        made.append(offer.send(offer.request(prompt, listed, mode, tool_choice=choice)))
    return made


def _vary_parameters(offer: Offer) -> tuple[Json, list[Exchange]]:
    """Values that a parser which reads another syntax than JSON must rebuild. Gives the hardest accepted schema."""
    made = []

    def refused(schema: Json, mode: Mode, **options: object) -> bool:
        tools = [tool(_SAVE, schema, strict=True)]
        made.append(offer.send(offer.request(f"Use {_SAVE}.", tools, mode, tokens=LONG_CALL_TOKENS, **options)))
        return made[-1].refused

    if not offer.strict:
        return ESCAPED, []
    forced = offer.forcing(_SAVE)
    schema = next((one for one in (ESCAPED, TYPED) if not refused(one, WHOLE, **forced)), TYPED)
    if offer.probe.thorough and refused(schema, offer.probe.fullest_mode) and forced:
        refused(schema, offer.probe.fullest_mode, **forced)
    return schema, made


def _fill_one_of(offer: Offer) -> None:
    """In a call of its own, since strict mode and some servers refuse the keyword."""
    offer.send(offer.request("Use choose.", [tool("choose", _EXCLUSIVE)], **offer.forcing("choose")))


def _forbid(offer: Offer) -> None:
    for mode in offer.probe.whole_and_fullest():
        offer.send(offer.request(PROMPTS["get_weather"], ["get_weather"], mode, tokens=40, tool_choice="none"))


def _combine(offer: Offer) -> None:
    """Other parameters each take a call through another path."""
    has, asked = offer.probe.has, (f"{PROMPTS['get_weather']} In JSON.", ["get_weather", "get_time"])
    if offer.forces:
        options: Json = {"logprobs": 0 if has(Feature.LOGPROBS) else None, "stops": ["@@@"] * has(Feature.STOPS)}
        offer.send(offer.request(*asked, offer.probe.fullest_mode, tool_choice=Forced("get_time"), **options))
    if offer.forces and has(Feature.JSON_OBJECT):
        offer.send(offer.request(*asked, tool_choice="required", format=Format()))


def _compare_streams(offer: Offer, schema: Json) -> None:
    probe = offer.probe
    if not probe.capabilities.streams:
        streamed_only = (parsing.stream_agrees, calls.fragment_index, calls.fragment_once, calls.fragment_head)
        probe.unsupported("The endpoint refuses streams.", *streamed_only)
        return
    # Not strict, because a server may then take another path through its parser.
    weather, time = tool("get_weather"), tool("get_time")
    cases: list[tuple[str, list[Tool], Json]] = [
        (TWO_FUNCTIONS, [time, weather], {}),
        (ONE_FUNCTION_TWICE, [weather], {"tool_choice": "required"} if offer.forces else {}),
        (_LIKE_A_CALL, [time], {"tokens": 32}),
        (f"Use {_SAVE}.", [tool(_SAVE, schema if probe.deep else _NESTED)], {"tokens": LONG_CALL_TOKENS}),
        (f"Use {_SAVE}.", [tool(_DECOY), tool(_SAVE)], offer.forcing(_SAVE)),
    ]
    for at, (prompt, tools, own) in enumerate(cases if probe.deep else cases[1:4]):
        options: Json = {"tokens": CALL_TOKENS * 3 // 2, **own}
        modes = (WHOLE, STREAM if at % 2 else probe.fullest_mode)
        compare_stream(probe, *(offer.send(offer.request(prompt, tools, mode, **options)) for mode in modes))


def compare_stream(probe: Probe, whole: Exchange, streamed: Exchange) -> None:
    """What another rule has found wrong already is left out of the comparison."""
    if probe.capabilities.repeatable:
        broken = [rule for rule in list(probe.tally.scores) if probe.broken(rule)]
        miscounted = any(rule.area is Area.USAGE or rule is conversation.usage for rule in broken)
        finish = calls.finish_reason not in broken
        probe.judge(parsing.stream_agrees, whole, streamed, finish=finish, usage=not miscounted)


def _cut_short(offer: Offer, made: list[Exchange]) -> None:
    """Ask again for an earlier call, under a cap that falls inside its arguments."""
    caps = {}
    for exchange in made:
        usage, choices = exchange.reply.usage, finished(exchange)
        if usage and usage.completion and exchange.request.choice_count == 1 and choices and choices[0].tool_calls:
            length = len(choices[0].tool_calls[-1].arguments)
            # Past any marker that closes the call, and well short of the start of its arguments.
            if length > len("{}") and (cap := usage.completion - 3 - length // 8) >= offer.probe.capabilities.least_cap:
                caps[exchange] = cap
    if caps:
        exchange = min(caps, key=lambda one: (len(one.reply.choices[0].tool_calls[-1].arguments) < 30, caps[one]))
        request = exchange.request.changed(cap=caps[exchange], **WHOLE.options)
        offer.send(request)
        if offer.probe.fullest_mode == STREAM_WITH_USAGE:
            offer.send(request.changed(**STREAM_WITH_USAGE.options))


def _count(offer: Offer, made: list[Exchange]) -> None:
    probe = offer.probe
    probe.inconclusive("It needs a reply with a call, and usage on replies with text.", conversation.usage)
    text = {False: probe.capabilities.baseline}
    if any(exchange.request.includes_usage for exchange in made):
        text[True] = probe.ask(LONG_ANSWER, STREAM_WITH_USAGE, cap=4)
    for exchange in made:
        if exchange.request.includes_usage or not exchange.request.streams:
            probe.judge(conversation.usage, text[exchange.request.streams], exchange)
