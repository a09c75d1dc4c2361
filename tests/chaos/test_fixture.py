"""`inferproof_faults`, used as a user's own tests would."""

import socket

import httpx
import openai
import pytest

from inferproof.api.exchange import Ending
from inferproof_base.errors import ConfigError

STORY = {"model": "simulated", "messages": [{"role": "user", "content": "Write a long story."}], "max_tokens": 40}


def test_a_link_breaks_for_the_length_of_the_block(inferproof_faults, engine):
    link = inferproof_faults.link(engine.base_url)
    client = openai.OpenAI(base_url=link.base_url, api_key="any", max_retries=0)
    with link.inject("cut", after_bytes=900), pytest.raises(openai.APIConnectionError):
        list(client.chat.completions.create(**STORY, stream=True))
    assert client.chat.completions.create(**STORY).choices[0].finish_reason == "length"
    with link.inject("down"), pytest.raises(httpx.ConnectError):
        link.http_client().get(f"{engine.base_url}/models")


def test_an_upstream_fails_on_cue_and_counts_attempts(inferproof_faults):
    upstream = inferproof_faults.upstream()
    client = openai.OpenAI(base_url=upstream.base_url, api_key="any", max_retries=1)
    with upstream.inject("status", status=503, attempts=1):
        assert client.chat.completions.create(**STORY | {"model": "mine"}).model == "mine"
    assert [(attempt.status, attempt.ending) for attempt in upstream.attempts] == [
        (503, Ending.COMPLETE),
        (200, Ending.COMPLETE),
    ]

    chunks = []
    with upstream.inject("cut", when="mid-stream", after_bytes=10), pytest.raises(openai.APIConnectionError):
        chunks.extend(client.chat.completions.create(**STORY, stream=True))
    assert 0 < len(chunks) < 10

    with pytest.raises(AssertionError, match="never struck"), upstream.inject("down", when="mid-stream"):
        pass


def test_a_reset_in_mid_stream_is_a_real_reset(inferproof_faults, engine):
    upstream = inferproof_faults.upstream(engine_url=engine.base_url)
    request = httpx.Request("POST", upstream.base_url, json=STORY | {"stream": True})
    head = f"POST /v1/chat/completions HTTP/1.1\r\nhost: a\r\ncontent-length: {len(request.content)}\r\n\r\n"
    with (
        upstream.inject("reset", when="mid-stream"),
        socket.create_connection((request.url.host, request.url.port), timeout=30) as connection,
    ):
        connection.sendall(head.encode() + request.content)
        with pytest.raises(ConnectionResetError):
            while connection.recv(4096):
                pass


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("latncy", {}, "Did you mean 'latency'"),
        ("latency", {"latency": 5}, "Did you mean 'latency_ms'"),
        ("status", {"status": 500}, r"upstream\(\)"),
        ("reset", {"when": "mid-stream"}, "only an upstream can hold"),
        ("kill", {}, "Only a program that inferproof started"),
    ],
)
def test_a_fault_that_cannot_work_is_refused(inferproof_faults, engine, kind, settings, message):
    with pytest.raises(ConfigError, match=message), inferproof_faults.link(engine.base_url).inject(kind, **settings):
        pass
