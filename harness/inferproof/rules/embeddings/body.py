"""What every embeddings reply owes."""

from inferproof.api.exchange import Exchange
from inferproof.api.values import as_dict, as_int
from inferproof.rules.embeddings.vectors import decoded, input_count, is_embedding, is_sound, items
from inferproof.rules.fields import Index, Name, Object, Objects, fields, misfit, one_of
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, shown, universal_rule
from inferproof.rules.sources import sdk, spec
from inferproof.vocabulary import Stage

PARSING = sdk("lib/_parsing/_embeddings.py#L15")
_BODY = fields(object=one_of("list"), model=Name, data=Objects)
_ITEM = fields(object=one_of("embedding"), index=Index)


def _wants_base64(exchange: Exchange) -> bool:
    return exchange.request.json.get("encoding_format") == "base64"


@universal_rule(
    "embeddings.shape",
    MUST,
    'The body has `object: "list"`, `model` and `data`; an item has `object: "embedding"` and an `index`.',
    why="Typed clients refuse the reply, or cannot tell which input a vector belongs to.",
    source=spec("CreateEmbeddingResponse"),
    stage=Stage.POSTPROCESS,
)
def shape(exchange: Exchange) -> Judgement:
    if not is_embedding(exchange):
        return None
    flaws = (misfit(item, _ITEM, "an item") for item in items(exchange))
    return misfit(as_dict(exchange.reply.json), _BODY, "the body") or next(filter(None, flaws), HELD)


@universal_rule(
    "embeddings.one-per-input",
    MUST,
    "There is one item for each input, indexed from 0.",
    why="Vectors are stored against the wrong texts, or some texts get none, and nothing raises.",
    source=spec("CreateEmbeddingResponse"),
    stage=Stage.POSTPROCESS,
    explained_by=("embeddings.shape",),
)
def one_per_input(exchange: Exchange) -> Judgement:
    if not is_embedding(exchange):
        return None
    count, indexes = input_count(exchange.request), [as_int(item.get("index")) for item in items(exchange)]
    whole = len(indexes) == count and set(indexes) == set(range(count))
    return expect(whole, f"{count} item(s), indexed from 0", f"the indexes {shown(indexes)}")


@universal_rule(
    "embeddings.values",
    MUST,
    "Unless base64 was asked for, a vector is a flat list of finite numbers, not all zero.",
    why="One NaN or zero vector makes every similarity with it undefined.",
    source=spec("Embedding"),
    stage=Stage.PREFILL,
    explained_by=("embeddings.shape",),
)
def values(exchange: Exchange) -> Judgement:
    if not is_embedding(exchange) or _wants_base64(exchange) or not items(exchange):
        return None
    for embedding in (item.get("embedding") for item in items(exchange)):
        if not (isinstance(embedding, list) and is_sound(decoded(embedding) or [])):
            return Broken("a list of finite numbers, not all zero", shown(embedding))
    return HELD


@universal_rule(
    "embeddings.usage",
    MUST,
    "`usage` has `prompt_tokens` above zero, and the same `total_tokens`.",
    why="Embedding a corpus is billed and budgeted by these counts.",
    source=spec("CreateEmbeddingResponse"),
    stage=Stage.BILLING,
    explained_by=("embeddings.shape",),
)
def usage(exchange: Exchange) -> Judgement:
    if not is_embedding(exchange):
        return None
    body = as_dict(exchange.reply.json)
    counts = as_dict(body.get("usage"))
    prompt = as_int(counts.get("prompt_tokens")) or 0
    sound = prompt > 0 and as_int(counts.get("total_tokens")) == prompt
    expected = "prompt_tokens above zero, and total_tokens equal to it"
    return misfit(body, fields(usage=Object), "the body") or expect(sound, expected, shown(counts))


@universal_rule(
    "embeddings.base64-returned",
    SHOULD,
    "A request for base64 gets base64.",
    why="A client that decodes what it asked for fails on a list of numbers.",
    source=PARSING,
    stage=Stage.POSTPROCESS,
)
def base64_returned(exchange: Exchange) -> Judgement:
    if not (is_embedding(exchange) and _wants_base64(exchange) and items(exchange)):
        return None
    other = [item.get("embedding") for item in items(exchange) if not isinstance(item.get("embedding"), str)]
    return Broken("a base64 string", shown(other[0], 60)) if other else HELD
