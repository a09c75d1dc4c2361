import pytest

from inferproof.rules.fields import Index, Name, Objects, UnixTime, fields, misfit, one_of, optional


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (Index, True, "an integer from 0"),
        (Index, 1.0, "an integer from 0"),
        (Index, "1", "an integer from 0"),
        (Name, "", "a string that is not empty"),
        (UnixTime, 1_700_000_000_000, "whole Unix seconds"),
        (Objects, [{}, None], "a list of objects"),
        (optional(Index), -1, "an integer from 0"),
        (one_of("a", "b"), {}, "'a' or 'b'"),
        (float, True, "a valid number"),
    ],
)
def test_nothing_is_coerced(kind, value, expected):
    broken = misfit({"x": value}, fields(x=kind), "a body")
    assert (broken.expected, broken.got) == (f"`x` in a body is {expected}", f"`x` is {value!r}")


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (str, {"x": "half a pair: \ud83d", "other \ud83d": 1}),
        (float, {"x": 1}),
        (optional(Name), {}),
        (optional(Name), {"x": None}),
        (Objects, {"x": [{"\ud83d": 1}]}),
    ],
)
def test_what_fits(kind, body):
    assert misfit(body, fields(x=kind), "a body") is None


def test_text_that_cannot_be_encoded_is_a_finding_and_no_crash():
    assert misfit({"x": "\ud83d"}, fields(x=one_of("a")), "a body").got == "`x` is '\\ud83d'"
