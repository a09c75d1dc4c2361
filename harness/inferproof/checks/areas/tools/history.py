"""Sending calls and their results back, in each legal form and as agents really do."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Json, Reasoning, Text, ToolCall, Turn, assistant, system, tool_result, user
from inferproof.checks.areas.tools.offer import PROMPTS, TWO_FUNCTIONS, Offer, offer_of, tool
from inferproof.checks.check import Unsupported, check
from inferproof.checks.modes import Mode
from inferproof.checks.packing import BRIEF, LENGTHY, WORDS, read_everywhere, serve_together
from inferproof.checks.probe import Probe
from inferproof.rules.json_text import json_problem
from inferproof.rules.tools import calls, control, conversation
from inferproof.rules.tools.reading import finished, takes_one_call

ASKED, THANKS, ANSWER = user(PROMPTS["get_weather"]), user("Thanks."), assistant("Rain.")
_EARLIER = ("an earlier call's arguments", "the text beside a call", "an earlier result", "the answer to a result")


def _call(call_id: str, name: str = "get_weather", arguments: str = '{"city":"Oslo"}') -> ToolCall:
    """Some chat templates take only ids of nine letters and digits."""
    return ToolCall(call_id, name, arguments)


def _round(call: ToolCall, content: str = BRIEF) -> list[Turn]:
    return [assistant(call), tool_result(call.id, content)]


_HABITS = {
    "a call id from another service": _round(_call("toolu_01-Fq2xT9aB3cD4eF5gH6iJ7kL")),
    "arguments that a cap cut": _round(_call("a1B2c3D42", arguments='{"city": "Os'), "42"),
    "empty arguments": _round(_call("a1B2c3D43", arguments=""), "null"),
    "a call of a function that is no longer offered": _round(_call("a1B2c3D44", "gone", "{}")),
    "a user's message straight after a result": [*_round(_call("a1B2c3D45")), THANKS],
}


@dataclass(frozen=True)
class ToolLoop:
    """A conversation in which the model has made one call."""

    offer: Offer
    thoughts: tuple[Reasoning, ...]
    call: ToolCall
    options: Json

    def said(self, *more: str | ToolCall) -> Turn:
        return assistant(*self.thoughts, *more or [self.call])

    def result(self, content: str | tuple[Text, ...] = BRIEF) -> Turn:
        return tool_result(self.call.id, content)

    def request(self, *turns: Turn, names: Sequence[str] = ("get_weather",)) -> Request:
        return self.offer.brief(turns or [ASKED, self.said(), self.result()], list(map(tool, names)), **self.options)


def first_tool_loop(probe: Probe) -> tuple[ToolLoop, Exchange]:
    """With the endpoint's own call where it made a sound one: a server may want its ids, and its reasoning, back."""
    offer = offer_of(probe)
    loop = ToolLoop(offer, (), _call("a1B2c3D4e"), {})
    for choice in finished(offer.first):
        misshapen = any(not one.startswith("usage.") for one in probe.tally.breached(offer.first))
        if choice.tool_calls and not json_problem(choice.tool_calls[0].arguments) and not misshapen:
            loop = replace(loop, thoughts=tuple(choice.as_turn().all(Reasoning)), call=choice.tool_calls[0])
    first = probe.send(loop.request())
    # Some servers accept tools only when tool_choice decides for the model.
    if not (first.ok or probe.send(loop.request(ASKED)).ok):
        loop = replace(loop, options={"tool_choice": "none"})
        first = probe.send(loop.request())
    return loop, first


@check(
    [
        *(conversation.round_trip, conversation.result_read, conversation.history_read, conversation.agent_habits),
        *(calls.fresh_ids, control.choice),
    ],
    each_route=True,
)
def tool_results(probe: Probe) -> None:
    """Send a call back with its result, in each legal form, and go on from there."""
    loop, short = probe.shared(first_tool_loop)
    probe.judge(conversation.round_trip, short, spelling="a call and its result")
    if not short.ok:
        return

    def send(spelling: str, *turns: Turn, **options: object) -> Exchange:
        exchange = probe.send(loop.request(*turns).changed(**options))
        probe.judge(conversation.round_trip, exchange, spelling=spelling)
        return exchange

    long = send("a long result", ASKED, loop.said(), loop.result(LENGTHY))
    probe.judge(conversation.result_read, short, long, where="a tool's result", words=WORDS)
    empty = [system("Be brief."), ASKED, loop.said("", loop.call), loop.result("")]
    send("a system message, empty text and an empty result", *empty)
    if True in probe.capabilities.content_forms:
        long = send("a result given as parts", ASKED, loop.said(), loop.result((Text(BRIEF), Text(LENGTHY))))
        probe.judge(conversation.result_read, short, long, where="a result's second part", words=WORDS)
    _several_results(loop)
    _later_turns(loop)
    _go_on(loop)
    if not probe.broken(conversation.round_trip):
        serve_together(
            probe,
            conversation.agent_habits,
            list(_HABITS),
            lambda names: loop.request(ASKED, *(turn for name in names for turn in _HABITS[name])),
        )
    no_tools = probe.send(probe.build("Hi", cap=2).with_fields(tools=[]))
    probe.judge(conversation.agent_habits, no_tools, spelling="an empty list of tools")


def _several_results(loop: ToolLoop) -> None:
    probe, own = loop.offer.probe, loop.call
    both = [own, _call(own.id[:-1] + ("1" if own.id.endswith("0") else "0"), "get_time", "{}")]

    def build(texts: dict[str, str]) -> Request:
        # The slower tool's result comes last, whichever was called first.
        results = (tool_result(call.id, text) for call, text in zip(reversed(both), texts.values(), strict=True))
        return loop.request(user(TWO_FUNCTIONS), loop.said(*both), *results, names=("get_weather", "get_time"))

    short = read_everywhere(probe, conversation.result_read, ("the first result", "the second result"), build)
    if not takes_one_call(short):
        probe.judge(conversation.round_trip, short, spelling="two calls and their results")


def _later_turns(loop: ToolLoop) -> None:
    probe = loop.offer.probe

    def build(texts: dict[str, str]) -> Request:
        city, beside, result, answer = texts.values()
        call = replace(loop.call, name="get_weather", arguments=json.dumps({"city": city}))
        return loop.request(ASKED, loop.said(beside, call), loop.result(result), assistant(answer), THANKS)

    if probe.broken(conversation.definitions_counted) or probe.broken(conversation.result_read):
        probe.inconclusive("Definitions or results do not reach the model. Fix that first.", conversation.history_read)
        short = probe.send(build(dict.fromkeys(_EARLIER, BRIEF)))
    else:
        short = read_everywhere(probe, conversation.history_read, _EARLIER, build)
    probe.judge(conversation.round_trip, short, spelling="text beside a call, and a later turn")


def _go_on(loop: ToolLoop) -> None:
    """The same function once more, since ids are often made from its name, its place or its arguments."""
    offer = loop.offer
    offer.probe.inconclusive("The model made no second call. Try one that is trained for tools.", calls.fresh_ids)
    history = [ASKED, loop.said(), loop.result("Failed ☔. Call it again.")]
    in_parts = Mode(parts=offer.probe.capabilities.content_forms[-1])
    for mode, turns in ((offer.probe.fullest_mode, history), (in_parts, [*history, ANSWER, ASKED])):
        offer.send(offer.request(turns, ["get_weather"], mode, **offer.forcing("get_weather")))


@check([conversation.reasoning_read], each_route=True)
def reasoning_in_a_tool_loop(probe: Probe) -> None:
    """Send the model's reasoning back with its call, then longer reasoning."""
    loop, short = probe.shared(first_tool_loop)
    if not any(thought.text for thought in loop.thoughts):
        raise Unsupported("The model shows no reasoning before a call.")
    thought = loop.thoughts[0]
    longer = f"{thought.text} {LENGTHY}"
    fields = {name: longer for name, value in thought.fields.items() if value == thought.text}
    # A signature may hold the reasoning itself, and then the text beside it is rightly ignored.
    lengthened = replace(loop, thoughts=(replace(thought, text=longer, signature="", fields=fields),))
    long = probe.send(lengthened.request())
    probe.judge(conversation.reasoning_read, short, long, where="the reasoning before a call", words=WORDS)
    if long.refused:
        raise Unsupported(f"The endpoint takes back only the reasoning that it wrote ({long.summary()}).")
