"""Defects in /embeddings."""

from inferproof_planted import Call, Json, Reply, defect
from inferproof_planted.vectors import packed, set_vector, vector_of

ROUTE = "embeddings"


def _texts(call: Call) -> list[str]:
    """The input, if it is a list of strings."""
    given = call.body.get("input")
    return given if isinstance(given, list) and all(isinstance(one, str) for one in given) else []


def _wants_base64(call: Call) -> bool:
    return call.body.get("encoding_format") == "base64"


@defect.whole("embeddings.shape", on=ROUTE)
def embeddings_without_index(body: Json, call: Call) -> None:
    """Items have no index."""
    for item in body["data"]:
        del item["index"]


@defect.whole("embeddings.one-per-input", on=ROUTE)
def embedding_index_restarts(body: Json, call: Call) -> None:
    """The index starts again after every 32 inputs."""
    for item in body["data"]:
        item["index"] %= 32


@defect.request("embeddings.one-per-input", on=ROUTE)
def embedding_duplicates_merged(call: Call) -> None:
    """Equal inputs get one item."""
    if _texts(call):
        call.body["input"] = list(dict.fromkeys(_texts(call)))


@defect.request("embeddings.one-per-input", on=ROUTE)
def each_token_embedded_alone(call: Call) -> None:
    """A list of tokens is taken for a list of inputs."""
    given = call.body.get("input")
    if isinstance(given, list) and given and isinstance(given[0], int):
        call.body["input"] = [[token] for token in given]


@defect.whole("embeddings.values", on=ROUTE)
def embedding_holds_null(body: Json, call: Call) -> None:
    """The vector of a text with wide characters holds a NaN, written as null."""
    if not _wants_base64(call) and not str(call.body["input"]).isascii():
        body["data"][-1]["embedding"][3] = None


@defect.whole("embeddings.values", on=ROUTE)
def embedding_nested(body: Json, call: Call) -> None:
    """Each vector is wrapped in another list."""
    for item in [] if _wants_base64(call) else body["data"]:
        item["embedding"] = [item["embedding"]]


@defect.whole("embeddings.usage", on=ROUTE)
def embedding_usage_zero(body: Json, call: Call) -> None:
    """Usage is zero."""
    body["usage"] = {"prompt_tokens": 0, "total_tokens": 0}


@defect.around("embeddings.usage-covers-inputs", on=ROUTE)
async def embedding_usage_of_first_input(call: Call) -> Reply:
    """Usage counts only the first input."""
    reply = await call.forward()
    if reply.ok and _texts(call):
        reply.body["usage"] = (await call.forward(input=_texts(call)[0])).body["usage"]
    return reply


@defect.request("embeddings.base64-returned", on=ROUTE)
def base64_ignored(call: Call) -> None:
    """A request for base64 gets floats."""
    call.body.pop("encoding_format", None)


@defect.request("embeddings.base64", on=ROUTE)
def base64_refused(call: Call) -> Reply | None:
    """base64 is refused."""
    return Reply.refusal(400, "encoding_format must be float.") if _wants_base64(call) else None


@defect.whole("embeddings.base64", on=ROUTE)
def base64_holds_doubles(body: Json, call: Call) -> None:
    """base64 holds float64."""
    for item in body["data"] if _wants_base64(call) else []:
        item["embedding"] = packed(vector_of(item), "<d")


@defect.whole("embeddings.base64", on=ROUTE)
def base64_big_endian(body: Json, call: Call) -> None:
    """base64 is big-endian."""
    for item in body["data"] if _wants_base64(call) else []:
        item["embedding"] = packed(vector_of(item), ">f")


@defect.request("embeddings.input-forms", on=ROUTE)
def embedding_list_refused(call: Call) -> Reply | None:
    """A list of strings is refused."""
    return Reply.refusal(400, "input must be a string.", param="input") if _texts(call) else None


@defect.request("embeddings.token-input", on=ROUTE)
def token_lists_embedded_as_text(call: Call) -> None:
    """Each list of tokens is embedded as the text of its numbers."""
    given = call.body.get("input")
    if isinstance(given, list) and given and isinstance(given[0], list):
        call.body["input"] = list(map(str, given))


@defect.request("embeddings.list-equals-single", on=ROUTE)
def embeddings_sorted_by_length(call: Call) -> None:
    """Inputs are sorted by length, and the order is not restored."""
    _texts(call).sort(key=len)


@defect.whole("embeddings.list-equals-single", on=ROUTE)
def listed_embeddings_not_normalised(body: Json, call: Call) -> None:
    """Vectors in a list have another scale than single ones."""
    for item in body["data"] if len(body["data"]) > 1 else []:
        set_vector(item, [value * 3 for value in vector_of(item)])


@defect.whole("embeddings.list-equals-single", on=ROUTE)
def one_embedding_for_all(body: Json, call: Call) -> None:
    """Every text has the same vector."""
    for item in body["data"]:
        set_vector(item, [0.125] * len(vector_of(item)))


@defect.request("embeddings.dimensions", on=ROUTE)
def dimensions_ignored_with_base64(call: Call) -> None:
    """dimensions has no effect on base64."""
    if _wants_base64(call):
        call.body.pop("dimensions", None)


@defect.request("embeddings.invalid-refused", on=ROUTE)
def empty_embedding_input_is_500(call: Call) -> Reply | None:
    """An empty string in a list gets a 500."""
    return Reply.refusal(500, "Division by zero.") if "" in _texts(call) else None


@defect.request("embeddings.no-truncation", on=ROUTE)
def embedding_input_cut(call: Call) -> None:
    """A long input is cut to 1,000 characters."""
    if isinstance(call.body.get("input"), str):
        call.body["input"] = call.body["input"][:1000]


@defect.around("embeddings.no-truncation", on=ROUTE)
async def embedding_input_cut_and_billed(call: Call) -> Reply:
    """A long input is cut, and counted in full."""
    given = call.body.get("input")
    if not (isinstance(given, str) and len(given) > 1000):
        return await call.forward()
    reply = await call.forward(input=given[:1000])
    if reply.ok:
        reply.body["usage"] = dict.fromkeys(("prompt_tokens", "total_tokens"), len(given) // 4)
    return reply


@defect.reply("embeddings.input-forms", on=ROUTE)
def long_embedding_input_is_500(reply: Reply, call: Call) -> Reply | None:
    """An input that fits the window, but not one pass of 512 tokens, is an internal error."""
    too_much = reply.ok and reply.body["usage"]["prompt_tokens"] > 512 * len(reply.body["data"])
    return Reply.refusal(500, "The input is too large to process.") if too_much else None


@defect.whole("embeddings.unit-length", on=ROUTE)
def shortened_vectors_only_cut(body: Json, call: Call) -> None:
    """Shortened vectors are not normalised again."""
    for item in body["data"] if "dimensions" in call.body else []:
        set_vector(item, [value * 0.7 for value in vector_of(item)])


@defect.whole("embeddings.one-per-input", on=ROUTE)
def cache_misses_indexed_apart(body: Json, call: Call) -> None:
    """In a list of cached and new texts, the new ones are indexed from 0."""
    texts = _texts(call) or [str(call.body["input"])]
    new = [item for item, text in zip(body["data"], texts, strict=False) if text not in call.state]
    for index, item in enumerate(new):
        item["index"] = index
    call.state.update(dict.fromkeys(texts))
