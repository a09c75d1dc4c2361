"""A gateway that does nothing wrong is never failed, however it differs from ours."""

import asyncio
import contextlib
import dataclasses
import time

import httpx
import pytest

from inferproof.chaos.burst import find_slots
from inferproof.chaos.confirming import run_scenario
from inferproof.chaos.scenario import default_scenarios
from inferproof.chaos.toxiproxy import Address
from inferproof.report.digest import Digest
from inferproof.results.baseline import baseline_of, mark_known_fault
from inferproof.results.gate import exit_status
from inferproof.target.profile import KnownFailure
from inferproof_base.processes import Child, free_port, port_is_open
from inferproof_planted import Cut, Reply, dialect, set_text, text_of
from tests.support.faults import broken, explained, own_gateway_rig, scenario

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass http://{upstream}; proxy_buffering off; proxy_read_timeout 2s; proxy_http_version {http};
    }}
  }}
}}
"""


@contextlib.contextmanager
def nginx_rig(folder, http):
    port, upstream = free_port(), Address.local()
    (folder / "nginx.conf").write_text(NGINX.format(port=port, upstream=upstream, http=http))
    with Child("nginx", ["nginx", "-e", "stderr", "-p", str(folder), "-c", "nginx.conf"], folder / "log") as nginx:
        nginx.wait_until(lambda: port_is_open(port), 30)
        with own_gateway_rig(f"http://127.0.0.1:{port}/v1", [upstream]) as rig:
            yield rig


def test_plain_nginx_fails_no_scenario(tmp_path):
    with nginx_rig(tmp_path, "1.1") as rig:
        results = [run_scenario(rig, one) for one in default_scenarios() if rig.obstacle(one) is None]
    assert len(results) >= 25
    assert [explained(result) for result in results if result.verdict not in ("pass", "warn")] == []
    # Its error pages are HTML, and it does not read the events that it relays.
    assert {name for result in results for name in broken(result)} == {
        "errors.fault-shape",
        "streaming.early-end-shows",
    }


def test_nginx_over_http_1_0_is_told_why_it_cannot_see_a_cut(tmp_path):
    with nginx_rig(tmp_path, "1.0") as rig:
        result = run_scenario(rig, scenario("engine-crash-mid-stream"))
    assert broken(result) == {"streaming.early-end-shows": "warn"}
    assert "HTTP/1.0" in result.findings[0].finding.got
    assert result.official_client.misled
    report = rig.job.report
    report.faults = [result]
    assert exit_status(report) == 3 and "a damaged reply looked complete" in Digest(report).headline
    entries = [KnownFailure(id=name, reason="1.0", breaches=them) for name, them in baseline_of(report, []).items()]
    mark_known_fault(result, entries)
    assert exit_status(report) == 0


@dialect.around()
async def circuit_breaker(call):
    """After a failure, calls are refused for a second and a half."""
    if time.monotonic() < call.state.get("open_until", 0):
        return Reply.refusal(503, "No healthy upstream.")
    reply = await call.forward()
    if not reply.ok:
        call.state["open_until"] = time.monotonic() + 1.5
    return reply


@dialect.around()
async def careful_retries(call):
    """A failure before any text is tried again, twice."""
    for _ in range(3):
        reply = await call.forward()
        if reply.ok or reply.status == 429:
            return reply
        await asyncio.sleep(0.05)
    return reply


@dialect.around()
async def canned_fallback(call):
    """When the upstream fails, another model answers."""
    reply = await call.forward()
    if reply.ok or call.streamed:
        return reply
    choice = {"index": 0, "message": {"role": "assistant", "content": "From elsewhere."}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 30, "completion_tokens": 3, "total_tokens": 33}
    head = {"id": "c", "object": "chat.completion", "created": int(time.time()), "model": call.body["model"]}
    return Reply.of(head | {"choices": [choice], "usage": usage})


@dialect.stream()
async def asks_to_continue(events, call):
    """After a break, the model is asked to go on from the text so far."""
    text = ""
    try:
        async for event in events:
            text += "".join(map(text_of, event["choices"])) if isinstance(event, dict) else ""
            yield event
    except Cut:
        messages = [*call.body["messages"], {"role": "assistant", "content": text}]
        async for event in (await call.forward(messages=messages, max_tokens=16)).events:
            for choice in event["choices"] if isinstance(event, dict) else []:
                choice["delta"].pop("role", None)
            yield event


@dialect.choice()
def rewrites_text(choice, call):
    """A guardrail changes the text."""
    if text_of(choice):
        set_text(choice, text_of(choice).upper())


@pytest.mark.parametrize(
    ("behaviour", "name"),
    [
        (careful_retries, "engine-503"),
        (careful_retries, "engine-503-once"),
        (canned_fallback, "engine-500"),
        (rewrites_text, "engine-sliced"),
        (rewrites_text, "engine-cut-mid-stream"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_other_ways_to_be_right(gateway, switchboard, behaviour, name):
    with switchboard.acting_as(behaviour):
        result = run_scenario(gateway, scenario(name))
    assert result.verdict == "pass", explained(result)


def test_a_continuation_is_not_a_repeat(gateway, switchboard):
    with switchboard.acting_as(asks_to_continue):
        result = run_scenario(gateway, scenario("engine-crash-mid-stream"))
    assert result.upstream.amplification == 2
    assert not {"streaming.one-attempt", "streaming.cut-shows", "usage.once-under-fault"} & set(broken(result))


def test_a_cool_down_is_measured_and_not_blamed(gateway, switchboard):
    with switchboard.acting_as(circuit_breaker):
        result = run_scenario(gateway, scenario("engine-500"))
    assert result.verdict == "pass", explained(result)
    assert result.recovery_ms > 0


def test_one_stray_error_is_not_blamed_on_the_fault(gateway, switchboard):
    @dialect.request()
    def fails_once(call):
        """The second unstreamed call, which is the first after the steady state, fails."""
        call.state["calls"] = call.state.get("calls", 0) + (not call.streamed)
        return Reply.refusal(500, "A hiccup.") if call.state["calls"] == 2 and not call.streamed else None

    slow = {"link": "gateway-engine", "kind": "latency", "latency_ms": 30}
    with switchboard.acting_as(fails_once):
        result = run_scenario(gateway, scenario(fault=slow, expect={"served": True}))
    assert result.verdict == "pass", explained(result)
    assert "errors.rides-out" in result.reason


def test_a_limit_on_the_rate_is_not_taken_for_slots(gateway, switchboard):
    @dialect.request()
    def thirty_calls(call):
        """Only 30 calls are served."""
        call.state["calls"] = call.state.get("calls", 0) + 1
        return Reply.refusal(429, "Too many requests.") if call.state["calls"] > 30 else None

    with switchboard.acting_as(thirty_calls):
        assert find_slots(gateway) is None


def test_waiting_on_a_silent_upstream_is_open_until_a_deadline_is_declared(gateway, monkeypatch):
    monkeypatch.setattr("inferproof.chaos.trial._PATIENCE_IN_SILENCE_S", 0.5)
    undeclared = run_scenario(gateway, scenario("engine-black-hole"))
    assert undeclared.verdict == "inconclusive"
    assert "--timeout" in undeclared.reason

    gateway.promises = dataclasses.replace(gateway.promises, deadline_s=0.3)
    assert broken(run_scenario(gateway, scenario("engine-black-hole"))) == {"errors.deadline": "fail"}


def test_the_key_that_a_gateway_sends_upstream_is_masked(gateway):
    url = f"http://{gateway.upstream.addresses[0]}/v1/models"
    for key in ("sk-of-the-gateway", "none"):
        httpx.get(url, headers={"authorization": f"Bearer {key}"}, trust_env=False)
    assert gateway.job.target.redactor.text("sk-of-the-gateway none") == "***************** none"
