import pytest

from inferproof.rules.rule import HELD, Broken
from inferproof.rules.structured_output import in_content, json_object
from tests.support.exchanges import completion, exchange


@pytest.mark.parametrize(
    ("text", "finish", "thinks", "kind"),
    [
        ('\n{"a": 1} ', "stop", False, type(HELD)),
        ('{"a": ', "stop", False, Broken),
        ("", "stop", True, Broken),
        ('{"a": ', "length", False, type(None)),
        ("\n\n  ", "length", False, type(None)),
        ("Sure, here is", "length", False, Broken),
        ("The user wants", "length", True, type(None)),
        ("<think>The user wants", "length", False, type(None)),
        ("Sorry", "content_filter", False, type(None)),
    ],
)
def test_what_counts_as_evidence(text, finish, thinks, kind):
    assert type(json_object.judge(exchange(completion(text, finish)), thinks=thinks)) is kind


def test_json_in_thoughts_that_the_cap_cut_is_not_misplaced():
    def thought(finish):
        body = completion(None, finish)
        body["choices"][0]["message"]["reasoning"] = 'Perhaps {"a": 1}'
        return exchange(body)

    assert in_content.judge(thought("length")) is None
    assert isinstance(in_content.judge(thought("stop")), Broken)
