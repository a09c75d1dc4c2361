"""Sending definitions and results in, in each legal spelling."""

from typing import Any

from inferproof.checks.areas.tools.offer import PROMPTS, TWO_FUNCTIONS, Json, Offer, named, offer_of, tool
from inferproof.checks.check import check
from inferproof.checks.filler import words
from inferproof.checks.modes import STREAM
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import send_invalid
from inferproof.rules.json_text import flaw
from inferproof.rules.rule import Held
from inferproof.rules.tools import control, conversation
from inferproof.rules.tools.reading import finished
from inferproof.wire.exchange import Exchange, Request
from inferproof.wire.values import as_dict, as_list

_WORDS = 40
_BRIEF = 4  # only acceptance and the prompt's size matter here
_EVERYDAY_SCHEMA = {
    "type": "object",
    "properties": {
        "a": {"type": ["string", "null"]},
        "b": {"anyOf": [{"$ref": "#/$defs/B"}, {"type": "null"}]},
        "type": {"type": "array", "items": {"type": "boolean"}},
    },
    "$defs": {"B": {"type": "integer", "enum": [1, 2]}},
}


def _brief(offer: Offer, prompt: str | list[Json], tools: list[Json], **fields: Any) -> Request:
    return offer.request(prompt, [], tokens=_BRIEF, tools=tools, **fields)


def _choice_that_works(offer: Offer) -> Json:
    """Some servers accept tools only when tool_choice decides for the model."""
    chooses = offer.probe.send(_brief(offer, PROMPTS["get_weather"], [tool("get_weather")])).ok
    return {} if chooses else {"tool_choice": "none"}


def _own_turn(offer: Offer) -> Json:
    """The endpoint's own call where it made a sound one: a server may want its own ids, and its reasoning, back."""
    first = offer.first
    made = [call for choice in finished(first) for call in choice.tool_calls]
    if made and not flaw(made[0].arguments) and not offer.probe.tally.breached(first):
        message = as_dict(first.reply.entries[0].get("message"))
        thoughts = {name: value for name, value in message.items() if name.startswith("reasoning") and value}
        return {"role": "assistant", "tool_calls": as_list(message.get("tool_calls"))[:1], **thoughts}
    function = {"name": "get_weather", "arguments": '{"city":"Oslo"}'}
    return {"role": "assistant", "tool_calls": [{"id": "a1B2c3D4e", "type": "function", "function": function}]}


@check([conversation.round_trip, conversation.result_read])
def tool_results(probe: Probe) -> None:
    """Send a call back with its result, written in each legal way."""
    offer = offer_of(probe)
    said, fields = _own_turn(offer), _choice_that_works(offer)
    asked = {"role": "user", "content": PROMPTS["get_weather"]}
    null = said | {"content": None}

    def result(content: Any) -> Json:
        return {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": content}

    def send(spelling: str, *messages: Json, **more: Any) -> Exchange:
        exchange = probe.send(_brief(offer, list(messages), [tool("get_weather")], **fields | more))
        probe.judge(conversation.round_trip, exchange, spelling=spelling)
        return exchange

    short = send("a call and its result", asked, null, result("rain"))
    if not short.ok:
        return
    long = send("a call in a message without content", asked, said, result(f"rain {words(_WORDS)}"))
    probe.judge(conversation.result_read, short, long, where="a tool's result", words=_WORDS)
    send("a call with empty content and an empty result", asked, said | {"content": ""}, result(""))
    if True in probe.traits.content_forms:
        parts = [{"type": "text", "text": text} for text in ("rain ", words(_WORDS))]
        long = send("a result given as parts", asked, null, result(parts))
        probe.judge(conversation.result_read, short, long, where="a result's second part", words=_WORDS)
    # The official client dumps a message with all of these.
    dumped = null | {"refusal": None, "audio": None, "function_call": None}
    streamed = STREAM.fields() if STREAM.delivery in probe.traits.deliveries else {}
    send("a message with its optional fields null", asked, dumped, result('{"sky": "雨 ☔"}'), **streamed)
    spoken = said | {"content": "I will look."}
    later = [{"role": "assistant", "content": "Rain."}, {"role": "user", "content": "Thanks."}]
    send("text beside a call, and a later turn", asked, spoken, result("rain"), *later)
    _several_results(offer, null, fields)


def _several_results(offer: Offer, said: Json, fields: Json) -> None:
    [call] = said["tool_calls"]
    other_id = call["id"][:-1] + ("1" if call["id"].endswith("0") else "0")
    calls = [call, {"id": other_id, "type": "function", "function": {"name": "get_time", "arguments": "{}"}}]

    def send(first: str, second: str) -> Exchange:
        messages: list[Json] = [
            {"role": "user", "content": TWO_FUNCTIONS},
            said | {"tool_calls": calls},
            *(
                {"role": "tool", "tool_call_id": one["id"], "content": text}
                for one, text in zip(calls, (first, second), strict=True)
            ),
        ]
        return offer.probe.send(_brief(offer, messages, [tool("get_weather"), tool("get_time")], **fields))

    short = send("rain", "noon")
    # Some chat templates take one call a turn, and say so.
    if short.refused and any(sign in short.summary().lower() for sign in ("single", "parallel", "only one")):
        return
    if isinstance(offer.probe.judge(conversation.round_trip, short, spelling="two calls and their results"), Held):
        long = send(f"rain {words(_WORDS)}", "noon"), send("rain", f"noon {words(_WORDS)}")
        for place, exchange in zip(("first", "second"), long, strict=True):
            offer.probe.judge(conversation.result_read, short, exchange, where=f"the {place} result", words=_WORDS)


@check(
    [
        *(conversation.definition_spellings, conversation.parameter_schemas, conversation.definitions_counted),
        control.invalid_refused,
    ]
)
def tool_definitions(probe: Probe) -> None:
    """Define functions in each legal way, and in some illegal ones."""
    offer = offer_of(probe)
    weather, prompt = tool("get_weather"), PROMPTS["get_weather"]
    fields: Json = {}
    short = probe.send(_brief(offer, prompt, [weather, tool("get_time")]))
    if not short.ok:
        fields = offer.insisting("get_weather")
        short = probe.send(_brief(offer, prompt, [weather, tool("get_time")], **fields))
    if not short.ok:
        return

    def beside(other: Json) -> Exchange:
        return probe.send(_brief(offer, prompt, [weather, other], **fields))

    long = beside(tool("get_time", description=words(_WORDS)))
    probe.judge(conversation.definitions_counted, short, long, where="the second tool's description", words=_WORDS)
    spellings = {
        "a function without `parameters`": {"type": "function", "function": {"name": "get_time"}},
        "a name of 64 characters with a dash": tool("Get-time_2".ljust(64, "x"), description="Die Uhrzeit: 時刻"),
        "parameters without `required`": tool("get_time", parameters={"type": "object", "properties": {}}),
    }
    if offer.strict:
        spellings["`strict: false`"] = {"type": "function", "function": {"name": "get_time", "strict": False}}
    for spelling, other in spellings.items():
        probe.judge(conversation.definition_spellings, beside(other), spelling=spelling)
    probe.judge(conversation.parameter_schemas, beside(tool("get_time", parameters=_EVERYDAY_SCHEMA)))

    invalid = {"a function without a name": _brief(offer, prompt, [{"type": "function", "function": {}}])}
    if not probe.tally.score(control.choice).broken:
        invalid["a tool_choice of a function that is not offered"] = _brief(
            offer, prompt, [weather], tool_choice=named("get_time")
        )
    for what, request in invalid.items():
        probe.judge(control.invalid_refused, send_invalid(probe, request), what=what)
