"""Correct ways to differ in /embeddings."""

import random

from inferproof_planted import Call, Json, Reply, dialect
from inferproof_planted.vectors import set_vector, vector_of

ROUTE = "embeddings"


@dialect.request(on=ROUTE)
def no_embeddings(call: Call) -> Reply:
    """There is no /embeddings."""
    return Reply.refusal(404, "Not found.")


@dialect.request(on=ROUTE)
def embeddings_of_short_text_lists(call: Call) -> Reply | None:
    """Tokens, dimensions and lists of more than 32 texts are refused."""
    given = call.body.get("input")
    listed = given if isinstance(given, list) else []
    beyond = "dimensions" in call.body or len(listed) > 32 or not all(isinstance(one, str) for one in listed)
    return Reply.refusal(400, "This model takes up to 32 texts, and has one size.") if beyond else None


@dialect.whole(on=ROUTE)
def embeddings_out_of_order(body: Json, call: Call) -> None:
    """Items come in reverse order, each with its index."""
    body["data"].reverse()


@dialect.whole(on=ROUTE)
def embeddings_noisy_and_close(body: Json, call: Call) -> None:
    """Vectors are not normalised, all point much the same way, and differ a little from call to call."""
    chance = call.state.setdefault("chance", random.Random(0))
    for item in body["data"]:
        set_vector(item, [1 + value + chance.gauss(0, 0.002) for value in vector_of(item)])
