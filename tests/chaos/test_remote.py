"""Any endpoint, with faults on our own side only."""

import contextlib
import select
import socket
import socketserver
import threading

import pytest

from inferproof.api.exchange import Ending
from inferproof.chaos.confirming import run_scenario
from inferproof.chaos.run import run_chaos
from inferproof.chaos.setups.remote import remote_rig
from inferproof_base.errors import ConfigError
from inferproof_planted import Reply, dialect, start_planted
from inferproof_reference.launch import start_pipeline
from tests.support.faults import explained, job_for, scenario


@pytest.fixture(scope="module")
def secured(engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    with start_pipeline(engine, folder, {"tls": {"local_ca": folder / "ca"}}) as pipeline:
        yield pipeline


def test_every_client_fault_strikes_over_https(secured):
    with job_for(env=secured.env, **secured.profile) as job:
        run_chaos(job, schedules=0)
    results = {result.id: result for result in job.report.faults}
    assert len(results) >= 10
    assert [explained(result) for result in results.values() if result.verdict != "pass"] == []
    assert {(result.link, result.setup, result.struck) for result in results.values()} == {
        ("client-gateway", "remote", True)
    }
    assert results["client-latency"].official_client.outcome == "returned the whole reply"
    assert results["client-reset-mid-stream"].official_client.outcome.endswith("after some text")
    assert results["client-reset-mid-stream"].error_rate == 1
    assert "Timeout" in results["client-black-hole"].official_client.outcome
    assert results["client-leaves-early"].official_client.attempts == 2


def test_the_certificate_is_checked_against_the_targets_own_name(secured):
    with job_for(env=secured.env, **secured.profile) as job, remote_rig(job) as rig:
        # The same server through the same route, under a name that its certificate does not have.
        job.target.base_url = job.target.base_url.replace("127.0.0.1", "elsewhere.invalid")
        exchange = rig.caller.start(stream=False, timeout_s=30).exchange.result()
    assert exchange.ending is Ending.NO_CONNECTION
    assert "CERTIFICATE_VERIFY_FAILED" in exchange.problem


class _Tunnel(socketserver.StreamRequestHandler):
    """An HTTP proxy that leads to one port on loopback."""

    def handle(self):
        self.server.asked.append(self.rfile.readline().split()[:2])
        while self.rfile.readline().strip():
            pass
        with socket.create_connection(("127.0.0.1", self.server.onward)) as onward, contextlib.suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {self.connection: onward, onward: self.connection}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(data)


def test_the_profiles_proxy_is_still_used(secured):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Tunnel) as proxy:
        proxy.asked, proxy.onward, proxy.daemon_threads = [], secured.config.server.port, True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        with job_for(env=secured.env, proxy=f"http://127.0.0.1:{proxy.server_address[1]}", **secured.profile) as job:
            _ = job.preflight
            proxy.asked.clear()
            run_chaos(job, scenarios=[scenario("client-leaves-early", traffic={"calls": 1})])
        proxy.shutdown()
    assert job.report.faults[0].verdict == "pass", explained(job.report.faults[0])
    assert proxy.asked.count([b"CONNECT", f"127.0.0.1:{proxy.onward}".encode()]) >= 5


def test_the_key_goes_in_its_own_header_and_stream_options_may_be_refused(engine):
    seen = set()

    @dialect.request()
    def older_api(call):
        """Refuses stream_options."""
        seen.add((call.headers.get("authorization"), call.headers.get("api-key")))
        return Reply.refusal(400, "Unknown field stream_options.") if "stream_options" in call.body else None

    with (
        start_planted({"base_url": engine.base_url}, dialects=[older_api]) as proxy,
        job_for(proxy.base_url, {"INFERPROOF_API_KEY": "the-secret"}, api_key_header="api-key") as job,
    ):
        run_chaos(job, scenarios=[scenario("client-latency")])
    assert job.report.faults[0].verdict == "pass", explained(job.report.faults[0])
    assert seen == {(None, "the-secret")}


def test_a_fault_that_does_not_strike_is_no_pass(engine):
    never = {"link": "client-gateway", "kind": "cut", "after_bytes": 10**8}
    with job_for(engine.base_url) as job, remote_rig(job) as rig:
        result = run_scenario(rig, scenario(fault=never))
        assert (result.verdict, result.struck) == ("inconclusive", False)

        proxy = rig.links["client-gateway"].proxies[0]
        proxy.wake = lambda name: None
        slow = {"link": "client-gateway", "kind": "latency", "latency_ms": 30_000}
        result = run_scenario(rig, scenario(fault=slow))
        assert (result.verdict, result.struck) == ("inconclusive", False)


def test_a_scenario_on_a_link_out_of_reach_is_refused(engine):
    with job_for(engine.base_url) as job, pytest.raises(ConfigError, match="--upstream-listen"):
        run_chaos(job, scenarios=[scenario("engine-down")])
