"""The planting proxy changes what it is told to, and nothing else."""

import asyncio
import json
import re
import socket
import threading
from pathlib import Path

import httpx
import pytest

from inferproof.target.tolerances import Tolerance
from inferproof_base.errors import ConfigError, SetupError
from inferproof_base.processes import free_port
from inferproof_planted import DONE, Cut, Reply, catalogue, defect, dialect, select, set_text, start_planted
from inferproof_planted.events import decode
from tests.support.gateway import events_of, eventually

BODY = {"model": "simulated", "messages": [{"role": "user", "content": "Repeat: né 🙂"}], "max_tokens": 30}


@pytest.fixture
def planted(engine):
    return lambda **plants: start_planted({"base_url": engine.base_url}, **plants)


def chat(base_url, **fields):
    return httpx.post(f"{base_url}/chat/completions", json=BODY | fields, timeout=60)


def text_in(reply):
    if "event-stream" not in reply.headers["content-type"]:
        return reply.json()["choices"][0]["message"]["content"]
    return "".join(event["choices"][0]["delta"].get("content") or "" for event in events_of(reply))


@pytest.mark.parametrize("stream", [False, True])
def test_without_plants_an_answer_passes_unchanged(planted, stream):
    with planted() as proxy:
        reply = chat(proxy.base_url, stream=stream)
    assert text_in(reply) == "né 🙂"
    assert reply.headers["x-request-id"]
    assert reply.content.endswith(DONE) == stream


@pytest.mark.parametrize("body", [b"", b"{", b"[1]", b'{"model": "\xff"}', b"[" * 2000])
def test_a_broken_request_reaches_the_endpoint_as_it_is(engine, planted, body):
    with planted() as proxy:
        direct, proxied = (httpx.post(f"{url}/completions", content=body) for url in (engine.base_url, proxy.base_url))
    assert (proxied.status_code, proxied.json()) == (400, direct.json())


def test_paths_outside_the_base_url_pass_too(planted):
    with planted() as proxy:
        assert "vllm:" in httpx.get(proxy.base_url.removesuffix("/v1") + "/metrics").text


@pytest.mark.parametrize("stream", [False, True])
def test_defects_stand_nearer_to_the_endpoint_than_dialects(planted, stream):
    def adding(kind, mark):
        def hook(choice, call):
            """Adds a mark at the end."""
            if choice["finish_reason"]:
                set_text(choice, (choice.get("message") or choice["delta"]).get("content", "") + mark)

        return kind(hook)

    with planted(dialects=[adding(dialect.choice(), "2")], defects=[adding(defect.choice("a.b"), "1")]) as proxy:
        assert text_in(chat(proxy.base_url, stream=stream)) == "né 🙂12"


def test_a_hook_sees_only_its_routes_and_keeps_its_state(planted):
    @defect.request("a.b", on="models")
    def counting(call):
        """Answers with the number of calls so far."""
        call.state["calls"] = call.state.get("calls", 0) + 1
        return Reply.of(dict(call.state))

    with planted(defects=[counting]) as proxy:
        assert chat(proxy.base_url).json()["choices"]
        assert [httpx.get(f"{proxy.base_url}/{path}").json() for path in ("models", "models/x")] == [
            {"calls": 1},
            {"calls": 2},
        ]
        assert httpx.get(f"{proxy.base_url}/models-too").status_code == 404


def test_events_pass_as_they_come(planted):
    seen = threading.Event()

    @defect.stream("a.b")
    async def waiting(events, call):
        """Sends the rest only once the client has the first event."""
        yield await anext(events)
        assert await asyncio.to_thread(seen.wait, 30)
        async for event in events:
            yield event

    with (
        planted(defects=[waiting]) as proxy,
        httpx.stream("POST", f"{proxy.base_url}/chat/completions", json=BODY | {"stream": True}, timeout=60) as reply,
    ):
        for _ in reply.iter_bytes():
            seen.set()
    assert seen.is_set()


def test_a_client_that_leaves_stops_the_generation(engine, planted):
    def running():
        metrics = httpx.get(engine.base_url.removesuffix("/v1") + "/metrics").text
        return float(re.search(r"num_requests_running\{.*} (\S+)", metrics)[1])

    endless = BODY | {"stream": True, "ignore_eos": True, "max_tokens": 4000, "n": 64}
    with planted() as proxy:
        with httpx.stream("POST", f"{proxy.base_url}/chat/completions", json=endless, timeout=60) as reply:
            pieces = reply.iter_bytes()
            next(pieces)
            assert running() > 0
        eventually(lambda: running() == 0, timeout_s=4)


def test_cut_breaks_the_connection_and_is_no_crash(planted):
    @defect.stream("a.b")
    async def cutting(events, call):
        """Cuts after one event."""
        yield await anext(events)
        raise Cut

    with planted(defects=[cutting]) as proxy, pytest.raises(httpx.TransportError):
        chat(proxy.base_url, stream=True)


def test_a_hook_that_crashes_does_not_pass_for_a_defect(planted):
    @defect.whole("a.b")
    def crashing(body, call):
        """Reads a field that is not there."""
        return body["no such field"]

    with (
        pytest.raises(SetupError, match="crashing"),
        planted(defects=[crashing]) as proxy,
        pytest.raises(httpx.TransportError),
    ):
        chat(proxy.base_url)


def test_an_endpoint_that_is_down_gives_a_well_formed_502():
    with start_planted({"base_url": f"http://127.0.0.1:{free_port()}/v1"}) as proxy:
        reply = chat(proxy.base_url)
    assert (reply.status_code, reply.json()["error"]["type"]) == (502, "server_error")


def test_a_port_in_use_is_named(planted):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SetupError, match="Cannot listen"):
        planted(port=taken.getsockname()[1]).__enter__()


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_the_endpoints_events_are_read_however_they_are_cut(line_end):
    body = b'data: {"a":\ndata: "\xc3\xa9"}\n\n: note\n\ndata:[DONE]\n\n'.replace(b"\n", line_end)

    async def read():
        async def bytewise():
            for byte in body:
                yield bytes([byte])

        return [event async for event in decode(bytewise())]

    assert asyncio.run(read()) == [{"a": "é"}, b": note\n\n", DONE]


def test_dialects_declare_their_tolerances_in_the_profile(planted):
    with planted(dialects=["flat-errors, SSE_CRLF", "gzip"]) as proxy:
        assert proxy.profile["tolerances"] == ["flat-error"]
        reply = chat(proxy.base_url, stream=True)
        assert (reply.headers["content-encoding"], reply.content[-4:]) == ("gzip", b"\r\n\r\n")
        assert json.loads(chat(proxy.base_url, messages=[]).content)["object"] == "error"


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(ConfigError, match="no-done"):
        select("defect", ["no-don"])


def test_every_tolerance_has_a_dialect():
    planted = {name for plant in catalogue("dialect").values() for name in plant.tolerances}
    # That one lies in HTTP's own framing and shows only under a fault: see chaos/test_unframed_streams.py.
    assert set(Tolerance) - planted == {Tolerance.UNFRAMED_STREAM}


def test_the_manuals_example_runs():
    manual = (Path(__file__).parents[2] / "docs/planting.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1], names)
    assert names["no_done"].rules == catalogue("defect")["no-done"].rules
    assert names["numeric_error_code"].tolerances == catalogue("dialect")["numeric-error-code"].tolerances
