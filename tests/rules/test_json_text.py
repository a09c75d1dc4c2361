import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inferproof.rules.json_text import canonical, json_problem, may_be_unfinished

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


@given(VALUES, st.sampled_from([None, 2]))
def test_no_start_of_valid_json_is_ruled_out(value, indent):
    text = json.dumps(value, indent=indent)
    assert all(may_be_unfinished(text[:end]) for end in range(len(text) + 1))


@pytest.mark.parametrize("text", ["Sure! {", "```json\n{", '{"a": 1} and', '{"a": 1}{"a"', "1. Red"])
def test_what_cannot_become_json(text):
    assert not may_be_unfinished(text)


@pytest.mark.parametrize("text", ["", '{"a": NaN}', '{"a": "x\ny"}', "{'a': 1}", "{}{}", "[" * 100_000])
def test_what_a_strict_parser_refuses_is_a_flaw(text):
    assert "not JSON" in json_problem(text)


def test_a_mismatch_says_where():
    schema = {"properties": {"a": {"$ref": "#/$defs/A"}}, "$defs": {"A": {"enum": [1]}}}
    assert json_problem(' {"a": 1}\n', schema) is None
    assert "$.a" in json_problem('{"a": 2}', schema)


def test_spacing_order_and_escapes_do_not_matter():
    assert canonical('{"b":"\\u00e9","a":1}') == canonical('{ "a": 1, "b": "é" }') != canonical('{"a": 1, "b": "e"}')
