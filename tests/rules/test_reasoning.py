import pytest

from inferproof.rules.rule import HELD, Broken
from inferproof.rules.sampling.reasoning import reasoning_apart, same_reasoning
from tests.support.exchanges import chunk, completion, events, exchange


def whole(text, **thoughts):
    body = completion(text)
    body["choices"][0]["message"] |= thoughts
    return exchange(body)


def test_thoughts_that_stay_in_the_content_are_a_dialect():
    assert reasoning_apart.judge(whole("<think>Hm.</think>Yes")) is None


@pytest.mark.parametrize(("thoughts", "text"), [("Yes.", "Yes."), ("I could write a <think> tag, but will not.", "No")])
def test_a_model_may_answer_what_it_thought_and_think_of_tags(thoughts, text):
    assert reasoning_apart.judge(whole(text, reasoning=thoughts)) == HELD


def test_a_tag_at_the_seam():
    assert isinstance(reasoning_apart.judge(whole("Yes", reasoning="Hm.</think>\n")), Broken)


def test_one_shared_field_is_enough():
    streamed = exchange(events(chunk({"reasoning": "Hm."}), chunk({"content": "Yes"}, "stop"), "[DONE]"))
    assert same_reasoning.judge(whole("Yes", reasoning="Hm.", reasoning_content="Hm."), streamed) == HELD
    assert isinstance(same_reasoning.judge(whole("Yes", reasoning_content="Hm."), streamed), Broken)
