import pytest

from inferproof.api.exchange import EMBEDDINGS, Request
from inferproof.rules.embeddings import body, requests
from inferproof.rules.embeddings.vectors import decoded
from inferproof.rules.rule import HELD, Broken
from tests.support.exchanges import exchange


def embedded(texts, *vectors, tokens=4):
    data = [{"object": "embedding", "index": at, "embedding": vector} for at, vector in enumerate(vectors)]
    reply = {"object": "list", "model": "m", "data": data, "usage": {"prompt_tokens": tokens, "total_tokens": tokens}}
    return exchange(reply, Request.post(EMBEDDINGS, {"input": texts}))


@pytest.mark.parametrize("embedding", [None, [], [True], [[1.0]], "", "AAA", "AAAA", "é", {"a": 1}])
def test_what_is_no_vector(embedding):
    assert decoded(embedding) is None


@pytest.mark.parametrize("vector", [[0, 0.0], [1, float("nan")], [float("inf"), 1]])
def test_unusable_values(vector):
    assert isinstance(body.values.judge(embedded("a", vector)), Broken)


def test_swapped_vectors_show_even_where_all_texts_are_close():
    a, b = [1, 0.05], [1, -0.05]
    singles = embedded("a", a), embedded("b", b)
    assert requests.list_equals_single.judge(embedded(["a", "b"], [1, 0.04], b), *singles) == HELD
    assert isinstance(requests.list_equals_single.judge(embedded(["a", "b"], b, a), *singles), Broken)


def test_a_long_input_is_accused_only_with_proof():
    whole, other = embedded("a", [1, 0.5], tokens=700), embedded("b", [1, 0.5001], tokens=700)
    assert requests.no_truncation.judge(whole, other, words=700) is None
    assert isinstance(requests.no_truncation.judge(whole, whole, words=700), Broken)
    assert isinstance(requests.no_truncation.judge(embedded("a", [1, 0.5], tokens=512), words=700), Broken)
