"""Faults in stop matching and in finish reasons."""

import re
from collections.abc import Callable

from inferproof_planted import (
    CHAT,
    LEGACY,
    RESPONSES,
    TEXT,
    Call,
    Json,
    Reply,
    choices_of,
    defect,
    having,
    message_of,
    set_text,
    text_of,
)
from inferproof_planted.rewriting import rewrite_choices

Cutter = Callable[[str, list[str]], str | None]  # the text to send, or None where it sees no match


def _first_match(text: str, stops: list[str]) -> tuple[int, str] | None:
    matches = [(start + len(stop), start, stop) for stop in stops if (start := text.find(stop)) >= 0]
    return min(matches)[1:] if matches else None


def _correct(text: str, stops: list[str]) -> str | None:
    match = _first_match(text, stops)
    return text[: match[0]] if match else None


async def _matched_by(cutter: Cutter, call: Call, when: bool = True) -> Reply:
    """Take the matching away from the endpoint, and do it this way."""
    if not (call.stops and when):
        return await call.forward()

    def cut(text: str, finish: str) -> tuple[str, str]:
        kept = cutter(text, call.stops)
        return (text, finish) if kept is None else (kept, "stop")

    return await rewrite_choices(await call.forward(stop=None), cut)


@defect.request("stop.excluded", on=having("stop"))
def stop_ignored(call: Call) -> None:
    """`stop` is accepted and ignored."""
    call.body.pop("stop", None)


@defect.request("stop.excluded", on=LEGACY)
def stop_ignored_in_legacy_streams(call: Call) -> None:
    """`stop` is ignored in streams on the legacy route."""
    if call.streamed:
        call.body.pop("stop", None)


@defect.request("stop.excluded", on=having("stop"))
def only_first_stop(call: Call) -> None:
    """Only the first entry of the list is used."""
    if call.stops:
        call.body["stop"] = call.stops[:1]


@defect.request("stop.excluded", on=having("stop"))
def fourth_stop_dropped(call: Call) -> None:
    """The list is cut to three entries."""
    if call.stops:
        call.body["stop"] = call.stops[:3]


@defect.request("stop.excluded", on=(CHAT, LEGACY))
def string_stop_ignored(call: Call) -> None:
    """A stop given as a bare string is ignored."""
    if isinstance(call.body.get("stop"), str):
        del call.body["stop"]


@defect.around("stop.excluded", on=having("stop"))
async def stop_text_kept(call: Call) -> Reply:
    """The stop sequence stays at the end of the output."""

    def cutter(text: str, stops: list[str]) -> str | None:
        match = _first_match(text, stops)
        return text[: match[0]] + match[1] if match else None

    return await _matched_by(cutter, call)


@defect.around("stop.excluded", on=having("stop"))
async def multi_token_stop_missed(call: Call) -> Reply:
    """A stop that spans words never fires in a stream."""
    within_a_word = [stop for stop in call.stops if " " not in stop.strip()]
    return await _matched_by(lambda text, _: _correct(text, within_a_word), call, call.streamed)


@defect.around("stop.excluded", on=having("stop"))
async def line_break_stop_missed(call: Call) -> Reply:
    """A stop with a line break never fires."""
    return await _matched_by(lambda text, stops: _correct(text, [stop for stop in stops if "\n" not in stop]), call)


@defect.around("stop.excluded", on=having("stop"))
async def wide_stop_missed(call: Call) -> Reply:
    """A stop outside ASCII never fires."""
    return await _matched_by(lambda text, stops: _correct(text, [stop for stop in stops if stop.isascii()]), call)


@defect.around("stop.excluded", on=having("stop"))
async def stops_tried_in_list_order(call: Call) -> Reply:
    """The first entry that matches anywhere wins, not the earliest match."""
    return await _matched_by(
        lambda text, stops: next((text[: text.find(stop)] for stop in stops if stop in text), None), call
    )


@defect.around("stop.excluded", on=having("stop"))
async def stop_missed_after_false_start(call: Call) -> Reply:
    """After a partial match the matcher starts afresh, and skips a match that began inside it."""

    def naive(text: str, stop: str) -> int | None:
        matched = 0
        for position, character in enumerate(text, 1):
            matched = matched + 1 if character == stop[matched] else int(character == stop[0])
            if matched == len(stop):
                return position - matched
        return None

    def cutter(text: str, stops: list[str]) -> str | None:
        starts = [start for stop in stops if (start := naive(text, stop)) is not None]
        return text[: min(starts)] if starts else None

    return await _matched_by(cutter, call)


@defect.around("stop.cut-at-match", on=having("stop"))
async def stop_prefix_leaks(call: Call) -> Reply:
    """A stream sends the first word of a stop before it sees the match."""

    def cutter(text: str, stops: list[str]) -> str | None:
        match = _first_match(text, stops)
        return text[: match[0]] + match[1].rpartition(" ")[0] if match else None

    return await _matched_by(cutter, call, call.streamed)


@defect.around("stop.cut-at-match", on=having("stop"))
async def whole_token_dropped_at_stop(call: Call) -> Reply:
    """A stop inside a word takes the start of that word with it."""

    def cutter(text: str, stops: list[str]) -> str | None:
        match = _first_match(text, stops)
        return re.sub(r"\w+\Z", "", text[: match[0]]) if match and match[1][0].isalpha() else _correct(text, stops)

    return await _matched_by(cutter, call)


@defect.around("stop.cut-at-match", on=having("stop"))
async def stop_removed_but_not_obeyed(call: Call) -> Reply:
    """The stop sequence is deleted from the text, which goes on."""
    return await _matched_by(lambda text, stops: re.sub("|".join(map(re.escape, stops)), "", text), call)


@defect.around("stop.near-miss", on=having("stop"))
async def held_text_lost_at_cap(call: Call) -> Reply:
    """Text held back as a possible stop is lost when the cap ends a stream."""

    def lose(text: str, finish: str) -> tuple[str, str]:
        held = [size for stop in call.stops for size in range(1, len(stop)) if text.endswith(stop[:size])]
        return text[: -max(held)] if held and finish == "length" else text, finish

    reply = await call.forward()
    return await rewrite_choices(reply, lose) if call.streamed and call.stops else reply


@defect.around("stop.near-miss", on=having("stop"))
async def stop_ignores_case(call: Call) -> Reply:
    """Stops match in any letter case."""

    def cutter(text: str, stops: list[str]) -> str | None:
        match = _first_match(text.lower(), [stop.lower() for stop in stops])
        return text[: match[0]] if match else None

    return await _matched_by(cutter, call)


@defect.request("stop.near-miss", on=having("stop"))
def stops_are_stripped(call: Call) -> None:
    """White space is trimmed from each stop."""
    if call.stops:
        call.body["stop"] = [stop.strip() or stop for stop in call.stops]


@defect.around("stop.near-miss", on=LEGACY)
async def stop_matches_prompt(call: Call) -> Reply:
    """A stop that stands in the prompt ends the reply at once."""
    in_prompt = any(stop in str(call.body.get("prompt")) and len(stop) > 8 for stop in call.stops)
    return await _matched_by(lambda text, stops: "", call, in_prompt)


@defect.around("stop.modes-agree", on=having("stop"))
async def overlap_differs_by_mode(call: Call) -> Reply:
    """Of overlapping stops, a stream takes the first to end and a whole reply the first to start."""

    def cutter(text: str, stops: list[str]) -> str | None:
        starts = [text.find(stop) for stop in stops if stop in text]
        return text[: min(starts)] if starts else None

    return await _matched_by(_correct if call.streamed else cutter, call)


@defect.whole("stop.outside-reasoning", on=having("stop", "messages"))
def stop_fires_in_reasoning(body: Json, call: Call) -> None:
    """A stop that occurs in the reasoning ends the reply before its answer."""
    thought = "Pondering what to say first."
    for choice in body["choices"]:
        cut = _correct(thought, call.stops)
        message_of(choice)["reasoning_content"] = thought if cut is None else cut
        if cut is not None and text_of(choice):
            set_text(choice, "")
            choice["finish_reason"] = "stop"


@defect.request("stop.forms", on=(CHAT, LEGACY))
def string_stop_refused(call: Call) -> Reply | None:
    """`stop` must be a list."""
    bare = isinstance(call.body.get("stop"), str)
    return Reply.refusal(400, "stop must be an array.", param="stop") if bare else None


@defect.request("stop.forms", on=LEGACY)
def legacy_stop_list_refused(call: Call) -> Reply | None:
    """On the legacy route, `stop` must be a string."""
    return Reply.refusal(400, "stop must be a string.") if isinstance(call.body.get("stop"), list) else None


@defect.choice("stop.finish-on-match")
def stop_match_called_length(choice: Json, call: Call) -> None:
    """A stream ended by a stop sequence finishes with "length"."""
    if call.streamed and "stream_options" not in call.body and call.stops and choice.get("finish_reason") == "stop":
        choice["finish_reason"] = "length"


@defect.choice("stop.finish-on-match", on=having("stop"))
def whole_stop_match_called_length(choice: Json, call: Call) -> None:
    """An unstreamed reply ended by a stop sequence finishes with "length"."""
    if not call.streamed and call.stops and choice.get("finish_reason") == "stop":
        choice["finish_reason"] = "length"


@defect.choice("stop.finish-at-cap", on=TEXT)
def cap_called_stop(choice: Json, call: Call) -> None:
    """A stream cut off by the cap finishes with "stop"."""
    if call.streamed and choice.get("finish_reason") == "length":
        choice["finish_reason"] = "stop"


@defect.choice("stop.finish-at-cap")
def second_choice_cap_called_stop(choice: Json, call: Call) -> None:
    """Only the first choice is ever labelled "length"."""
    if choice.get("index") and choice.get("finish_reason") == "length":
        choice["finish_reason"] = "stop"


@defect.choice("stop.length-is-true", on=TEXT)
def always_length(choice: Json, call: Call) -> None:
    """Every request that names a cap finishes with "length"."""
    if call.cap and choice.get("finish_reason") == "stop":
        choice["finish_reason"] = "length"


@defect.around("stop.cut-at-match", on=having("stop"))
async def token_with_stop_dropped_whole(call: Call) -> Reply:
    """A stream loses the text that shares a token with the start of the stop."""
    if not (call.streamed and call.stops) or call.body.get("n") not in (None, 1):
        return await call.forward()
    unstopped, starts, text = await call.forward(stop=None), [0], ""
    if unstopped.events is not None:
        async for event in unstopped.events:
            text += "".join(map(text_of, choices_of(event)))
            starts.append(len(text))

    def cut(sent: str, finish: str) -> tuple[str, str]:
        return sent[: max(start for start in starts if start <= len(sent))], finish

    return await rewrite_choices(await call.forward(), cut)


@defect.request("stop.no-default-cap", on=(CHAT, RESPONSES))
def chat_has_a_default_cap(call: Call) -> None:
    """Without a cap, chat writes 100 tokens."""
    if call.body and call.cap is None:
        call.body["max_tokens"] = 100


@defect.request("stop.no-default-cap", on=(CHAT, RESPONSES))
def chat_has_a_larger_default_cap(call: Call) -> None:
    """Without a cap, chat writes 512 tokens."""
    if call.body and call.cap is None:
        call.body["max_tokens"] = 512


@defect.request("stop.near-miss", on=having("stop", "messages"))
def empty_stop_list_ends_at_once(call: Call) -> None:
    """`stop: []` ends the answer after its first token."""
    if call.body.get("stop") == []:
        call.body |= {"max_tokens": 1, "max_completion_tokens": 1}


@defect.choice("stop.near-miss", on=having("stop"))
def cap_called_stop_beside_stops(choice: Json, call: Call) -> None:
    """A request with a stop always finishes with `stop`."""
    if call.stops and choice["finish_reason"] == "length":
        choice["finish_reason"] = "stop"


@defect.choice("stop.near-miss", on=having("stop"))
def held_line_breaks_lost(choice: Json, call: Call) -> None:
    """Where a stop begins with a line break, the line breaks that do not lead to it are lost."""
    if any(stop.startswith("\n") for stop in call.stops):
        set_text(choice, text_of(choice).replace("\n", ""))
