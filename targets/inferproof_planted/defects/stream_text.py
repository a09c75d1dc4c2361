"""Faults in the text that a stream carries."""

import itertools
import json
import re
from collections import defaultdict

from inferproof_planted import CHAT, LEGACY, MESSAGES, TEXT, Call, Events, Json, choices_of, defect, set_text, text_of


def _streamed_text(choice: Json, call: Call) -> str:
    return text_of(choice) if call.streamed else ""


@defect.choice("streaming.new-text", on=TEXT)
def cumulative_deltas(choice: Json, call: Call) -> None:
    """Each delta holds all the text so far."""
    if piece := _streamed_text(choice, call):
        call.notes[choice["index"]] = call.notes.get(choice["index"], "") + piece
        set_text(choice, call.notes[choice["index"]])


@defect.stream("streaming.new-text", on=LEGACY)
async def last_chunk_repeats_all(events: Events, call: Call) -> Events:
    """The last chunk of a legacy stream holds the whole text again."""
    texts: dict[int, str] = defaultdict(str)
    async for event in events:
        for choice in choices_of(event):
            texts[choice["index"]] += choice["text"]
            if choice["finish_reason"] and isinstance(event, dict):
                yield event | {"choices": [choice | {"finish_reason": None}]}
                choice["text"] = texts[choice["index"]]
        yield event


@defect.choice("streaming.whole-characters", on=TEXT)
def split_characters_replaced(choice: Json, call: Call) -> None:
    """Each token is decoded by itself, so a character of several bytes becomes U+FFFD."""
    if piece := _streamed_text(choice, call):
        set_text(choice, re.sub("[^\x00-\u07ff]", "\ufffd\ufffd", piece))


@defect.stream("streaming.whole-characters", on=CHAT)
async def surrogate_pairs_split(events: Events, call: Call) -> Events:
    """An emoji is cut between two chunks, as a JavaScript string can be."""
    async for event in events:
        choices = choices_of(event)
        if not (isinstance(event, dict) and choices and text_of(choices[0])[-1:] > "\uffff"):
            yield event
            continue
        text = text_of(choices[0])
        high, low = divmod(ord(text[-1]) - 0x10000, 0x400)
        halves = {text[:-1] + chr(0xD800 + high): None, chr(0xDC00 + low): choices[0]["finish_reason"]}
        for half, finish in halves.items():
            choice = choices[0] | {"delta": {"content": half}, "finish_reason": finish}
            yield f"data: {json.dumps(event | {'choices': [choice]})}\n\n".encode()


@defect.choice("streaming.same-text", on=TEXT)
def trailing_bracket_lost(choice: Json, call: Call) -> None:
    """A `<` is held back as the possible start of a tag, and lost if the stream ends there."""
    if call.streamed:
        text = call.notes.pop(choice["index"], "") + text_of(choice)
        if text.endswith("<"):
            text, call.notes[choice["index"]] = text[:-1], "<"
        set_text(choice, text)


@defect.choice("streaming.same-text", on=TEXT)
def blank_deltas_dropped(choice: Json, call: Call) -> None:
    """A delta that is only white space is dropped."""
    if _streamed_text(choice, call).isspace():
        set_text(choice, "")


@defect.choice("streaming.same-text", on=LEGACY)
def first_legacy_token_doubled(choice: Json, call: Call) -> None:
    """A legacy stream sends its first token twice."""
    if (piece := _streamed_text(choice, call)) and call.notes.setdefault(choice["index"], choice) is choice:
        set_text(choice, piece * 2)


@defect.choice("streaming.same-text", on=TEXT)
def wide_characters_dropped(choice: Json, call: Call) -> None:
    """A stream leaves out characters that span tokens."""
    if piece := _streamed_text(choice, call):
        set_text(choice, re.sub("[^\x00-\u07ff]", "", piece))


@defect.choice("streaming.same-text", on=TEXT)
def line_separator_splits_event(choice: Json, call: Call) -> None:
    """A relay takes U+2028 for a line end, and drops the event that it cannot parse."""
    if "\u2028" in _streamed_text(choice, call):
        set_text(choice, "")


@defect.choice("streaming.same-text", on=TEXT)
def split_events_dropped(choice: Json, call: Call) -> None:
    """Now and then an event is lost, as when it is split across two reads."""
    if _streamed_text(choice, call) and next(call.state.setdefault("events", itertools.count(1))) % 53 == 0:
        set_text(choice, "")


@defect.choice("streaming.same-finish", on=(CHAT, MESSAGES))
def streamed_end_called_tool_calls(choice: Json, call: Call) -> None:
    """A stream that ends by itself finishes with `tool_calls`, though it calls nothing."""
    if call.streamed and choice["finish_reason"] == "stop":
        choice["finish_reason"] = "tool_calls"
