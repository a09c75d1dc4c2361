"""The chunks of a chat or legacy stream, and their order."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.route import Route
from inferproof.api.routes import CHAT, COMPLETIONS
from inferproof.api.values import as_dict, as_int, as_list
from inferproof.rules import sources
from inferproof.rules.fields import Index, Name, Object, Objects, UnixTime, fields, misfit, one_of, optional
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, shown, universal_rule
from inferproof.rules.scope import WITH_CHOICES, is_closed_stream, is_stream, route_of
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

_CHUNK_SCHEMA = sources.spec("CreateChatCompletionStreamResponse")
_FRAMING = ("streaming.encoding", "streaming.event-end", "streaming.event-data")
_HEADS = {
    route: fields(id=Name, object=one_of(name), created=UnixTime, model=Name)
    for route, name in ((CHAT, "chat.completion.chunk"), (COMPLETIONS, "text_completion"))
}
_CHOICES = fields(choices=Objects)
_ENTRIES = {CHAT: fields(index=Index, delta=Object), COMPLETIONS: fields(index=Index, text=str)}
_DELTA = fields(content=optional(str))
_OUTPUTS = ("content", "tool_calls", "reasoning_content", "reasoning", "refusal")
_FEWEST_PIECES = 4  # fewer could repeat each other by chance


def _output(entry: dict[str, Any]) -> Any:
    return entry.get("text") or next(filter(None, map(as_dict(entry.get("delta")).get, _OUTPUTS)), None)


def _is_bare(entry: dict[str, Any]) -> bool:
    """A filter's note on a choice: it has a field of its own, and nothing of the model's."""
    own_fields = entry.keys() - {"index", "finish_reason", "logprobs", "message"}
    return "delta" not in entry and not entry.get("text") and any(isinstance(entry[name], dict) for name in own_fields)


def _ends_with_usage(exchange: Exchange) -> bool:
    return any(chunk.get("usage") for chunk in exchange.reply.chunks[-1:])


def _is_annotation(chunk: dict[str, Any]) -> bool:
    if not isinstance(chunk.get("choices"), list) or chunk.get("usage"):
        return False
    entries = [as_dict(entry) for entry in chunk["choices"]]
    if chunk.get("id") == "":
        return not any(map(_output, entries))
    return bool(entries) and all(map(_is_bare, entries))


@universal_rule(
    "streaming.chunk-shape",
    MUST,
    "Each chunk has `id`, `object`, `created`, `model` and `choices`, and each choice its `index` and `delta`.",
    why="Typed clients refuse the chunk; the official stream helper skips it, or raises.",
    source=_CHUNK_SCHEMA,
    stage=Stage.POSTPROCESS,
    on=WITH_CHOICES,
)
def chunk_shape(exchange: Exchange) -> Judgement:
    if not is_stream(exchange):
        return None
    verdict: Judgement = None
    route, sound_head = route_of(exchange), None
    for chunk in exchange.reply.chunks:
        if chunk.get("error"):
            continue
        # Most chunks repeat the head of the one before, and load tests judge many thousands a second.
        head = chunk.get("id"), chunk.get("object"), chunk.get("created"), chunk.get("model")
        broken = (head != sound_head and misfit(chunk, _HEADS[route], "a chunk")) or _misshapen_choice(chunk, route)
        if broken is None:
            verdict, sound_head = verdict or HELD, head
        elif _is_annotation(chunk):
            verdict = Broken(broken.expected, f"a blank chunk: {shown(chunk)}", Tolerance.BLANK_CHUNKS)
        elif "error" in (chunk.get("object"), chunk.get("type")):
            return Broken("a failure in mid-stream under the key `error`", shown(chunk))
        else:
            return broken
    return verdict


def _misshapen_choice(chunk: dict[str, Any], route: Route) -> Broken | None:
    if broken := misfit(chunk, _CHOICES, "a chunk"):
        return broken
    for entry in chunk["choices"]:
        delta = as_dict(entry.get("delta"))
        if broken := misfit(entry, _ENTRIES[route], "a choice") or misfit(delta, _DELTA, "a delta"):
            return broken
    return None


def _constant(exchange: Exchange, name: str) -> Judgement:
    if not is_stream(exchange):
        return None
    values = [chunk[name] for chunk in exchange.reply.chunks if chunk.get(name) and not chunk.get("error")]
    if len(values) < 2:
        return None
    other = next((value for value in values if value != values[0]), None)
    return HELD if other is None else Broken(f"one `{name}` throughout", f"{shown(values[0])}, then {shown(other)}")


@universal_rule(
    "streaming.one-id",
    MUST,
    "All chunks of a stream have the same `id`.",
    why="Clients and logs group chunks by id, and so split one answer into many.",
    source=_CHUNK_SCHEMA,
    stage=Stage.POSTPROCESS,
    on=WITH_CHOICES,
)
def one_id(exchange: Exchange) -> Judgement:
    return _constant(exchange, "id")


@universal_rule(
    "streaming.one-created",
    MUST,
    "All chunks of a stream have the same `created`.",
    why="The time of a completion then depends on which chunk a client takes it from.",
    source=_CHUNK_SCHEMA,
    stage=Stage.POSTPROCESS,
    on=WITH_CHOICES,
)
def one_created(exchange: Exchange) -> Judgement:
    return _constant(exchange, "created")


@universal_rule(
    "streaming.one-model",
    SHOULD,
    "All chunks of a stream name the same `model`.",
    why="Clients price a call by the name in its first chunk or its last, and some join the names into one.",
    source=sources.spec("CreateChatCompletionStreamResponse", derived=True),
    stage=Stage.POSTPROCESS,
    on=WITH_CHOICES,
)
def one_model(exchange: Exchange) -> Judgement:
    return _constant(exchange, "model")


@universal_rule(
    "streaming.finish",
    MUST,
    "Each choice of a stream finishes once, and has no output after that.",
    why="A stream that closes before its finish passes for a whole answer. Text after a finish is lost.",
    source=sources.spec("CreateChatCompletionStreamResponse.finish_reason", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=(*_FRAMING, "streaming.chunk-shape"),
    on=WITH_CHOICES,
)
def finish(exchange: Exchange) -> Judgement:
    if not is_closed_stream(exchange):
        return None
    finishes: dict[int, Any] = {}
    beside_usage = as_list(exchange.reply.chunks[-1].get("choices")) if _ends_with_usage(exchange) else []
    for entry in exchange.reply.entries:
        index, reason = as_int(entry.get("index")) or 0, entry.get("finish_reason")
        earlier = finishes.get(index)
        if earlier and (output := _output(entry)):
            return Broken("no output after the finish", f"choice {index}: {shown(earlier)}, then {shown(output)}")
        restated = reason == earlier and any(entry is one for one in beside_usage)  # usage.final-chunk judges that
        if earlier and reason and not (restated or _is_bare(entry)):
            return Broken("one finish", f"choice {index}: {shown(earlier)}, then {shown(reason)}")
        finishes[index] = earlier or reason
    if not finishes:
        return Broken("a choice with a finish_reason", f"a stream without a choice: {shown(exchange.body)}")
    unfinished = [index for index, reason in finishes.items() if not reason]
    if unfinished:
        expected = "a finish_reason, an error event or a broken connection"
        kind = "no finish_reason before [DONE]" if exchange.reply.done else "the stream just ends"
        return Broken(expected, f"choice {unfinished[0]} just ends", kind=kind)
    return HELD


@universal_rule(
    "streaming.finish-key",
    SHOULD,
    "Each choice of each chunk has the key `finish_reason`, null until the end.",
    why="The schema requires the key, so clients that index it or validate chunks raise.",
    source=_CHUNK_SCHEMA,
    stage=Stage.POSTPROCESS,
    explained_by=("streaming.finish", "streaming.chunk-shape"),
    on=WITH_CHOICES,
)
def finish_key(exchange: Exchange) -> Judgement:
    if not is_stream(exchange) or not exchange.reply.entries:
        return None
    for entry in exchange.reply.entries:
        if "finish_reason" not in entry and not _is_bare(entry):
            return Broken("`finish_reason`, even if null", shown(entry))
    return HELD


@universal_rule(
    "streaming.role",
    MUST,
    "Each choice of a chat stream names the role `assistant` exactly once.",
    why="The official stream helper joins repeats into `assistantassistant`, which the next turn is refused for.",
    source=sources.sdk("lib/streaming/_deltas.py#L34"),
    stage=Stage.POSTPROCESS,
    explained_by=(*_FRAMING, "streaming.chunk-shape"),
    on=(CHAT,),
)
def role(exchange: Exchange) -> Judgement:
    if not is_closed_stream(exchange):
        return None
    roles: dict[int, list[Any]] = defaultdict(list)
    for entry in exchange.reply.entries:
        if named := as_dict(entry.get("delta")).get("role"):
            roles[as_int(entry.get("index")) or 0].append(named)
    # A choice that was blocked before it began has no message to give a role to.
    spoken = [one for one in exchange.reply.choices if one.generated or one.finish_reason in ("stop", "length")]
    for choice in spoken:
        if (named := roles[choice.index]) != ["assistant"]:
            return Broken(
                "the role `assistant`, once", f"choice {choice.index} has {shown(named) if named else 'none'}"
            )
    return HELD if spoken else None


@universal_rule(
    "streaming.new-text",
    MUST,
    "A delta holds only new text.",
    why="Clients append each delta, so text that is sent again shows twice.",
    source=sources.sdk("lib/streaming/_deltas.py#L34"),
    stage=Stage.POSTPROCESS,
)
def new_text(exchange: Exchange) -> Judgement:
    if not is_closed_stream(exchange):
        return None
    long_enough = [choice.pieces for choice in exchange.reply.choices if len(choice.pieces) >= _FEWEST_PIECES]
    for pieces in long_enough:
        if len(set(pieces[-1].split())) < 3:
            continue  # a model that stutters can look like either fault
        if len(set(pieces)) >= _FEWEST_PIECES and all(later.startswith(one) for one, later in pairwise(pieces)):
            return Broken("only new text in each delta", f"each repeats the one before: {shown(pieces[:4])}")
        if pieces[-1] == "".join(pieces[:-1]):
            return Broken("only new text in each delta", f"the last repeats all the others: {shown(pieces[-1])}")
    return HELD if long_enough else None
