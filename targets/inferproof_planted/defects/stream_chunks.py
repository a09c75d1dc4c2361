"""Faults in the fields and order of a stream's chunks."""

import itertools
import uuid

from inferproof_planted import CHAT, LEGACY, Call, Events, Json, choices_of, defect, message_of, text_of


@defect.chunk("streaming.chunk-shape", on=CHAT)
def chunks_called_completions(chunk: Json, call: Call) -> None:
    """Chunks have the `object` of an unstreamed reply."""
    chunk["object"] = "chat.completion"


@defect.chunk("streaming.chunk-shape", on=CHAT)
def last_chunk_without_delta(chunk: Json, call: Call) -> None:
    """The chunk that finishes a choice has no `delta`."""
    for choice in chunk["choices"]:
        if choice.get("finish_reason"):
            del choice["delta"]


@defect.chunk("streaming.chunk-shape")
def usage_chunk_without_choices(chunk: Json, call: Call) -> None:
    """The usage chunk has `choices: null`."""
    chunk["choices"] = chunk["choices"] or None


@defect.chunk("streaming.chunk-shape", on=LEGACY)
def legacy_chunks_without_index(chunk: Json, call: Call) -> None:
    """Choices in a legacy stream have no `index`."""
    for choice in chunk["choices"]:
        del choice["index"]


@defect.chunk("streaming.one-id")
def id_for_each_chunk(chunk: Json, call: Call) -> None:
    """Each chunk has a new id."""
    chunk["id"] = f"chatcmpl-{uuid.uuid4().hex}"


@defect.chunk("streaming.one-id")
def usage_chunk_with_own_id(chunk: Json, call: Call) -> None:
    """The usage chunk has another id than the rest."""
    if not chunk["choices"]:
        chunk["id"] += "-usage"


@defect.chunk("streaming.one-created")
def created_advances(chunk: Json, call: Call) -> None:
    """`created` moves on during a long stream."""
    chunk["created"] += next(call.notes.setdefault("chunks", itertools.count())) // 20


@defect.choice("streaming.finish")
def stream_never_finishes(choice: Json, call: Call) -> None:
    """No chunk has a finish_reason."""
    if call.streamed:
        choice["finish_reason"] = None


@defect.choice("streaming.finish")
def second_choice_never_finishes(choice: Json, call: Call) -> None:
    """Only the first choice of a stream gets a finish_reason."""
    if call.streamed and choice["index"]:
        choice["finish_reason"] = None


@defect.chunks("streaming.finish")
def finish_comes_early(chunks: list[Json], call: Call) -> None:
    """The finish is sent before the last of the text."""
    own = [choice for choice in choices_of(*chunks) if choice["index"] == 0]
    spoken = [choice for choice in own if text_of(choice)]
    if len(spoken) > 1:
        spoken[-2]["finish_reason"], own[-1]["finish_reason"] = own[-1]["finish_reason"], None


@defect.stream("streaming.finish", on=CHAT)
async def finish_twice(events: Events, call: Call) -> Events:
    """A relay adds a `stop` of its own after the engine's finish."""
    async for event in events:
        yield event
        if isinstance(event, dict) and any(choice["finish_reason"] for choice in choices_of(event)):
            yield event | {"choices": [event["choices"][0] | {"delta": {}, "finish_reason": "stop"}]}


@defect.stream("streaming.finish")
async def long_stream_closed_cleanly(events: Events, call: Call) -> Events:
    """A stream is closed after 40 events, as if it were whole."""
    count = itertools.count(1)
    async for event in events:
        yield event
        if next(count) == 40:
            return


@defect.choice("streaming.finish-key")
def finish_key_missing(choice: Json, call: Call) -> None:
    """Chunks before the last leave out `finish_reason`."""
    if choice["finish_reason"] is None:
        del choice["finish_reason"]


@defect.choice("streaming.role", on=CHAT)
def role_in_every_chunk(choice: Json, call: Call) -> None:
    """Every delta names the role."""
    message_of(choice)["role"] = "assistant"


@defect.choice("streaming.role", on=CHAT)
def role_only_in_first_choice(choice: Json, call: Call) -> None:
    """In a stream, choices after the first never get a role."""
    if call.streamed and choice["index"]:
        message_of(choice).pop("role", None)


@defect.choice("streaming.official-client", on=CHAT)
def delta_with_unindexed_list(choice: Json, call: Call) -> None:
    """Every delta has a list of objects without `index`, which the official stream helper cannot merge."""
    if call.streamed:
        message_of(choice)["sources"] = [{"title": "Tides"}]


@defect.chunk("streaming.one-model")
def usage_chunk_names_the_backend(chunk: Json, call: Call) -> None:
    """The chunk with the usage has the backend's name for the model."""
    if chunk.get("usage"):
        chunk["model"] = "backend-7"
