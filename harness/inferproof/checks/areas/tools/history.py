"""Sending calls and their results back, in each legal spelling and as agents really do."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.api.values import as_dict, as_list
from inferproof.checks.areas.tools.offer import PROMPTS, TWO_FUNCTIONS, Json, Offer, offer_of, tool
from inferproof.checks.check import check
from inferproof.checks.modes import Mode
from inferproof.checks.packing import BRIEF, LENGTHY, WORDS, read_everywhere, serve_together
from inferproof.checks.probe import Messages, Probe
from inferproof.rules.json_text import flaw
from inferproof.rules.tools import calls, control, conversation
from inferproof.rules.tools.reading import finished, takes_one_call

_ASKED = {"role": "user", "content": PROMPTS["get_weather"]}
_THANKS = {"role": "user", "content": "Thanks."}
_ANSWER = {"role": "assistant", "content": "Rain."}
_EARLIER = ("an earlier call's arguments", "the text beside a call", "an earlier result", "the answer to a result")


def _call(call_id: str, name: str = "get_weather", arguments: str = '{"city":"Oslo"}') -> Json:
    """Some chat templates take only ids of nine letters and digits."""
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _result(call: Json, content: Any = BRIEF, **fields: Any) -> Json:
    return {"role": "tool", "tool_call_id": call["id"], "content": content, **fields}


def _round(call: Json, content: str = BRIEF, **fields: Any) -> Messages:
    return [{"role": "assistant", "content": None, "tool_calls": [call]}, _result(call, content, **fields)]


_HABITS: dict[str, Messages] = {
    "a call id from another service": _round(_call("toolu_01-Fq2xT9aB3cD4eF5gH6iJ7kL")),
    "a call's `index` and a result's `name`": _round(_call("a1B2c3D41") | {"index": 0}, "[1]", name="get_weather"),
    "arguments that a cap cut": _round(_call("a1B2c3D42", arguments='{"city": "Os'), "42"),
    "empty arguments": _round(_call("a1B2c3D43", arguments=""), "null"),
    "a call of a function that is no longer offered": _round(_call("a1B2c3D44", "gone", "{}")),
    "a user's message straight after a result": [*_round(_call("a1B2c3D45")), _THANKS],
    "`tool_calls: null` in an answer": [_ANSWER | {"tool_calls": None}, _THANKS],
}
_NO_TOOLS: dict[str, Json] = {
    "an empty list of tools": {"tools": []},
    "null for tools and their options": dict.fromkeys(("tools", "tool_choice", "parallel_tool_calls")),
}


@dataclass(frozen=True)
class _Talk:
    offer: Offer
    said: Json  # an assistant's message with one call, and no content
    fields: Json

    @property
    def call(self) -> Json:
        return as_dict(self.said["tool_calls"][0])

    def request(self, *messages: Json, names: Sequence[str] = ("get_weather",)) -> Request:
        return self.offer.brief(list(messages), [tool(name) for name in names], **self.fields)


def _own_turn(offer: Offer) -> Json:
    """The endpoint's own call where it made a sound one: a server may want its own ids, and its reasoning, back."""
    first = offer.first
    made = [call for choice in finished(first) for call in choice.tool_calls]
    if made and not flaw(made[0].arguments) and not offer.probe.tally.breached(first):
        message = as_dict(first.reply.entries[0].get("message"))
        thoughts = {name: value for name, value in message.items() if name.startswith("reasoning") and value}
        return {"role": "assistant", "tool_calls": as_list(message.get("tool_calls"))[:1], **thoughts}
    return {"role": "assistant", "tool_calls": [_call("a1B2c3D4e")]}


@check(
    [
        *(conversation.round_trip, conversation.result_read, conversation.history_read, conversation.agent_habits),
        *(calls.fresh_ids, control.choice),
    ]
)
def tool_results(probe: Probe) -> None:
    """Send a call back with its result, written in each legal way, and go on from there."""
    offer = offer_of(probe)
    talk = _Talk(offer, _own_turn(offer), {})
    said, call = talk.said, talk.call
    null = said | {"content": None}
    short = probe.send(talk.request(_ASKED, null, _result(call)))
    # Some servers accept tools only when tool_choice decides for the model.
    if not (short.ok or probe.send(talk.request(_ASKED)).ok):
        talk = replace(talk, fields={"tool_choice": "none"})
        short = probe.send(talk.request(_ASKED, null, _result(call)))
    probe.judge(conversation.round_trip, short, spelling="a call and its result")

    def send(spelling: str, *messages: Json, **more: Any) -> Exchange:
        exchange = probe.send(talk.request(*messages).with_fields(**more))
        probe.judge(conversation.round_trip, exchange, spelling=spelling)
        return exchange

    if not short.ok:
        return
    long = send("a call in a message without content", _ASKED, said, _result(call, LENGTHY))
    probe.judge(conversation.result_read, short, long, where="a tool's result", words=WORDS)
    system = {"role": "system", "content": "Be brief."}
    send(
        "a system message, empty content and an empty result", system, _ASKED, said | {"content": ""}, _result(call, "")
    )
    if True in probe.traits.content_forms:
        first, second = ({"type": "text", "text": text} for text in (BRIEF, LENGTHY))
        long = send("a result given as parts", _ASKED, null, _result(call, [first, second]))
        probe.judge(conversation.result_read, short, long, where="a result's second part", words=WORDS)
    # The official client dumps a message with all of these.
    dumped = null | {"refusal": None, "audio": None, "function_call": None}
    wide = _result(call, '{"sky": "雨 ☔"}')
    send("a message with its optional fields null", _ASKED, dumped, wide, **talk.offer.stream().fields())
    _several_results(talk)
    _later_turns(talk)
    _go_on(talk)
    _habits(talk)


def _several_results(talk: _Talk) -> None:
    probe, own = talk.offer.probe, talk.call
    both = [own, _call(own["id"][:-1] + ("1" if own["id"].endswith("0") else "0"), "get_time", "{}")]

    def build(texts: dict[str, str]) -> Request:
        # The slower tool's result comes last, whichever was called first.
        results = map(_result, reversed(both), texts.values())
        said = talk.said | {"content": None, "tool_calls": both}
        return talk.request(
            {"role": "user", "content": TWO_FUNCTIONS}, said, *results, names=("get_weather", "get_time")
        )

    short = read_everywhere(probe, conversation.result_read, ("the first result", "the second result"), build)
    if not takes_one_call(short):
        probe.judge(conversation.round_trip, short, spelling="two calls and their results")


def _later_turns(talk: _Talk) -> None:
    probe = talk.offer.probe

    def build(texts: dict[str, str]) -> Request:
        city, beside, result, answer = texts.values()
        call = talk.call | {"function": {"name": "get_weather", "arguments": json.dumps({"city": city})}}
        said = talk.said | {"content": beside, "tool_calls": [call]}
        return talk.request(_ASKED, said, _result(call, result), _ANSWER | {"content": answer}, _THANKS)

    if any(probe.tally.score(rule).broken for rule in (conversation.definitions_counted, conversation.result_read)):
        probe.inconclusive("Definitions or results do not reach the model. Fix that first.", conversation.history_read)
        short = probe.send(build(dict.fromkeys(_EARLIER, BRIEF)))
    else:
        short = read_everywhere(probe, conversation.history_read, _EARLIER, build)
    probe.judge(conversation.round_trip, short, spelling="text beside a call, and a later turn")

    def without_calls(texts: dict[str, str]) -> Request:
        return probe.request([_THANKS, _ANSWER | {"content": texts[place], "tool_calls": []}, _THANKS], cap=2)

    # Several servers put an empty list in their answers. It may be refused, but must not make the answer vanish.
    place = "an answer with `tool_calls: []`"
    read_everywhere(probe, conversation.history_read, [place], without_calls)


def _go_on(talk: _Talk) -> None:
    """The same function once more, since ids are often made from its name, its place or its arguments."""
    offer = talk.offer
    offer.probe.inconclusive("The model made no second call. Try one that is trained for tools.", calls.fresh_ids)
    history: Messages = [_ASKED, talk.said | {"content": None}, _result(talk.call, "Failed. Call it again.")]
    in_parts = Mode(parts=offer.probe.traits.content_forms[-1])
    for mode, messages in ((offer.stream(), history), (in_parts, [*history, _ANSWER, _ASKED])):
        offer.send(offer.request(messages, ["get_weather"], mode, **offer.insisting("get_weather")))


def _habits(talk: _Talk) -> None:
    probe = talk.offer.probe

    def build(names: Sequence[str]) -> Request:
        return talk.request(_ASKED, *(message for name in names for message in _HABITS[name]))

    if not probe.tally.score(conversation.round_trip).broken:
        untooled = probe.send(talk.request(_ASKED, talk.said, _result(talk.call)).without("tools", "tool_choice"))
        probe.judge(conversation.agent_habits, untooled, spelling="a call and its result, without `tools`")
        serve_together(probe, conversation.agent_habits, list(_HABITS), build)
    for spelling, fields in _NO_TOOLS.items():
        probe.judge(conversation.agent_habits, probe.send(probe.request("Hi", cap=2, **fields)), spelling=spelling)
