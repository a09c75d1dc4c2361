"""Models that the simulated engine is not: blind, unbilled, or thrifty with tiles."""

import random

import pytest

from inferproof.api.exchange import Request
from inferproof.api.prompt import Prompt, user
from inferproof.api.routes import CHAT
from inferproof.checks.pictures import picture
from inferproof.rules import images
from inferproof.rules.rule import HELD, Broken
from inferproof.wire.budget import Budget
from tests.support.exchanges import completion, exchange, usage

PICTURE = picture("red", random.Random(0))
COLOURS = ["red", "blue", "green"]
REFUSED = exchange({"error": {"message": "Invalid image."}}, status=400)


def answer(text, tokens, pictures=1):
    request = Request.of(CHAT, Prompt([user("What color?", *[PICTURE] * pictures)], "m", 8))
    return exchange(completion(text, usage=tokens and usage(tokens)), request)


def outcome(judgement):
    return "broken" if isinstance(judgement, Broken) else "held" if judgement is HELD else None


@pytest.mark.parametrize(
    ("replies", "tokens", "bad_served", "expected"),
    [
        pytest.param(("Black.", "Black."), 1150, False, "held", id="a tiny model that always says the same"),
        pytest.param(("Red", "Blue"), 21, False, "held", id="one token for a picture, as with cross-attention"),
        pytest.param(("Red", "Blue"), None, True, "held", id="no usage, but it sees"),
        pytest.param(("A cat", "A dog"), 20, False, None, id="unbilled, and it answers badly"),
        pytest.param(("Black.", "Black."), None, False, None, id="no usage, and it answers badly"),
        pytest.param(("A cat", "A dog"), 20, True, "broken", id="dropped before a model that is not repeatable"),
        pytest.param(("Blue", "Blue"), 20, False, "broken", id="decoded, then dropped"),
        pytest.param(("Blue", "Blue"), None, True, "broken", id="dropped, without usage"),
    ],
)
def test_a_picture_counts_as_dropped_only_on_two_signs(replies, tokens, bad_served, expected):
    plain, bad = answer("Blue", tokens and 20, 0), answer("Blue", tokens) if bad_served else REFUSED
    seen = [answer(text, tokens) for text in replies]
    assert outcome(images.not_dropped.judge(plain, *seen, bad, colours=COLOURS[:2])) == expected


def test_two_pictures_may_cost_less_than_one_but_three_not_less_than_two():
    def judged(pictures, before, after):
        pair = answer("Red", before, pictures), answer("Red", after, pictures + 1)
        return outcome(images.each_read.judge(*pair, where="here", colours=COLOURS[: pictures + 1], cost=1485))

    assert [judged(1, 1505, 1478), judged(2, 1478, 2207), judged(2, 1505, 1506)] == [None, "held", "broken"]


def test_a_picture_that_is_named_but_not_counted_is_unbilled_and_not_lost():
    pair = answer("Blue, green", 85, 2), answer("Red, blue, green", 85, 3)
    assert images.each_read.judge(*pair, where="here", colours=COLOURS, cost=65) is None
    assert outcome(images.billed.judge(*pair, where="here", cost=65)) == "broken"


def test_a_model_that_always_names_one_colour_has_no_stale_cache():
    colours = [["red", "blue"], ["blue", "green"], ["green", "yellow"], ["yellow", "red"]]
    assert images.own_answer.judge(*[answer("Red", 85)] * 8, colours=colours) is None


def test_a_dear_picture_is_not_taken_for_a_hidden_prompt():
    budget = Budget()
    budget.settle(answer("Red", 8520), 0)
    assert (budget.tokens, budget.excess.hidden_prompt) == (8523, 0)
