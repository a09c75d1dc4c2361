"""Server-Timing, metrics and traces."""

import dataclasses
import http.server
import queue
import re
import threading

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from inferproof_reference.config import Delays, Server
from tests.support.gateway import GOOD

STAGES = list(Delays.model_fields)


def durations(timing):
    return {stage: float(ms) for stage, ms in re.findall(r"(\w+);dur=([\d.]+)", timing)}


@pytest.mark.parametrize("stage", STAGES)
def test_a_delay_shows_in_its_stage_in_both_modes(bench, stage):
    client = bench.gateway(bench.engine(GOOD), delays_ms={stage: 60})
    *_, comment, done, _ = client.chat(stream=True).text.split("\n\n")
    assert comment.startswith(": server-timing: ") and done == "data: [DONE]"
    for timing in (comment, client.chat().headers["server-timing"]):
        assert durations(timing)[stage] > 58


def test_without_timing_headers_no_hint_is_left(bench):
    client = bench.gateway(bench.engine(GOOD), server={"timing_headers": False})
    for reply in (client.chat(), client.chat(stream=True), client.chat(n=0)):
        assert "timing" not in f"{reply.headers}{reply.text}".lower()
    assert client.metric("inferproof_stage_seconds") == 0


def test_metrics_count_requests_and_tokens(bench):
    client = bench.gateway(bench.engine(GOOD))
    client.chat()
    client.get("anything/at/all")
    assert client.metric('inferproof_requests_total{route="/v1/chat/completions",status="200"}') == 1
    assert client.metric('inferproof_requests_total{route="unknown",status="404"}') == 1
    assert client.metric('inferproof_tokens_total{kind="completion",model="toy"}') == 3
    assert client.metric('inferproof_stage_seconds_count{stage="tokenizer"}') == 1


def test_spans_reach_a_collector_within_the_callers_trace(bench, monkeypatch):
    exports = queue.Queue()

    class Collector(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            exports.put(ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
    with http.server.HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{collector.server_port}/v1/traces"
        client = bench.gateway(bench.engine(GOOD), tracing={"otlp_url": url})
        client.headers["traceparent"] = f"00-{'ab' * 16}-{'cd' * 8}-01"
        client.chat()
        spans = {}
        while "POST /v1/chat/completions" not in spans:
            spans |= {span.name: span for span in exports.get(timeout=30).resource_spans[0].scope_spans[0].spans}
        collector.shutdown()
    assert set(spans) >= set(STAGES) - {"decode"}
    assert {span.trace_id.hex() for span in spans.values()} == {"ab" * 16}


def test_metrics_need_a_key_unless_they_stay_on_this_machine(bench, monkeypatch):
    hosts = ["::1", "localhost", "0.0.0.0", "gateway"]
    assert [host for host in hosts if Server(host=host).is_loopback] == hosts[:2]
    local = bench.gateway(bench.engine(GOOD))
    monkeypatch.setattr(Server, "is_loopback", False)
    public, keyless = bench.gateway(bench.engine(GOOD)), {"Authorization": ""}
    asked = [(local, keyless), (local, keyless | {"X-Forwarded-For": "a"}), (public, keyless), (public, {})]
    statuses = [client.get(f"{client.origin}/metrics", headers=headers).status_code for client, headers in asked]
    assert statuses == [200, 401, 401, 200]


def test_an_unknown_window_is_neither_published_nor_enforced(bench):
    client = bench.gateway(dataclasses.replace(bench.engine(GOOD).facts, context_window=None, tokenizer=None))
    assert "context_window" not in client.get("models/toy").json()
    assert client.chat(messages=[{"role": "user", "content": "word " * 40_000}]).status_code == 200
