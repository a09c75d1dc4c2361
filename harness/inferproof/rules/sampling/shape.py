"""What a completion looks like."""

import re

from inferproof.api.exchange import EMBEDDINGS, MODERATIONS, Exchange
from inferproof.api.prompt import Feature
from inferproof.api.routes import CHAT, COMPLETIONS
from inferproof.api.values import as_dict, as_int, as_str
from inferproof.rules import sources
from inferproof.rules.fields import Index, Name, Object, Objects, UnixTime, fields, misfit, one_of, optional
from inferproof.rules.outcomes import NATURAL_ENDS
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, rule, shown, universal_rule
from inferproof.rules.scope import WITH_CHOICES, is_completion, is_stream, is_whole_completion, route_of
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

_SCHEMA = sources.spec("CreateChatCompletionResponse and CreateCompletionResponse")
_ENVELOPES = {
    route: fields(choices=Objects, id=Name, object=one_of(name), created=UnixTime, model=Name)
    for route, name in ((CHAT, "chat.completion"), (COMPLETIONS, "text_completion"))
}
_CHOICES = {CHAT: fields(index=Index, message=Object), COMPLETIONS: fields(index=Index, text=str)}
_WITHHELD = fields(index=Index)  # by a filter, which may leave out the message
_MESSAGE = fields(role=one_of("assistant"), content=optional(str))
_LEGACY_FINISHES = ("stop", "length", "content_filter")
_FINISHES = {CHAT: (*_LEGACY_FINISHES, "tool_calls", "function_call"), COMPLETIONS: _LEGACY_FINISHES}
_OWN_FINISHES = ("stop_sequence", "eos_token", "abort")
_CONTROL_TOKEN = re.compile(r"<[|｜][\w▁]{2,30}[|｜]>|<(?:end|start)_of_turn>|<eos>|\[/INST]|</s>\s*$")
_DAY_S = 86_400


def _envelope(exchange: Exchange) -> dict[str, object]:
    """The body, or what a stream first gives an id: a chunk, or the object that its opening event holds."""
    reply = exchange.reply
    objects = (as_dict(one) for chunk in reply.chunks for one in (chunk, *chunk.values()))
    return next((one for one in objects if one.get("id")), as_dict(reply.json))


@universal_rule(
    "sampling.json",
    MUST,
    "An unstreamed success is one JSON object, labelled as JSON.",
    why="Given anything else, the official clients return a bare string or raise.",
    source=sources.sdk("_response.py#L244"),
    stage=Stage.GATEWAY,
)
def json_body(exchange: Exchange) -> Judgement:
    request = exchange.request
    about = request.generates or request.path in (EMBEDDINGS, MODERATIONS)
    if not (about and request.legal and not request.streams and exchange.ok):
        return None
    if not isinstance(exchange.reply.json, dict):
        return Broken("a JSON object", shown(exchange.body))
    label = exchange.content_type
    labelled = re.split("[;,]", label)[0].strip().endswith("json")
    return expect(labelled, "Content-Type: application/json", shown(label) if label else "no Content-Type")


@universal_rule(
    "sampling.shape",
    MUST,
    "A completion has `id`, `object`, `created`, `model` and choices, each with `index` and a message or text.",
    why="Typed clients refuse the reply, and others fail later on the missing field.",
    source=_SCHEMA,
    stage=Stage.POSTPROCESS,
    on=WITH_CHOICES,
)
def shape(exchange: Exchange) -> Judgement:
    if not is_whole_completion(exchange):
        return None
    route, body = route_of(exchange), exchange.reply.json
    if broken := misfit(body, _ENVELOPES[route], "the body"):
        return broken
    for choice in body["choices"]:
        withheld = choice.get("finish_reason") == "content_filter" and not choice.get("message")
        if broken := misfit(choice, _WITHHELD if withheld else _CHOICES[route], "a choice"):
            return broken
        if route is CHAT and not withheld and (broken := misfit(choice["message"], _MESSAGE, "a message")):
            return broken
    return expect(bool(body["choices"]), "at least one choice", "`choices` is empty")


@universal_rule(
    "sampling.finish-reason",
    MUST,
    "`finish_reason` is `stop`, `length`, `tool_calls`, `content_filter` or `function_call`.",
    why="Clients branch on these names to continue, call a tool or warn; typed ones refuse any other.",
    source=_SCHEMA,
    stage=Stage.POSTPROCESS,
    explained_by=("sampling.shape",),
    on=WITH_CHOICES,
)
def finish_reason(exchange: Exchange) -> Judgement:
    if not (is_stream(exchange) or is_whole_completion(exchange)):
        return None
    known, verdict = _FINISHES[route_of(exchange)], None
    reasons = [entry.get("finish_reason") for entry in exchange.reply.entries]
    for reason in [one for one in reasons if one is not None] if exchange.reply.streamed else reasons:
        if reason in _OWN_FINISHES:
            verdict = Broken(f"one of {', '.join(known)}", shown(reason), Tolerance.OWN_FINISH_REASON)
        elif reason not in known and not (reason == "error" and exchange.reply.error):
            return Broken(f"one of {', '.join(known)}", shown(reason))
    return verdict or (HELD if any(reasons) else None)


@universal_rule(
    "sampling.choices",
    MUST,
    "A reply has `n` choices for each prompt, indexed from 0.",
    why="A caller that asked for several answers gets fewer, or cannot tell them apart.",
    source=sources.spec("CreateChatCompletionRequest.n and CreateCompletionRequest.prompt"),
    stage=Stage.DECODE,
    explained_by=("sampling.shape", "streaming.chunk-shape", "streaming.event-data", "streaming.event-end"),
    optional=True,
    needs=(Feature.CHOICES,),
)
def choices(exchange: Exchange) -> Judgement:
    if not is_completion(exchange) or not exchange.reply.entries:
        return None
    reply, wanted = exchange.reply, exchange.request.choice_count
    if reply.streamed and (not reply.done or reply.filtered):
        return None  # it ended before every choice had to appear
    indexes = [as_int(entry.get("index")) or 0 for entry in reply.entries]
    found = sorted(set(indexes) if reply.streamed else indexes)
    if len(found) != wanted or found != list(range(wanted)):
        return Broken(f"choices 0 to {wanted - 1}" if wanted > 1 else "choice 0 alone", f"the indexes {shown(found)}")
    return HELD if wanted > 1 else None


@universal_rule(
    "sampling.created",
    SHOULD,
    "`created` is the time of the call, to within a day.",
    why="Logs and caches that order or expire replies by it go wrong.",
    source=_SCHEMA,
    stage=Stage.POSTPROCESS,
    explained_by=("sampling.shape", "streaming.chunk-shape"),
    on=WITH_CHOICES,
)
def created(exchange: Exchange) -> Judgement:
    stated = as_int(_envelope(exchange).get("created")) if is_completion(exchange) else None
    if stated is None or not exchange.unix_time:
        return None
    now = int(exchange.unix_time)
    return expect(abs(stated - now) <= _DAY_S, f"about {now}", shown(stated))


@universal_rule(
    "sampling.control-tokens",
    SHOULD,
    "The chat template's control tokens, such as its end marker, stay out of the answer.",
    why="Users see them, JSON stops parsing, and sent back as history they corrupt the next turn.",
    source=sources.spec("ChatCompletionResponseMessage.content", derived=True),
    stage=Stage.POSTPROCESS,
    optional=True,
    needs=(Feature.ROLES,),
)
def control_tokens(exchange: Exchange) -> Judgement:
    if not is_completion(exchange):
        return None
    for choice in exchange.reply.choices:
        found = _CONTROL_TOKEN.search(choice.text)
        if found and found[0].strip() not in str(exchange.request.json) and not exchange.request.json.get("logit_bias"):
            return Broken("only the model's words", f"{shown(found[0])} in {shown(choice.text)}")
    return HELD if any(one.text and one.finish_reason in NATURAL_ENDS for one in exchange.reply.choices) else None


@rule(
    "sampling.unique-id",
    SHOULD,
    "Different completions have different ids.",
    why="Stores, traces and chat interfaces key on the id, so one answer overwrites another.",
    source=_SCHEMA,
    stage=Stage.POSTPROCESS,
)
def unique_id(*exchanges: Exchange) -> Judgement:
    ids = [found for one in exchanges if is_completion(one) and (found := as_str(_envelope(one).get("id")))]
    return expect(len(set(ids)) == len(ids), "a new id for each completion", shown(ids)) if len(ids) > 1 else None
