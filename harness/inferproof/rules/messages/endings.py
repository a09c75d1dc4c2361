"""`stop_reason` and `stop_sequence`."""

from inferproof.api.exchange import Exchange
from inferproof.api.routes import MESSAGES
from inferproof.rules.messages.events import BROKEN_STREAM
from inferproof.rules.messages.reading import ending_of, in_sdk
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown, universal_rule
from inferproof.vocabulary import Stage

_SOURCE = in_sdk("types/message.py#L91")


@universal_rule(
    "messages.stop-reason",
    MUST,
    "A finished message has a `stop_reason`, and it is not one of chat's finish reasons.",
    why="An agent's loop branches on it: it never runs the tool, or takes a cut answer for a whole one.",
    source=_SOURCE,
    stage=Stage.POSTPROCESS,
    explained_by=BROKEN_STREAM,
    on=(MESSAGES,),
)
def stop_reason(exchange: Exchange) -> Judgement:
    if (ending := ending_of(exchange)) is None:
        return None
    reason = ending.get("stop_reason")
    if not (isinstance(reason, str) and reason):
        return Broken("a stop_reason", shown(reason))
    if reason in MESSAGES.finish_words:
        return Broken(repr(MESSAGES.finish_words[reason]), repr(reason), kind="a finish reason of chat's")
    return HELD


@universal_rule(
    "messages.stop-sequence",
    SHOULD,
    "`stop_sequence` holds one of the request's sequences if `stop_reason` is `stop_sequence`, and is null if not.",
    why="A client with several stop sequences cannot tell which one ended the reply.",
    source=_SOURCE,
    stage=Stage.POSTPROCESS,
    explained_by=(*BROKEN_STREAM, "messages.stop-reason"),
    on=(MESSAGES,),
)
def stop_sequence(exchange: Exchange) -> Judgement:
    if (ending := ending_of(exchange)) is None:
        return None
    reason, named, asked = ending.get("stop_reason"), ending.get("stop_sequence"), exchange.request.stops
    if reason == "stop_sequence":
        return expect(named in asked, f"a stop_sequence from {shown(asked)}", shown(named))
    if named and reason != "tool_use":  # a call may itself end at a stop sequence
        return Broken(f"the stop_reason 'stop_sequence' beside the stop_sequence {shown(named)}", shown(reason))
    return HELD if asked else None


@rule(
    "messages.stop-named",
    SHOULD,
    "A reply that a stop sequence ended has the `stop_reason` `stop_sequence`, and names that sequence.",
    why="The client takes a reply that was cut at its marker for one that the model finished.",
    source=in_sdk("types/message_create_params.py#L180"),
    stage=Stage.POSTPROCESS,
    explained_by=(*BROKEN_STREAM, "messages.stop-reason", "messages.stop-sequence"),
    repeat=Repeat.CONFIRMS,
    on=(MESSAGES,),
)
def stop_named(free: Exchange, stopped: Exchange) -> Judgement:
    text, ending = free.reply.text, ending_of(stopped)
    matches = [stop for stop in stopped.request.stops if stop in text]
    if ending is None or len(matches) != 1 or stopped.reply.finish_reason != "stop":
        return None
    if stopped.reply.text.strip() != text.partition(matches[0])[0].strip():
        return None
    got = ending.get("stop_reason"), ending.get("stop_sequence")
    expected = "stop_sequence", matches[0]
    return expect(got == expected, f"stop_reason and stop_sequence {shown(expected)}", shown(got))
