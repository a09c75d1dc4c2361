"""Tokens that come one at a time, and so may take the bypass."""

import gc
import threading
from types import SimpleNamespace

import pytest

from inferproof_reference.generation import Generation
from inferproof_reference.upstream.bypass import Bypass
from tests.support.gateway import RESET, chunk, ending, events_of, eventually


def paced(*steps, gap_s=0.02):
    return [item for step in steps for item in (step, gap_s)]


def text_of(reply):
    return "".join(one["delta"].get("content") or "" for event in events_of(reply) for one in event.get("choices", ()))


@pytest.fixture
def bypassed(monkeypatch):
    taken, pass_on = [], Generation._pass_on

    def watched(generation, event):
        return pass_on(generation, event) and not taken.append(event)

    monkeypatch.setattr(Generation, "_pass_on", watched)
    return taken


def test_tokens_keep_their_order_whichever_way_they_go(bench, bypassed):
    split = chunk("4")
    steps = chunk("0"), chunk("1"), chunk("2") + chunk("3"), split[:9], split[9:], chunk("5"), b": ping\n\n", chunk("6")
    gateway = bench.gateway(bench.engine([*paced(*steps, chunk("EN"), chunk("7"), chunk("8")), ending()]))
    for _ in range(2):  # the second has the first's connection
        assert text_of(gateway.chat(stream=True, stop="END")) == "0123456EN78"
    assert bypassed


def test_a_stop_in_paced_tokens_ends_the_reply(bench):
    engine = bench.engine([*paced(*map(chunk, ["a", "b", "E", "N", "D", "c"])), threading.Event()])
    assert text_of(bench.gateway(engine).chat(stream=True, stop="END")) == "ab"
    eventually(lambda: not engine.running)


def test_paced_tokens_are_no_silence(bench, bypassed):
    engine = bench.engine([*paced(*[chunk("1")] * 30, gap_s=0.05), ending()])
    assert text_of(bench.gateway(engine, upstream={"idle_timeout_s": 1}).chat(stream=True)) == "1" * 30
    assert bypassed


@pytest.mark.parametrize("fault", [RESET, threading.Event(), b'data: {"error": {"message": "Dead."}}\n\n'])
def test_an_engine_that_fails_after_paced_tokens_is_noticed(bench, fault):
    engine = bench.engine([*paced(*[chunk("1")] * 3), fault])
    reply = bench.gateway(engine, upstream={"idle_timeout_s": 1}).chat(stream=True)
    assert (text_of(reply), "error" in events_of(reply)[-1]) == ("111", True)


def test_a_paced_call_is_freed_without_the_collector(bench, bypassed):
    gateway = bench.gateway(bench.engine([*paced(*[chunk("1")] * 5), ending()]))
    gc.collect()
    gc.disable()
    try:
        assert text_of(gateway.chat(stream=True)) == "11111"
        eventually(
            lambda: not any(type(one) is Generation and one.answer.text == "11111" for one in gc.get_objects()), 5
        )
    finally:
        gc.enable()
    assert bypassed


def test_only_a_whole_chunk_between_chunks_is_taken():
    parsed, taken, alone = [], [], b"9\r\ndata: 1\n\n\r\n"
    protocol = SimpleNamespace(data_received=parsed.append)
    transport = SimpleNamespace(get_protocol=lambda: protocol, set_protocol=lambda _: None)
    bypass = Bypass(transport, SimpleNamespace(on_eof=lambda _: None), lambda payload: not taken.append(payload))
    reads = [alone, b"1", alone, b"1" + alone, alone * 2]  # the first begins it, and the third is inside a size
    for data in (*reads, alone):
        bypass.open = True
        bypass.data_received(data)
    assert (parsed, taken) == (reads, [b"1"])
