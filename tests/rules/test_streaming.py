"""Streams that look wrong and are not, and the reverse."""

from dataclasses import replace

import pytest

from inferproof.api.exchange import Ending
from inferproof.rules.catalogue import universal_rules
from inferproof.rules.errors.requests import no_hang
from inferproof.rules.rule import HELD, Broken
from inferproof.rules.streaming.agreement import same_text, whole_characters
from inferproof.rules.streaming.arrival import incremental
from inferproof.rules.streaming.official_client import official_client
from inferproof.target.tolerances import Tolerance
from tests.support.exchanges import chunk, completion, events, exchange

ROLE, STOP = chunk({"role": "assistant"}), chunk(finish="stop")
FAILURE = {"error": {"message": "The engine failed.", "type": "server_error"}}
BLANK = {"id": "", "object": "", "created": 0, "model": ""}


def said(*pieces):
    return [chunk({"content": piece}) for piece in pieces]


def stream_of(*pieces):
    return exchange(events(ROLE, *said(*pieces), STOP, "[DONE]"))


def breaches(stream):
    judged = {rule.id: rule.judge(stream) for rule in universal_rules() if rule.area == "streaming"}
    return {name: one.tolerance for name, one in judged.items() if isinstance(one, Broken)}


@pytest.mark.parametrize("ending", [Ending.BROKEN, Ending.LEFT, Ending.TIMEOUT, Ending.OVERRUN])
def test_a_stream_that_was_cut_at_any_byte_breaks_no_rule(ending):
    body = b"".join(events(ROLE, b'data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1790000000,'))
    body += '"model":"m","choices":[{"index":0,"delta":{"content":"🙂"},"finish_reason":null}]}\n\n'.encode()
    assert not any(breaches(exchange([body[:at]], ending=ending)) for at in range(len(body)))


@pytest.mark.parametrize(
    "items",
    [
        [ROLE, *said("a"), FAILURE],
        [ROLE, *said("a"), FAILURE, "[DONE]"],
        [FAILURE],
        [ROLE, *said("ha", " ha", " ha", " ha", "ha ha ha ha"), STOP, "[DONE]"],
        [ROLE, *said("-", "--", "---", "----"), STOP, "[DONE]"],
        [ROLE, *said("data: [DONE]\n\n"), STOP, "[DONE]", b": bye\n\n\n"],
        [ROLE, b"x-trace: 17\n\n", *said("a"), STOP, "[DONE]"],
        [chunk(finish="content_filter"), "[DONE]"],
    ],
)
def test_legal_streams(items):
    assert breaches(exchange(events(*items))) == {}


def test_a_late_verdict_of_a_filter_is_only_a_dialect():
    verdict = BLANK | {"choices": [{"index": 0, "finish_reason": "content_filter", "content_filter_results": {}}]}
    found = breaches(exchange(events(ROLE, *said("a"), STOP, verdict, "[DONE]")))
    assert found == {"streaming.chunk-shape": Tolerance.BLANK_CHUNKS}


def test_text_in_a_chunk_without_an_id_is_no_dialect():
    found = breaches(exchange(events(ROLE, chunk({"content": "a"}, **BLANK), STOP, "[DONE]")))
    assert found == {"streaming.chunk-shape": None}


def test_the_official_client_is_not_asked_about_a_choice_that_begins_early():
    def whole_choice(index):
        return chunk(
            choices=[{"index": index, "delta": {"role": "assistant", "content": "a"}, "finish_reason": "stop"}]
        )

    assert official_client.judge(exchange(events(whole_choice(0), whole_choice(1), "[DONE]"))) == HELD
    assert official_client.judge(exchange(events(whole_choice(1), whole_choice(0), "[DONE]"))) is None


def test_a_character_that_the_cap_cut_is_not_damage():
    whole = exchange(completion("é 語\ufffd", "length"))
    for pieces in (["é 語"], ["é 語", "\ufffd"]):
        assert same_text.judge(whole, stream_of(*pieces)) == whole_characters.judge(whole, stream_of(*pieces)) == HELD


def test_stray_bytes_of_the_models_own_are_not_damage():
    assert whole_characters.judge(exchange(completion("é\ufffd a")), stream_of("é\ufffd a")) is None


@pytest.mark.parametrize(
    ("streams", "repeats", "proven"),
    [
        (["ab"] * 6, ["a b"] * 8, True),
        (["ab"] * 5, ["a b"] * 8, False),
        (["ab"] * 6, ["a b"] * 7 + ["a c"], False),
        (["ab", "a b"] * 6, ["a b"] * 8, False),
        (["ab", "a b"] * 6, ["a b"] * 24, True),
    ],
)
def test_texts_that_differ_count_only_against_a_steady_unstreamed_one(streams, repeats, proven):
    others = [*map(stream_of, streams), *(exchange(completion(text)) for text in repeats)]
    verdict = same_text.judge(exchange(completion("a b")), *others)
    assert isinstance(verdict, Broken) if proven else verdict is None


def timed(times_s):
    stream = stream_of(*"a" * len(times_s))
    moments = [times_s[0], *times_s, times_s[-1], times_s[-1]]
    return replace(stream, reads=tuple((at_s, data) for at_s, (_, data) in zip(moments, stream.reads, strict=True)))


def paced(first_s, step_s, count=60):
    return timed([first_s + step_s * position for position in range(count)])


SHORT = paced(0.02, 0.01, 2)


@pytest.mark.parametrize(
    ("longs", "verdict"),
    [
        ([paced(0.02, 0.01)], "Held"),
        ([paced(0.62, 0)] * 4, "Broken"),
        ([paced(0.62, 0.002)] * 4, "Broken"),  # played back
        ([timed([0.22] * 20 + [0.42] * 20 + [0.62] * 20)] * 4, "Broken"),  # in blocks
        ([timed([0.02] + [0.62] * 59)] * 4, "Broken"),  # only the start is flushed
        ([timed([0.02] + [0.62] * 59)] * 3 + [paced(0.02, 0.01)], "Held"),
        ([paced(0.62, 0)] * 3, "NoneType"),
        ([paced(0.021, 0)] * 4, "NoneType"),  # too fast to tell
        ([paced(0.9, 0)] * 3 + [paced(0.02, 0.01)], "Held"),  # the client was busy
        ([paced(0.17, 0.16, 4)] * 4, "NoneType"),  # many tokens a chunk
    ],
)
def test_arrival(longs, verdict):
    assert type(incremental.judge(*(one for long in longs for one in (SHORT, long)))).__name__ == verdict


def test_a_stream_that_is_left_open_after_its_finish_hangs_and_a_slow_one_does_not():
    def timed_out(*chunks):
        return replace(exchange(events(*chunks), ending=Ending.TIMEOUT), ended_s=15.0)

    open_ended, slow = timed_out(chunk({"content": "Hi"}, "stop")), timed_out(chunk({"content": "Hi"}))
    control = exchange(completion())
    assert isinstance(no_hang.judge(open_ended, control, open_ended), Broken)
    assert no_hang.judge(slow, control, slow) is None
    assert no_hang.judge(open_ended, replace(control, ended_s=2.0), open_ended) is None
