"""The fields of a message, its content blocks and its events. Unknown fields and types are allowed: the API grows."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import Field

from inferproof.api.exchange import Exchange
from inferproof.api.routes import MESSAGES
from inferproof.api.values import as_dict, as_list
from inferproof.rules.fields import Index, Name, Object, Objects, Shape, called, fields, misfit, one_of, optional
from inferproof.rules.messages.reading import events_of, in_sdk, message_of, type_of
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, shown, universal_rule
from inferproof.vocabulary import Stage

_CACHE = dict.fromkeys(("cache_creation_input_tokens", "cache_read_input_tokens"), optional(Index))
_HEAD = {"id": Name, "type": one_of("message"), "role": one_of("assistant"), "model": str}
_CallId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$"), called("made of letters, digits, _ and -")]
_FOR_OPENAIS = {"output_text": "text", "reasoning": "thinking", "function": "tool_use", "function_call": "tool_use"}

# Without these a client raises, or loses output.
_NEEDED = {
    "a message": fields(**_HEAD, content=Objects),
    "a content block": fields(type=Name),
    "a text block": fields(text=str),
    "a thinking block": fields(thinking=str),
    "a tool_use block": fields(id=Name, name=Name, input=Object),
    "message_start": fields(message=Object),
    "a starting message": fields(content=Objects, usage=Object),
    "content_block_start": fields(index=Index, content_block=Object),
    "a starting text block": fields(text=str),
    "a starting thinking block": fields(thinking=str),
    "a starting tool_use block": fields(id=Name, name=Name),
    "content_block_delta": fields(index=Index, delta=Object),
    "a delta": fields(type=Name),
    "text_delta": fields(text=str),
    "thinking_delta": fields(thinking=str),
    "input_json_delta": fields(partial_json=str),
    "content_block_stop": fields(index=Index),
    "message_delta": fields(delta=Object, usage=Object),
    "the usage of message_delta": fields(output_tokens=Index),
}
_TYPED = {
    "a message": fields(stop_sequence=optional(str)),
    "a thinking block": fields(signature=str),
    "a redacted_thinking block": fields(data=str),
    "a tool_use block": fields(id=_CallId),
    "a starting message": fields(**_HEAD, stop_reason=optional(one_of(None))),
    "a starting tool_use block": fields(id=_CallId, input=Object),
    "signature_delta": fields(signature=str),
    "usage": fields(input_tokens=Index, output_tokens=Index, **_CACHE),
    "the usage of message_delta": fields(input_tokens=optional(Index), **_CACHE),
}


def _parts(exchange: Exchange) -> Iterator[tuple[str, Any]]:
    if (message := message_of(exchange)) is not None:
        yield from (("a message", message), ("usage", message.get("usage")))
        for block in as_list(message.get("content")):
            yield from (("a content block", block), (f"a {type_of(block)} block", block))
    for event in events_of(exchange):
        yield type_of(event), event
        match type_of(event):
            case "message_start":
                yield "a starting message", event.get("message")
                yield "usage", as_dict(event.get("message")).get("usage")
            case "content_block_start":
                block = event.get("content_block")
                yield from (("a content block", block), (f"a starting {type_of(block)} block", block))
            case "content_block_delta":
                yield from (("a delta", event.get("delta")), (type_of(event.get("delta")), event.get("delta")))
            case "message_delta":
                yield "the usage of message_delta", event.get("usage")


def _judge(exchange: Exchange, shapes: Mapping[str, Shape]) -> Judgement:
    parts = [(part, value) for part, value in _parts(exchange) if part in shapes and isinstance(value, dict)]
    for part, value in parts:
        if broken := misfit(value, shapes[part], part):
            return broken
        if part == "a content block" and (owed := _FOR_OPENAIS.get(type_of(value))):
            return Broken(f"a block of the type {owed!r}", shown(value))
    return HELD if parts else None


def _unsigned(exchange: Exchange) -> Broken | None:
    events = events_of(exchange) if exchange.ok and exchange.reply.finish_reason != "length" else []
    signed = [one.get("index") for one in events if type_of(one.get("delta")) == "signature_delta"]
    for event in events:
        block = as_dict(event.get("content_block"))
        if type_of(block) == "thinking" and "signature" not in block and event.get("index") not in signed:
            return Broken("a `signature` for a streamed thinking block", f"no signature_delta after {shown(event)}")
    return None


@universal_rule(
    "messages.shape",
    MUST,
    "A message, each content block and each event have the fields that their type requires.",
    why="The official client raises while it gathers a stream, or hands the application None for a text or an input.",
    source=in_sdk("types/message.py#L17"),
    stage=Stage.POSTPROCESS,
    on=(MESSAGES,),
)
def shape(exchange: Exchange) -> Judgement:
    return _judge(exchange, _NEEDED)


@universal_rule(
    "messages.typed-fields",
    SHOULD,
    "Thinking has a `signature`, a `tool_use` id is URL-safe, and `message_start` and the counts have every field.",
    why="Clients that validate refuse the reply, and Anthropic refuses a history that holds such a block.",
    source=in_sdk("types/raw_message_stream_event.py"),
    stage=Stage.POSTPROCESS,
    explained_by=("messages.shape",),
    on=(MESSAGES,),
)
def typed_fields(exchange: Exchange) -> Judgement:
    return _unsigned(exchange) or _judge(exchange, _TYPED)
