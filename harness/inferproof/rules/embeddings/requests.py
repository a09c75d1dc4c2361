"""The same text gives the same vector however it is sent, and no text is cut."""

import math

from inferproof.api.exchange import Exchange
from inferproof.rules.embeddings.body import PARSING
from inferproof.rules.embeddings.vectors import cosine, decoded, difference, is_sound, items, vectors
from inferproof.rules.outcomes import crashed, judge_refused, judge_served, prompt_tokens
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, rule, shown
from inferproof.rules.sources import ACCEPTED, observed, spec
from inferproof.vocabulary import Stage

_REQUEST = spec("CreateEmbeddingRequest")
_UNREADABLE = ("embeddings.shape", "embeddings.one-per-input", "embeddings.values")
_UNIT_SLACK = 0.01
_SAME = 1e-7  # the distance that rounding alone leaves, relative to the norm


@rule(
    "embeddings.input-forms",
    MUST,
    "`input` can be a string or a list of strings, and the optional fields can be spelt out.",
    why="Libraries send lists, and some name every field, so they cannot use the endpoint at all.",
    source=_REQUEST,
    stage=Stage.GATEWAY,
)
def input_forms(exchange: Exchange, *, form: str) -> Judgement:
    return judge_served(exchange, form)


@rule(
    "embeddings.token-input",
    MUST,
    "Where tokens are accepted as `input`, a list of tokens and a list of such lists give the same vector.",
    why="LangChain sends tokens by default, and stores whatever comes back.",
    source=_REQUEST,
    stage=Stage.TOKENIZER,
    explained_by=(*_UNREADABLE, "embeddings.list-equals-single"),
)
def token_input(flat: Exchange, nested: Exchange) -> Judgement:
    if not (flat.ok and nested.ok):
        failed = nested if flat.ok else flat
        return judge_served(failed, "tokens in this form") if flat.ok or nested.ok or crashed(failed) else None
    if not (vectors(flat) and vectors(nested)):
        return None
    gap = difference(vectors(flat)[0], vectors(nested)[-1])
    return expect(gap is None, "the same vector for the same tokens", gap or "")


@rule(
    "embeddings.list-equals-single",
    MUST,
    "A text has the same vector alone and at any place in a list, and different texts have different vectors.",
    why="Documents are embedded in lists and queries alone, so search silently returns the wrong ones.",
    source=ACCEPTED,
    stage=Stage.PREFILL,
    explained_by=_UNREADABLE,
)
def list_equals_single(listed: Exchange, *singles: Exchange) -> Judgement:
    alone = {one.request.json["input"]: vectors(one)[0] for one in singles if vectors(one)}
    if not (alone and vectors(listed)):
        return None
    for at, (text, vector) in enumerate(zip(listed.request.json["input"], vectors(listed), strict=True)):
        if text not in alone:
            continue
        expected = f"at index {at}, the vector that {shown(text, 40)} has alone and no other text has"
        if gap := difference(alone[text], vector):
            return Broken(expected, gap)
        # Some models put all texts close together, so being near is not enough.
        for other in alone.keys() - {text}:
            if cosine(alone[other], vector) >= cosine(alone[text], vector):
                return Broken(expected, f"one that is as near to that of {shown(other, 40)}")
    return HELD


@rule(
    "embeddings.usage-covers-inputs",
    MUST,
    "`prompt_tokens` counts every input of a list.",
    why="A list is billed as one text, or a text many times.",
    source=spec("CreateEmbeddingResponse", derived=True),
    stage=Stage.BILLING,
    explained_by=("embeddings.usage", "embeddings.one-per-input"),
)
def usage_covers_inputs(listed: Exchange, *singles: Exchange) -> Judgement:
    alone = {one.request.json["input"]: prompt_tokens(one) or 0 for one in singles}
    texts, counted = listed.request.json["input"], prompt_tokens(listed)
    if counted is None or not all(alone.get(text) for text in texts):
        return None
    total = sum(alone[text] for text in texts)
    slack = 2 * len(texts)  # markers around each text may be counted once
    return expect(abs(counted - total) <= slack, f"about {total}, as its texts add up to alone", str(counted))


@rule(
    "embeddings.base64",
    MUST,
    '`encoding_format: "base64"` is accepted, and holds the same values as little-endian float32.',
    why="The official client asks for base64 unless told otherwise, and decodes whatever it gets.",
    source=PARSING,
    stage=Stage.POSTPROCESS,
    explained_by=(*_UNREADABLE, "embeddings.list-equals-single"),
)
def base64_values(floats: Exchange, packed: Exchange) -> Judgement:
    if not packed.ok:
        return judge_served(packed, "a request for base64")
    expected = "the values of the float reply, as little-endian float32"
    for item in items(packed):
        if not is_sound(decoded(item.get("embedding")) or []):
            return Broken(expected, f"{shown(item.get('embedding'), 60)}, which holds no such vector")
    pairs = list(zip(vectors(floats), vectors(packed), strict=False))
    gap = next(filter(None, (difference(*pair) for pair in pairs)), None)
    return expect(gap is None, expected, gap or "") if pairs else None


@rule(
    "embeddings.dimensions",
    MUST,
    "The vectors of one model have one length, which is `dimensions` where that is accepted.",
    why="A vector index has a fixed width, and refuses or mangles anything else.",
    source=_REQUEST,
    stage=Stage.POSTPROCESS,
    explained_by=("embeddings.base64", *_UNREADABLE),
)
def dimensions(first: Exchange, other: Exchange) -> Judgement:
    if not (vectors(first) and vectors(other)):
        return None
    wanted = other.request.json.get("dimensions") or len(vectors(first)[0])
    lengths = sorted({len(vector) for vector in vectors(other)})
    return expect(lengths == [wanted], f"vectors of {wanted} values", f"lengths of {shown(lengths)}")


@rule(
    "embeddings.unit-length",
    SHOULD,
    "Where a model's vectors have length 1, those shortened with `dimensions` have it too.",
    why="Indexes take the dot product for the cosine, so scores shrink unevenly and thresholds stop matching.",
    source=observed("https://github.com/michaelfeil/infinity/issues/538"),
    stage=Stage.POSTPROCESS,
    explained_by=("embeddings.dimensions", *_UNREADABLE),
)
def unit_length(full: Exchange, shortened: Exchange) -> Judgement:
    norms = [math.hypot(*vector) for one in (full, shortened) for vector in vectors(one)]
    if len(norms) < 2 or abs(norms[0] - 1) > _UNIT_SLACK:
        return None
    return expect(abs(norms[1] - 1) <= _UNIT_SLACK, "a vector of length 1", f"one of length {norms[1]:.3f}")


@rule(
    "embeddings.invalid-refused",
    SHOULD,
    "An empty string or list, an unknown token or encoding, or an impossible `dimensions` gets 400.",
    why="A blank document gets a meaningless vector, or fails its whole list as if the server were down.",
    source=spec("CreateEmbeddingRequest", derived=True),
    stage=Stage.GATEWAY,
)
def invalid_refused(exchange: Exchange, *, what: str) -> Judgement:
    return judge_refused(exchange, what)


@rule(
    "embeddings.no-truncation",
    SHOULD,
    "An input that is too long for the model gets 400, and is not cut in silence.",
    why="The rest of the document can never be found, and nothing says so.",
    source=spec("CreateEmbeddingRequest", derived=True),
    stage=Stage.TOKENIZER,
)
def no_truncation(long: Exchange, *other_end: Exchange, words: int) -> Judgement:
    """The requests have an input of so many words, and differ only near its end."""
    expected = f"HTTP 400, or a vector of all {words:,} words"
    if not long.ok:
        return judge_refused(long, "an input that is too long")
    counted = prompt_tokens(long)
    if counted is not None and 16 < counted < words * 3 // 4:
        return Broken(expected, f"HTTP 200, with only {counted:,} tokens counted")
    for one, other in zip(vectors(long), vectors(other_end[0]) if other_end else [], strict=False):
        if len(one) == len(other) and is_sound(one) and math.dist(one, other) <= _SAME * math.hypot(*one):
            return Broken(expected, "HTTP 200, and the very same vector for a text with another ending")
    return None
