import sys
from itertools import accumulate

import pytest

from inferproof.load.outcome import Outcome, outcome_of
from inferproof.load.sending import skimming
from inferproof.load.sending.response import Response
from tests.support.exchanges import chat_request, chunk, events
from tests.support.loading import run_generator
from tests.support.scripted_endpoint import scripted_endpoint

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


def framed(*items):
    return b"".join(b"%x\r\n%s\r\n" % (len(data), data) for data in events(*items))


def skim(gaps_ms, *, silent=0, limit_ms=None, streams=100):
    """On a clock of its own, as Connection would. The first gap is the TTFT, and the stream ends 30 ms late."""
    policy = skimming.Skimming(limit_ms, lambda: streams)
    policy.learn([Outcome(0, 0, 1, decode_s=0.99, chunks=100, cap=100)])
    response = Response(chat_request(stream=True, max_tokens=100), None)
    tokens = [framed(chunk({"content": "" if number < silent else " a"})) for number in range(len(gaps_ms))]
    writes = [HEAD + framed(chunk({"role": "assistant"})), *tokens, framed(chunk({}, "stop"), "[DONE]") + b"0\r\n\r\n"]
    coming, until_s = list(zip(accumulate(ms / 1000 for ms in [0, *gaps_ms, 30]), writes, strict=True)), 0
    while coming:
        put_off = [write for write in coming if write[0] <= until_s]
        read = put_off or coming[:1]
        coming, response.at_s = coming[len(read) :], read[-1][0]
        response.feed(b"".join(data for _, data in read), bool(put_off))
        if pause_s := policy.pause_s(response):
            until_s = response.at_s + pause_s + 0.007  # a look is a little late
    exchange = response.exchange()
    policy.estimate_token_times(exchange)
    return outcome_of(exchange, 0, 0, states_finish=True), len(exchange.reads)


@pytest.mark.parametrize(("stall_ms", "limit_ms"), [(250, None), (700, None), (100, 100), (60, 60)])
@pytest.mark.parametrize("before", range(40, 100, 3))
def test_the_first_token_the_last_and_a_long_stall_keep_their_times(stall_ms, limit_ms, before):
    gaps_ms = [200, *[9, 11] * 49, 10]
    gaps_ms[before] = stall_ms
    outcome, reads = skim(gaps_ms, limit_ms=limit_ms)
    measured = outcome.ttft_s, outcome.decode_s, outcome.stall_s, outcome.chunks
    assert measured == pytest.approx((0.2, sum(gaps_ms[1:]) / 1000, stall_ms / 1000, 100))
    assert reads < 50


@pytest.mark.parametrize("before", range(1, 74, 3))
def test_a_long_stall_is_seen_though_the_stream_then_catches_up(before):
    gaps_ms = [200, *[10] * 99]
    gaps_ms[before : before + 25] = [250, *[0] * 24]
    outcome, _ = skim(gaps_ms)
    assert (outcome.stall_s, outcome.decode_s) == pytest.approx((0.25, 0.99))


@pytest.mark.parametrize("before", range(1, 99, 7))
def test_a_short_stall_is_estimated(before):
    gaps_ms = [200, *[10] * 99]
    gaps_ms[before] = 120
    assert skim(gaps_ms)[0].stall_s == pytest.approx(0.12, rel=0.15)


@pytest.mark.parametrize("gap_ms", [4, 7, 20, 40])
def test_a_stream_at_another_pace_than_the_usual_is_timed_as_it_is(gap_ms):
    outcome, _ = skim([200] + [gap_ms] * 99)
    assert (outcome.ttft_s, outcome.itl_s, outcome.stall_s) == pytest.approx((0.2, gap_ms / 1000, gap_ms / 1000))


def test_a_steady_stream_takes_few_reads():
    assert skim([200] + [10] * 99)[1] <= 10


def test_events_without_text_do_not_hide_the_first_token():
    assert skim([10] * 30 + [3] + [10] * 69, silent=30)[0].ttft_s == pytest.approx(0.303)


@pytest.mark.parametrize("tokens", [3, 12, 23, 30, 53])
def test_a_reply_that_ends_early_keeps_its_pace(tokens):
    outcome, _ = skim([200] + [10] * (tokens - 1))
    assert (outcome.itl_s, outcome.stall_s) == pytest.approx((0.01, 0.01), rel=0.015)


def test_a_few_streams_are_read_token_by_token():
    assert skim([10] * 100, streams=8)[1] == 102


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux stamps the reads of a TCP socket")
def test_a_skimmed_load_loses_nothing_and_says_so(monkeypatch):
    monkeypatch.setattr(skimming, "_LEAST_STREAMS", 1)
    with scripted_endpoint(lambda number, _: number == 9 and {"fault": "cut"}, gap_s=0.003) as endpoint:
        load = run_generator(endpoint.url, users=2, requests=8, calls={"output_tokens": 80})
    assert (load.requests, load.errors, load.output_tokens) == (len(endpoint.bodies), 1, endpoint.tokens)
    assert any("under 250 ms" in note for note in load.notes)
