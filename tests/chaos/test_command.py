"""`inferproof chaos`, as a user runs it."""

import contextlib
import os
import signal
import subprocess

import httpx
import psutil
import pytest

from inferproof.chaos.invariants import all_invariants
from inferproof.chaos.run import run_chaos
from inferproof.chaos.scenario import find_scenarios, shipped_files
from inferproof.chaos.setups.gateway import gateway_rig
from inferproof.chaos.toxiproxy import Address
from inferproof.chaos.waiting import wait_for
from inferproof_base.errors import ConfigError, SetupError
from inferproof_base.processes import free_port
from inferproof_base.progress import Progress
from inferproof_planted import start_planted
from tests.support import fault_defects
from tests.support.commands import COMMAND, inferproof, read_report, write_profile
from tests.support.faults import explained, job_for, scenario
from tests.support.scripted_endpoint import scripted_endpoint


def test_the_reference_pipeline_survives_the_default_set(tmp_path):
    done = inferproof("chaos", "--out", tmp_path, "--seed", 1, timeout=900)
    report = read_report(tmp_path)
    faults = {fault["id"]: fault for fault in report["faults"]}
    assert [fault for fault in faults.values() if fault["verdict"] != "pass" or not fault["struck"]] == []
    assert done.returncode == 0
    assert report["target"]["simulated"]
    assert set(faults) == {*shipped_files(), "schedule-1", "schedule-2"}
    # No invariant passes for want of a case.
    assert {name for fault in faults.values() for name in fault["held"]} == set(all_invariants())
    assert faults["engine-down"]["client_saw"][0]["saw"] == "HTTP 503 engine_unavailable"
    assert faults["engine-down"]["error_rate"] == 1
    assert faults["engine-down"]["official_client"]["outcome"] == "raised openai.InternalServerError"
    assert faults["engine-long-prefill"]["added_latency_ms"] > 0
    assert faults["engine-503-once"]["upstream"]["amplification"] == 2
    assert faults["engine-flapping-under-load"]["load"]["errors"] > 0


@pytest.mark.parametrize("route", ["completions", "responses", "messages"])
def test_a_fault_is_judged_on_the_route_that_is_named(route, tmp_path):
    done = inferproof("chaos", "--route", route, "--scenario", "engine-cut-mid-stream", "--out", tmp_path, timeout=300)
    [fault] = read_report(tmp_path)["faults"]
    assert (done.returncode, fault["verdict"], fault["struck"]) == (0, "pass", True)
    assert f"{route} alone" in (tmp_path / "report.md").read_text()


@pytest.mark.vllm
def test_the_reference_pipeline_survives_on_vllm(vllm_engine):
    """One fault of each sort. The whole set is too slow on a CPU; `inferproof chaos --engine vllm` runs it."""
    names = ["client-leaves-mid-stream", "engine-reset-mid-stream", "redis-down"]
    with job_for(vllm_engine.base_url) as job:
        run_chaos(job, engine=vllm_engine, scenarios=find_scenarios(names))
    assert len(job.report.faults) == len(names)
    assert [explained(result) for result in job.report.faults if result.verdict != "pass"] == []


def test_without_redis_only_its_scenarios_are_left_open(engine, monkeypatch):
    def missing(progress):
        raise SetupError("redis-server is not on PATH.")

    monkeypatch.setattr("inferproof_reference.redis_server.find_redis", missing)
    monkeypatch.setattr(
        "inferproof.chaos.run.default_scenarios", lambda: find_scenarios(["redis-down", "engine-reset-mid-stream"])
    )
    with job_for(engine.base_url) as job:
        run_chaos(job, engine=engine, schedules=0)
    assert [result.verdict for result in job.report.faults] == ["inconclusive", "pass"]
    assert "Install redis-server" in job.report.faults[0].reason
    assert ["Install redis-server" in gap.cure for gap in job.report.gaps] == [True]


def test_a_mistake_in_the_pipeline_table_is_found_before_any_fault(engine):
    mistaken = scenario("engine-down", pipeline={"limiter": {"timeout": 1}})
    with job_for(engine.base_url) as job, pytest.raises(ConfigError, match="Did you mean 'timeout_s'"):
        run_chaos(job, engine=engine, scenarios=[scenario("engine-500"), mistaken])
    assert job.budget.requests == 0


def test_a_users_gateway_before_their_engine_fails_the_run_unless_the_failure_is_known(engine, tmp_path):
    port, key = free_port(), "sk-a-key-that-must-stay-secret"
    upstream = ["--upstream-listen", f"127.0.0.1:{port}", "--upstream", engine.base_url]
    arguments = [*upstream, "--scenario", "engine-crash-mid-stream", "--out", tmp_path]
    with start_planted({"base_url": f"http://127.0.0.1:{port}/v1"}, defects=[fault_defects.invents_a_finish]) as proxy:
        assert inferproof("chaos", proxy.base_url, *arguments, env={"INFERPROOF_API_KEY": key}).returncode == 1
        [fault] = read_report(tmp_path)["faults"]
        assert (fault["verdict"], fault["link"], fault["setup"]) == ("fail", "gateway-engine", "gateway")
        assert fault["official_client"]["misled"]
        assert not any(key in path.read_text() for path in tmp_path.iterdir())

        known = [{"id": "streaming.cut-shows", "reason": "Reported to the vendor."}]
        assert (
            inferproof("chaos", write_profile(tmp_path, proxy.profile, known_failures=known), *arguments).returncode
            == 0
        )


def test_a_gateway_that_listens_only_once_its_upstream_is_healthy_is_waited_for(engine):
    port, upstream = free_port(), Address("127.0.0.1", free_port())
    with contextlib.ExitStack() as stack, job_for(f"http://127.0.0.1:{port}/v1") as job:

        class StartsLate(Progress):
            def status(self, text):
                if text.startswith("Waiting") and httpx.get(f"http://{upstream}/health").is_success:
                    stack.enter_context(start_planted({"base_url": f"http://{upstream}/v1"}, port=port))

        job.progress = StartsLate()
        with gateway_rig(job, [upstream], engine.base_url) as rig:
            assert rig.serving


def test_a_gateway_that_points_elsewhere_is_told_so(engine, tmp_path):
    done = inferproof("chaos", engine.base_url, "--upstream-listen", free_port(), "--out", tmp_path)
    assert done.returncode == 3
    assert "not from our upstream" in read_report(tmp_path)["problems"][0]["message"]


def test_a_key_that_the_engine_echoes_is_masked(tmp_path):
    env = {"INFERPROOF_ENGINE_API_KEY": "sk-of-the-engine-itself"}
    with scripted_endpoint(status=400) as engine:
        done = inferproof("chaos", "--engine", engine.url, "--model", "m", "--out", tmp_path, env=env)
    assert done.returncode == 3 and "Bearer ****" in done.stderr
    assert "engine-itself" not in done.stderr + "".join(path.read_text() for path in tmp_path.iterdir())


def test_a_taken_port_is_named(engine, tmp_path):
    taken = engine.base_url.split("/")[2]
    assert inferproof("chaos", engine.base_url, "--upstream-listen", taken, "--out", tmp_path).returncode == 3
    assert f"Cannot listen on {taken}" in read_report(tmp_path)["problems"][0]["message"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--upstream-listen", "127.0.0.1:9400"], "need your gateway as TARGET"),
        (["http://127.0.0.1:1/v1", "--upstream-listen", "127.0.0.1"], "must be HOST:PORT"),
        (["http://127.0.0.1:1/v1", "--upstream", "localhost:8000"], "Start it with http://"),
        (["http://127.0.0.1:1/v1", "--context-window", "512"], "for the reference pipeline"),
        (["--scenario", "missing.toml"], "Cannot read missing.toml"),
    ],
)
def test_bad_usage(arguments, message, tmp_path):
    done = inferproof("chaos", *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr


def test_ctrl_c_in_the_middle_of_a_fault_keeps_the_results_and_leaves_no_process(tmp_path):
    frozen = tmp_path / "frozen.toml"
    frozen.write_text('[fault]\nlink = "client-gateway"\nkind = "pause"\nfor_s = 300\n')
    command = [*COMMAND, "chaos", "--scenario", "engine-latency", str(frozen), "--out", str(tmp_path)]
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(scratch)}) as run:
        family = []

        def gateway_is_frozen():
            family[:] = psutil.Process(run.pid).children(recursive=True)
            with contextlib.suppress(psutil.NoSuchProcess):
                return any(process.status() == psutil.STATUS_STOPPED for process in family)

        try:
            assert wait_for(gateway_is_frozen, 120)
            assert any("toxiproxy" in process.name() for process in family)
        finally:
            run.send_signal(signal.SIGINT)
        errors = run.communicate(timeout=60)[1]
    assert (run.returncode, "Traceback" in errors) == (130, False), errors
    assert [process for process in family if process.is_running()] == []
    assert list(scratch.iterdir()) == []
    assert [fault["id"] for fault in read_report(tmp_path)["faults"]] == ["engine-latency"]
