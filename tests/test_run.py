"""`inferproof run`: under one budget, as installed from a wheel, and on real vLLM."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from inferproof.vocabulary import FIVE_PROMISES
from tests.support.commands import inferproof, read_report

ROOT = Path(__file__).parents[1]
UV = shutil.which("uv") or ROOT / ".tools/uv/bin/uv"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done


def passed_areas(report):
    return {check["area"] for check in report["checks"] if check["verdict"] == "pass"}


def test_the_load_leaves_some_of_the_budget_to_the_parts_after_it(engine, tmp_path):
    done = inferproof("run", engine.base_url, "--parts", "load,stages", "--budget-requests", 130, "--out", tmp_path)
    report = read_report(tmp_path)
    assert (done.returncode, report["load"]["ended_by"]) == (0, "budget")
    assert report["stages"] and report["spent"]["requests"] <= 130


def test_the_wheel_does_the_main_job_outside_the_checkout_without_torch(tmp_path):
    run(UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT)
    run(UV, "venv", "--quiet", "--python", sys.executable, tmp_path / "env")
    # The lock file gives the versions, and the wheel alone says which packages it needs.
    locked = tmp_path / "locked.txt"
    run(UV, "export", "--quiet", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", "-o", locked, cwd=ROOT)
    run(UV, "pip", "install", "--quiet", "--python", tmp_path / "env", "-c", locked, *tmp_path.glob("*.whl"))
    assert not list(tmp_path.glob("env/lib/*/site-packages/torch"))

    done = run(tmp_path / "env/bin/inferproof", "run", "--seed", "1", cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""})
    report = read_report(tmp_path / "reports/latest")
    assert report["target"]["simulated"] and "vLLM is not installed" in done.stderr
    assert passed_areas(report) >= set(FIVE_PROMISES)
    assert report["load"]["requests"] > 0 == report["load"]["errors"]
    assert len(report["faults"]) >= 25 and len(report["stages"]) >= 8
    assert "report.html" in done.stdout.splitlines()[-1]
    assert [one for one in psutil.process_iter(["cmdline"]) if str(tmp_path) in str(one.info["cmdline"])] == []


@pytest.mark.vllm
def test_the_five_promises_hold_on_real_vllm(tmp_path):
    """A few rules of each promise: all of them take a quarter of an hour on a CPU, and are in reports/reference."""
    only = (
        "rate-limit.requests,context-window.overflow-refused,stop.finish-at-cap,moderation.input-blocked,usage.adds-up"
    )
    done = inferproof(
        "run", "--engine", "vllm", "--parts", "check", "--only", only, "--seed", 1, "--out", tmp_path, timeout=1200
    )
    report = read_report(tmp_path)
    assert done.returncode == 0, done.stdout
    assert "vLLM" in report["target"]["engine"] and not report["target"]["simulated"]
    assert passed_areas(report) == set(FIVE_PROMISES)
