"""Starting and ending vLLM, with a script in its place that fails or hangs on cue."""

import contextlib
import os
import signal
import subprocess
import sys

import psutil
import pytest

from inferproof_base.errors import ConfigError, SetupError
from inferproof_base.progress import Progress
from inferproof_reference.engines.vllm import Options, command, log, start_vllm
from tests.support.gateway import eventually

# Like vLLM, it has a worker process. The worker is deaf to SIGTERM.
STAND_IN = """
import http.server, json, os, pathlib, subprocess, sys, time
worker = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 120"])
pathlib.Path("pids.partial").write_text(f"{os.getpid()} {worker.pid}")
os.rename("pids.partial", "pids")
if "--hang" in sys.argv:
    time.sleep(120)

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"version": "1", "data": [{"id": "m", "max_model_len": 64}]}).encode())

port = next(int(word[7:]) for word in sys.argv if word.startswith("--port="))
http.server.HTTPServer(("127.0.0.1", port), Handler).serve_forever()
"""
STARTER = """
import pathlib, sys
from inferproof_base.progress import Progress
from inferproof_reference.engines.vllm import Options, command, start_vllm
command.program = lambda: [sys.executable, "-c", sys.argv[1]]
with start_vllm(Options(arguments=("--hang",)), pathlib.Path(), Progress()):
    pass
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    def starting(script):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(command, "program", lambda: [sys.executable, "-c", script])
        return start_vllm(Options(), tmp_path, Progress())

    return starting


def all_ended(folder):
    for pid in (folder / "pids").read_text().split():
        with contextlib.suppress(psutil.NoSuchProcess):
            if psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
                return False
    return True


@pytest.mark.parametrize("fails", [False, True])
def test_no_process_outlives_the_block(start, tmp_path, fails):
    with contextlib.suppress(ZeroDivisionError), start(STAND_IN) as engine:
        assert (engine.model, engine.context_window, all_ended(tmp_path)) == ("m", 64, False)
        if fails:
            raise ZeroDivisionError
    eventually(lambda: all_ended(tmp_path))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_an_interrupted_start(tmp_path, number):
    def heed_ctrl_c():  # a shell's background job inherits SIGINT ignored
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen([sys.executable, "-c", STARTER, STAND_IN], cwd=tmp_path, preexec_fn=heed_ctrl_c) as starter:
        eventually(lambda: (tmp_path / "pids").exists() and len(psutil.Process(starter.pid).children()) == 2)
        os.kill(starter.pid, number)
    eventually(lambda: all_ended(tmp_path))


def test_a_failed_start_is_explained_from_this_starts_log(start, tmp_path):
    (tmp_path / "vllm.log").write_text("OSError: Address already in use\n")
    with pytest.raises(SetupError, match="ran out of memory") as failed, start("raise OSError('CUDA out of memory')"):
        pass
    assert str(tmp_path / "vllm.log") in str(failed.value)


@pytest.mark.parametrize(
    ("line", "error", "advice"),
    [
        ("main.py: error: unrecognized arguments: --fast", ConfigError, "--vllm-arg"),
        ("OSError: You are trying to access a gated repo.", ConfigError, "HF_TOKEN"),
        ("ValueError: No available memory for the cache blocks.", SetupError, "--context-window"),
        ("Value error, heads (9) must be divisible by tensor parallel size (2).", ConfigError, "--tensor-parallel"),
        ("RuntimeError: The NVIDIA driver on your system is too old", SetupError, "Update the NVIDIA driver"),
        ("KeyError: 'never seen before'", SetupError, "exited with status 1"),
    ],
)
def test_the_cause_is_found_among_warnings_and_follow_on_errors(tmp_path, line, error, advice):
    text = (
        "(APIServer pid=1) WARNING 01-01 10:00:00 [cuda.py:1] ImportError: libcuda.so.1\n"
        f"(EngineCore pid=2) ERROR 01-01 10:00:01 [core.py:9] {line}\n"
        "(APIServer pid=1) RuntimeError: Engine core initialization failed. See root cause above.\n"
    )
    explained = log.explain(text, 1, tmp_path)
    assert type(explained) is error
    assert advice in str(explained) and f"Got: {line}" in str(explained)


def test_a_killed_start_points_at_memory(tmp_path):
    assert "memory" in str(log.explain("", -signal.SIGKILL, tmp_path))
