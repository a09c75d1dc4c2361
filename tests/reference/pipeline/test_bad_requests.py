"""Whatever a client sends, it gets a reply or an OpenAI error, never a 5xx."""

import copy
import json
import socket
import ssl

import httpx
import pytest
import trustme
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.gateway import KEY, MESSAGES, chunk, ending

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
SHARED = {"model": "simulated", "temperature": 1, "top_p": 1, "top_k": 5, "stream": False, "user": "u"}
CHOICES = SHARED | {"n": 1, "max_tokens": 3, "stop": ["x"], "seed": 1, "logit_bias": {"65": 1}}
CHOICES |= {"stream_options": {"include_usage": True}, "presence_penalty": 0}
VALID = {
    "chat/completions": CHOICES
    | {
        "messages": [
            {"role": "user", "name": "n", "content": [{"type": "text", "text": "hi"}]},
            {
                "role": "assistant",
                "tool_calls": [{"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
            },
            {"role": "tool", "tool_call_id": "c", "content": "ok"},
        ],
        "tools": [{"type": "function", "function": {"name": "f", "parameters": SCHEMA, "strict": True}}],
        "tool_choice": {"type": "function", "function": {"name": "f"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": SCHEMA}},
        "logprobs": True,
        "top_logprobs": 1,
    },
    "completions": CHOICES | {"prompt": [[65, 66]], "echo": True, "logprobs": 1, "best_of": 1},
    "responses": SHARED
    | {
        "input": [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "hi"}]},
            {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "ok"},
        ],
        "instructions": "i",
        "max_output_tokens": 3,
        "tools": [{"type": "function", "name": "f", "parameters": SCHEMA}],
        "tool_choice": {"type": "function", "name": "f"},
        "text": {"format": {"type": "json_schema", "name": "s", "schema": SCHEMA}},
        "include": ["message.output_text.logprobs"],
        "truncation": "auto",
        "metadata": {"k": "v"},
    },
    "embeddings": {"model": "simulated-embedding", "input": ["a"], "dimensions": 4, "encoding_format": "base64"},
    "moderations": {"model": "any", "input": [{"type": "text", "text": "a"}]},
    "batches": {"input_file_id": "f", "endpoint": "/v1/embeddings", "completion_window": "24h", "metadata": {"k": "v"}},
}
WORDS = ["type", "text", "refusal", "image_url", "input_image", "reasoning", "system", "assistant", "$ref", "$schema"]
TEXT = st.sampled_from(["", "\0", "\ud800", "#", "none", *WORDS]) | st.text(max_size=4)
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, -1, 2, 0.5, 1e308, 2**31 - 1, 2**63, 2**64, -(2**63)]) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def assert_answered(reply):
    assert reply.status_code in (200, 400, 404, 405, 413), reply.text
    assert reply.headers["x-request-id"]
    if reply.is_error:
        assert set(reply.json()["error"]) == {"message", "type", "param", "code"}


@pytest.mark.parametrize("route", VALID)
@settings(suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_change_to_a_valid_request(client, route, data):
    body = json.loads(json.dumps(VALID[route]))
    for _ in range(data.draw(st.integers(1, 2))):
        spots = places(body)
        parent, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        parent[key] = copy.deepcopy(data.draw(VALUES))
    assert_answered(client.post(route, content=json.dumps(body)))


@given(
    method=st.sampled_from(["GET", "POST", "DELETE", "PUT"]),
    path=st.sampled_from(
        ["files", "files/X", "files/X/content", "batches", "batches/X/cancel", "models/X", "usage", "X"]
    ),
    name=st.sampled_from(["limit", "after", "purpose", "request_id"]),
    odd=st.binary(min_size=1, max_size=4).map(lambda data: "".join(f"%{byte:02X}" for byte in data)),
    kind=st.sampled_from(["application/json", "multipart/form-data", "multipart/form-data; boundary=b"]),
    body=st.sampled_from([b"", b"--b\r\n", b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nx'])
    | st.binary(),
)
@settings(suppress_health_check=list(HealthCheck))
def test_any_path_query_and_bytes(client, method, path, name, odd, kind, body):
    url = f"{path.replace('X', 'x' + odd)}?{name}={odd}"
    assert_answered(client.request(method, url, content=body, headers={"Content-Type": kind}))


@pytest.mark.parametrize(
    ("content", "headers", "status"),
    [
        (b"x" * 5001, {}, 413),
        (iter([b"x" * 3000] * 2), {}, 413),
        (b'{"a":' * 65 + b"1" + b"}" * 65, {}, 400),
        (b"[" * 2500 + b"]" * 2500, {}, 400),
        (b"not gzip", {"Content-Encoding": "gzip"}, 400),
    ],
    ids=["large", "large in chunks", "deep", "very deep", "wrongly encoded"],
)
def test_limits_on_a_body(bench, content, headers, status):
    client = bench.gateway(bench.engine([]), server={"max_body_bytes": 5000})
    reply = client.post("chat/completions", content=content, headers=headers)
    assert_answered(reply)
    assert reply.status_code == status


def test_a_body_that_never_arrives_gets_408(bench):
    client = bench.gateway(bench.engine([]), server={"client_timeout_s": 0.05})
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as raw:
        head = f"POST /v1/responses HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {KEY}\r\nContent-Length: 9\r\n\r\n"
        raw.sendall(head.encode() + b"{")
        assert raw.recv(100).startswith(b"HTTP/1.1 408")


def test_broken_http_puts_no_key_in_the_log(pipeline):
    with socket.create_connection(("127.0.0.1", pipeline.config.server.port), timeout=30) as raw:
        raw.sendall(f"GET /v1/models HTTP/1.1\r\nAuthorization: Bearer {pipeline.api_key}\0\r\n\r\n".encode())
        assert b" 400 " in raw.recv(100)
    assert pipeline.api_key not in pipeline.child.log.read_text()


def test_only_known_fields_reach_the_engine(bench):
    engine = bench.engine([chunk("a"), ending()])
    bench.gateway(engine).chat(top_k=3, truncate_prompt_tokens=1, chat_template="{{ 1 }}")
    assert set(engine.bodies[0]) == {"model", "messages", "top_k", "stream", "stream_options", "cache_salt"}


def test_vllm_gets_a_top_p_that_it_accepts_and_a_cache_for_each_key(bench):
    engine = bench.engine([chunk("a"), ending()])
    bench.gateway(engine, replicas={"engine-1": {"kind": "vllm"}}).chat(top_p=0, cache_salt="second")
    assert 0 < engine.bodies[0]["top_p"] < 1e-6 and engine.bodies[0]["cache_salt"] == "first"


@pytest.mark.parametrize("own_certificate", [False, True])
def test_tls(bench, tmp_path, own_certificate):
    tls = {"local_ca": tmp_path}
    if own_certificate:
        authority, tls = trustme.CA(), {"certificate": tmp_path / "both.pem", "private_key": tmp_path / "both.pem"}
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    client = bench.gateway(bench.engine([chunk("a"), ending()]), tls=tls)
    url, body = f"{client.base_url}chat/completions", {"model": "toy", "messages": MESSAGES, "stream": True}
    trust = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    assert httpx.post(url, json=body, headers=client.headers, verify=trust).text.endswith("[DONE]\n\n")
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        httpx.post(url, json=body)
