"""Legal ways to arrange a completion's fields and chunks."""

import json
import random
import string

from inferproof_planted import (
    CHAT,
    LEGACY,
    Call,
    Event,
    Events,
    Json,
    Pieces,
    choices_of,
    dialect,
    message_of,
    set_text,
    text_of,
)

_BLANK = {"id": "", "object": "", "created": 0, "model": ""}
_VERDICT = {"hate": {"filtered": False, "severity": "safe"}}
_EVENTS_IN_A_BLOCK = 40


def _only_choice(event: Event) -> Json:
    choices = choices_of(event)
    return choices[0] if len(choices) == 1 else {}


def _is_plain_text(choice: Json) -> bool:
    return bool(text_of(choice)) and not choice.get("logprobs") and message_of(choice).keys() <= {"content"}


@dialect.stream(on=CHAT)
async def role_with_first_output(events: Events, call: Call) -> Events:
    """The role has no chunk of its own."""
    async for event in events:
        choice = _only_choice(event)
        delta = message_of(choice)
        if delta.get("role") and not choice["finish_reason"] and not any(delta[key] for key in delta.keys() - {"role"}):
            call.notes[choice["index"]] = delta["role"]
            continue
        if choice and choice["index"] in call.notes:
            delta["role"] = call.notes.pop(choice["index"])
        yield event


@dialect.stream()
async def several_tokens_a_chunk(events: Events, call: Call) -> Events:
    """Text is gathered until there are eight characters or so."""
    held: Json | None = None
    async for event in events:
        choice, earlier = _only_choice(event), _only_choice(held or {})
        if held and _is_plain_text(choice) and choice["index"] == earlier["index"]:
            set_text(choice, text_of(earlier) + text_of(choice))
        elif held:
            yield held
        short = _is_plain_text(choice) and len(text_of(choice)) < 8 and not choice["finish_reason"]
        held = event if short and isinstance(event, dict) else None
        if not held:
            yield event
    if held:
        yield held


@dialect.stream()
async def chunks_without_text(events: Events, call: Call) -> Events:
    """The finish has a chunk of its own, and an empty one comes before it."""
    async for event in events:
        choice = _only_choice(event)
        if not (isinstance(event, dict) and choice.get("finish_reason")):
            yield event
            continue
        yield event | {"choices": [choice | {"finish_reason": None}]}
        for finish in (None, choice["finish_reason"]):
            nothing: Json = {"delta": {}} if "delta" in choice else {"text": ""}
            yield event | {"choices": [{"index": choice["index"], **nothing, "finish_reason": finish}]}


@dialect.stream()
async def later_choices_first(events: Events, call: Call) -> Events:
    """Of several choices, the first is streamed last."""
    held: list[Event] = []
    async for event in events:
        choice = _only_choice(event)
        if call.body.get("n") in (2, 3) and choice.get("index") == 0:
            held.append(event)
            continue
        while held and not choice:
            yield held.pop(0)
        yield event
    for event in held:
        yield event


@dialect.choice(on=CHAT)
def nulls_spelt_out(choice: Json, call: Call) -> None:
    """Each message and delta has every optional field, as null."""
    for name in ("role", "content", "refusal", "tool_calls", "function_call", "reasoning_content"):
        message_of(choice).setdefault(name, None)


@dialect.choice()
def nulls_left_out(choice: Json, call: Call) -> None:
    """`logprobs` and `refusal` are left out where they are null."""
    for part, name in ((choice, "logprobs"), (message_of(choice), "refusal")):
        if part.get(name) is None:
            part.pop(name, None)


@dialect.json()
def extra_fields(body: Json, call: Call) -> None:
    """Bodies and choices have fields of the vendor's own, and chunks have `obfuscation` padding."""
    body |= {"service_tier": "default", "system_fingerprint": None, "provider": {"region": "north"}}
    for choice in body["choices"]:
        choice["matched_stop"] = None
    if call.streamed:
        chance = call.state.setdefault("chance", random.Random(0))
        body["obfuscation"] = "".join(chance.choices(string.ascii_letters, k=chance.randrange(16)))


@dialect.json()
def dated_model_name(body: Json, call: Call) -> None:
    """Replies name the model's version, not the alias that was asked for."""
    body["model"] += "-2026-01-15"


@dialect.choice("own-finish-reason")
def own_finish_reasons(choice: Json, call: Call) -> None:
    """`stop` is called `stop_sequence` or `eos_token`."""
    if choice["finish_reason"] == "stop":
        choice["finish_reason"] = "stop_sequence" if call.stops else "eos_token"


@dialect.stream("blank-chunks", on=CHAT)
async def filter_annotations(events: Events, call: Call) -> Events:
    """A filter's notes come as blank chunks: one first, and one without a delta after each finish."""
    yield _BLANK | {"choices": [], "prompt_filter_results": [{"prompt_index": 0, "content_filter_results": _VERDICT}]}
    async for event in events:
        yield event
        if (choice := _only_choice(event)).get("finish_reason"):
            note = {"index": choice["index"], "finish_reason": None, "content_filter_results": _VERDICT}
            yield _BLANK | {"choices": [note]}


@dialect.stream(on=CHAT)
async def moderation_chunk(events: Events, call: Call) -> Events:
    """A chunk without choices reports on moderation, before the first that has any."""
    async for event in events:
        if isinstance(event, dict) and event.get("id") and not call.notes:
            call.notes["sent"] = True
            yield event | {"choices": [], "moderation": {"input": {"type": "moderation_results", "results": []}}}
        yield event


@dialect.wire(on=(CHAT, LEGACY))
async def escaped_json(pieces: Pieces, call: Call) -> Pieces:
    """Chunks have spaces after separators, and escapes for all beyond ASCII."""
    async for piece in pieces:
        yield f"data: {json.dumps(json.loads(piece[6:]))}\n\n".encode() if piece.startswith(b"data: {") else piece


@dialect.stream("buffered-stream")
async def released_in_blocks(events: Events, call: Call) -> Events:
    """A filter holds the stream back, and releases it in blocks."""
    held: list[Event] = []
    async for event in events:
        held.append(event)
        if len(held) == _EVENTS_IN_A_BLOCK:
            while held:
                yield held.pop(0)
    for event in held:
        yield event
