"""Through real Locust processes."""

import contextlib
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from inferproof.bundled_files import bundled
from inferproof.job import Job
from inferproof.load.background import background_load
from inferproof.load.handover import FOLDER_VARIABLE
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_base.processes import Child, free_port
from tests.support.commands import COMMAND, inferproof, read_report, write_profile
from tests.support.loading import SETUP, wait_for
from tests.support.scripted_endpoint import scripted_endpoint

KEY = "sk-load-0123456789abcdef"
ENV = {"INFERPROOF_API_KEY": KEY}
LOCUST = [sys.executable, "-m", "locust", "-f", str(bundled("locustfile.py"))]


def counts(load):
    return load["requests"], load["errors"], load["output_tokens"]


def served(endpoint):
    return len(endpoint.bodies), endpoint.errors, endpoint.tokens


def test_processes_count_exactly_and_errors_fail_the_run(tmp_path):
    faults = {0: {"status": 429}, 1: {"fault": "cut"}, 2: {"ttft_s": 0.6}}
    with scripted_endpoint(lambda number, _: number > SETUP and faults.get(number % 7), gap_s=0.002) as endpoint:
        arguments = "--users", 9, "--duration", 1.5, "--max-tokens", 10, "--processes", 2, "--prices", "output=2"
        done = inferproof("load", endpoint.url, *arguments, "--out", tmp_path, env=ENV)
    report = read_report(tmp_path)
    load = report["load"]
    assert counts(load) == served(endpoint)
    assert (done.returncode, load["generator"]["processes"], load["ended_by"]) == (1, 2, "duration")
    assert report["spent"]["requests"] == load["requests"] + 1
    assert load["cost"][0]["total"] == pytest.approx(endpoint.tokens * 2e-6)
    assert {headers["authorization"] for _, headers in endpoint.heads} == {f"Bearer {KEY}"}
    assert KEY not in done.stdout + done.stderr + "".join(path.read_text() for path in tmp_path.iterdir())


def test_an_open_loop_on_the_engine_with_its_metrics(engine, tmp_path):
    metrics = engine.base_url.removesuffix("/v1") + "/metrics"
    arguments = "--rate", 20, "--duration", 2, "--metrics-url", metrics, "--objectives", "ttft_ms=60000"
    done = inferproof("load", engine.base_url, *arguments, "--out", tmp_path)
    load = read_report(tmp_path)["load"]
    assert (done.returncode, load["requests"] - load["setup_requests"], load["goodput"]["share"]) == (0, 40, 1)
    assert load["engine"]["preemptions"] == 0
    assert any("engine_kv_cache_use" in moment for moment in load["timeline"])


def test_a_capacity_search(tmp_path):
    scenario = tmp_path / "search.toml"
    scenario.write_text("rate = 10\n[capacity]\nstep_s = 0.5\nprecision = 0.5\n[[calls]]\noutput_tokens = 2\n")
    # The steps of 10 and 20 a second take 15 calls.
    with scripted_endpoint(lambda number, _: number > SETUP + 15 and {"status": 503}) as endpoint:
        done = inferproof("load", endpoint.url, "--scenario", scenario, "--out", tmp_path)
    load = read_report(tmp_path)["load"]
    assert [(step["rate"], step["met"]) for step in load["capacity"]["steps"]] == [
        (10, True),
        (20, True),
        (30, False),
        (40, False),
    ]
    assert (done.returncode, load["capacity"]["rate"], counts(load)) == (0, 20, served(endpoint))


def test_a_sweep_has_each_steps_users_in_flight_across_its_processes(tmp_path):
    with scripted_endpoint(ttft_s=0.25, gap_s=0.005) as endpoint:
        arguments = "--sweep", "1,5", "--duration", 3, "--max-tokens", 3, "--processes", 2
        done = inferproof("load", endpoint.url, *arguments, "--out", tmp_path)
    load = read_report(tmp_path)["load"]
    one, five = load["capacity"]["steps"]
    assert (done.returncode, one["users"], five["users"], counts(load)) == (0, 1, 5, served(endpoint))
    assert endpoint.most_open_calls >= 5 and five["requests"] > 2 * one["requests"]
    assert "against throughput" in (tmp_path / "report.html").read_text()


def test_a_remote_target_needs_an_end_and_shows_the_spend(tmp_path):
    with scripted_endpoint() as proxy:  # it answers in the remote target's place
        profile = write_profile(tmp_path, {"base_url": "http://llm.invalid/v1", "proxy": proxy.url.removesuffix("/v1")})
        refused = inferproof("load", profile, "--out", tmp_path)
        assert (refused.returncode, proxy.connections, "explicit end" in refused.stderr) == (2, 0, True)
        done = inferproof("load", profile, "--budget-requests", 30, "--out", tmp_path)
    assert "Expected spend: about 24 calls" in done.stderr
    assert (done.returncode, len(proxy.bodies), read_report(tmp_path)["load"]["ended_by"]) == (0, 29, "budget")


def test_an_interrupt_keeps_the_results_and_leaves_no_process(tmp_path, monkeypatch):
    monkeypatch.setenv("INFERPROOF_API_KEY", KEY)
    with scripted_endpoint(lambda number, _: number > 20 and {"fault": "hang"}) as endpoint:
        command = [*COMMAND, "load", endpoint.url, "--users=4", "--duration=300", "--processes=2", f"--out={tmp_path}"]
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                wait_for(lambda: endpoint.errors == 4)
                children = process.children(recursive=True)
                assert not any(KEY in " ".join(child.cmdline()) for child in children)
            finally:
                process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 130
    load = read_report(tmp_path)["load"]
    assert (load["requests"], load["unfinished"], load["errors"], load["ttft_ms"]["count"]) == (24, 4, 0, 20 - SETUP)
    wait_for(lambda: not any(map(_alive, children)))


def test_a_low_open_file_limit_loses_nothing_even_if_locust_is_killed(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    with scripted_endpoint(lambda number, _: number > SETUP and {"fault": "hang"}) as endpoint:
        command = [*COMMAND, "load", endpoint.url, "--rate=200", "--duration=300", "--processes=1", f"--out={tmp_path}"]
        with psutil.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=limit_files) as process:
            try:
                wait_for(lambda: endpoint.open_calls == 64)
                [locust] = [child for child in process.children() if "inferproof.load.locust_main" in child.cmdline()]
                wait_for(Path(locust.environ()[FOLDER_VARIABLE], "checkpoint.json").exists)
                locust.kill()
                assert process.wait(60) == 3
            finally:
                process.terminate() if process.poll() is None else None
    report = read_report(tmp_path)
    assert report["spent"]["requests"] - len(endpoint.bodies) in (1, 2)  # /models, and one about to be turned away
    assert report["load"]["generator"]["unsent"] > 0


def _alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_plain_locust_with_a_master_and_separate_workers(tmp_path):
    port = str(free_port())
    with scripted_endpoint(gap_s=0.01) as endpoint, contextlib.ExitStack() as stack:
        options = ["--headless", f"-H{endpoint.url}?code=query-secret", "-u6", "-t8s", "--max-tokens=20"]
        options.append(f"--out={tmp_path}")
        role = ["--master", "--master-bind-port", port, "--expect-workers", "2"]
        master = stack.enter_context(Child("master", [*LOCUST, *role, *options], tmp_path / "master.log", ENV))
        for name in ("one", "two"):
            worker = [*LOCUST, "--worker", "--master-port", port]
            stack.enter_context(Child(name, worker, tmp_path / "worker.log", {"INFERPROOF_API_KEY": f"key-{name}"}))
        assert master.process.wait(120) == 0, master.log_tail(40)
    load = read_report(tmp_path)["load"]
    assert (counts(load), load["ended_by"]) == (served(endpoint), "duration")
    assert {headers["authorization"] for _, headers in endpoint.heads[SETUP:]} == {"Bearer key-one", "Bearer key-two"}
    assert "Traceback" not in master.log_tail(500) and "query-secret" not in master.log_tail(500)


def test_plain_locust_whose_time_runs_out_before_the_load_does_not_pass(tmp_path):
    with scripted_endpoint(ttft_s=60) as endpoint:
        options = ["--headless", f"-H{endpoint.url}", "-t1s", f"--out={tmp_path}"]
        done = subprocess.run([*LOCUST, *options], capture_output=True, text=True, timeout=120)
    assert done.returncode == 3 and "before any load" in done.stderr


def test_background_traffic_gives_each_calls_outcome():
    with scripted_endpoint(gap_s=0.002) as endpoint, Job(Target(Profile(base_url=endpoint.url), {})) as job:
        with background_load(job, users=2) as traffic:
            broken_s, endpoint.vary = time.monotonic(), lambda *_: {"status": 503}
            wait_for(lambda: any(outcome.cause for outcome in traffic.outcomes()))
        outcomes = traffic.outcomes()
        assert (job.budget.requests_left, job.report.load) == (3000 - len(endpoint.bodies) - 1, None)
    assert len(outcomes) + SETUP == traffic.result.requests == len(endpoint.bodies)
    assert outcomes[0].ok
    assert all(broken_s < one.ended_s < time.monotonic() for one in outcomes if one.cause == "overloaded")
