"""The fields that a completion or a chunk may leave out."""

from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.routes import CHAT
from inferproof.api.values import as_dict, as_list
from inferproof.rules import sources
from inferproof.rules.fields import Filled, Index, Object, Objects, Shape, fields, misfit, one_of, optional
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, shown, universal_rule
from inferproof.rules.scope import WITH_CHOICES, is_completion
from inferproof.vocabulary import Stage

_CHUNKS_AT_EACH_END = 3  # those between are made by the same code, and load tests judge many thousands a second


def _optional(**kinds: Any) -> Shape:
    return fields(**{name: optional(kind) for name, kind in kinds.items()})


_BODY = _optional(system_fingerprint=str, service_tier=str, usage=Filled)
_DETAILED = ("prompt_tokens_details", "completion_tokens_details")
_USAGE = _optional(**dict.fromkeys(_DETAILED, Object))
_DETAILS = _optional(audio_tokens=Index, accepted_prediction_tokens=Index, rejected_prediction_tokens=Index)
_CHOICE = _optional(logprobs=Object)
_LOGPROBS = _optional(content=Objects, refusal=Objects)
_MESSAGE = _optional(
    role=one_of("assistant"),
    refusal=str,
    reasoning_content=str,
    tool_calls=Objects,
    annotations=Objects,
    function_call=Object,
    audio=Object,
)


@universal_rule(
    "sampling.optional-fields",
    SHOULD,
    "An optional field of a completion or chunk is null or of its documented type, and `logprobs` come only if asked.",
    why="Typed clients refuse the whole reply for one such field, and others take an empty value for a real one.",
    source=sources.sdk("types/chat/chat_completion.py#L192"),
    stage=Stage.POSTPROCESS,
    explained_by=("sampling.shape", "streaming.chunk-shape", "streaming.role", "usage.adds-up"),
    on=WITH_CHOICES,
)
def optional_fields(exchange: Exchange) -> Judgement:
    if not is_completion(exchange):
        return None
    reply = exchange.reply
    for body in reply.chunks[:_CHUNKS_AT_EACH_END] + reply.chunks[-_CHUNKS_AT_EACH_END:] or [as_dict(reply.json)]:
        if broken := _misfit(body, _BODY, "a reply") or _in_usage(body.get("usage")):
            return broken
        for choice in map(as_dict, as_list(body.get("choices"))):
            if broken := _in_choice(choice):
                return broken
    unasked = exchange.request.route is CHAT and not exchange.request.json.get("logprobs")
    if unasked and reply.choices and reply.choices[0].logprobs:
        return Broken("no `logprobs`, which were not asked for", shown(reply.choices[0].logprobs))
    return HELD


def _in_usage(usage: Any) -> Broken | None:
    if not usage:
        return None
    details = (_misfit(usage.get(name), _DETAILS, f"`{name}`") for name in _DETAILED)
    return _misfit(usage, _USAGE, "`usage`") or next(filter(None, details), None)


def _in_choice(choice: dict[str, Any]) -> Broken | None:
    return (
        _misfit(choice, _CHOICE, "a choice")
        or _misfit(choice.get("logprobs"), _LOGPROBS, "`logprobs`")
        or _misfit(choice.get("message") or choice.get("delta"), _MESSAGE, "a message")
    )


def _misfit(body: Any, owed: Shape, where: str) -> Broken | None:
    return misfit(body, owed, where) if isinstance(body, dict) else None
