"""Real vLLM as a child process."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from inferproof_base.errors import SetupError
from inferproof_base.processes import Child, free_port, port_is_open
from inferproof_base.progress import Progress
from inferproof_reference.engines.running import RunningEngine
from inferproof_reference.engines.vllm import command, log
from inferproof_reference.engines.vllm.command import Options

__all__ = ["HOW_TO_INSTALL", "Options", "is_installed", "start_vllm"]

HOW_TO_INSTALL = 'To get it (Linux), run scripts/run --engine vllm, or pip install ".[vllm]" in the checkout.'
START_TIMEOUT_S = 3600  # a first start downloads the weights


def is_installed() -> bool:
    return command.program() is not None


@contextlib.contextmanager
def start_vllm(options: Options, workdir: Path, progress: Progress) -> Iterator[RunningEngine]:
    program = command.program()
    if program is None:
        raise SetupError("vLLM is not installed.", fix=HOW_TO_INSTALL)
    port = options.port or free_port()
    if port_is_open(port):
        raise SetupError(f"vLLM cannot start: port {port} is taken.", fix="Stop what listens there.")
    gpu = command.has_gpu()
    model = command.model_name(options, gpu=gpu)
    device = "the CPU" if not gpu else "1 GPU" if options.tensor_parallel == 1 else f"{options.tensor_parallel} GPUs"
    log_path = workdir / "vllm.log"
    log_path.unlink(missing_ok=True)  # an earlier start's errors would be taken for this one's
    progress.note(f"Starting vLLM with {model} on {device}. Its log is {log_path}")
    if not command.tool_arguments(model, options.arguments):
        progress.note(
            "No tool parser is known for this model, so tools are refused. Add --vllm-arg=--tool-call-parser=NAME"
        )

    arguments = command.serve_arguments(options, port, gpu=gpu)
    with Child("vLLM", [*program, *arguments], log_path, command.environment(workdir, gpu=gpu)) as child:
        origin = f"http://127.0.0.1:{port}"
        with httpx.Client(base_url=origin, timeout=5, trust_env=False) as client:
            _wait_until_healthy(child, client, progress)
            card = client.get("/v1/models", timeout=60).json()["data"][0]
            version = client.get("/version", timeout=60).json()["version"]
            progress.status("vLLM: warming up")
            _warm_up(client, card["id"])
        description = f"vLLM {version} with {model} on {device}"
        yield RunningEngine("vllm", f"{origin}/v1", card["id"], model, card["max_model_len"], child, description)


def _wait_until_healthy(child: Child, client: httpx.Client, progress: Progress) -> None:
    started = time.monotonic()

    def read_log() -> str:
        return child.log.read_text(errors="replace")

    def healthy() -> bool:
        progress.status(f"vLLM: {log.phase(read_log())} ({time.monotonic() - started:.0f} s)")
        try:
            return client.get("/health").is_success
        except httpx.TransportError:
            return False

    try:
        child.wait_until(healthy, START_TIMEOUT_S)
    except SetupError:
        if child.running:
            raise
        raise log.explain(read_log(), child.process.returncode, child.log) from None


def _warm_up(client: httpx.Client, model: str) -> None:
    """The first call pays for late imports and kernels, and must not be one that is timed."""
    body = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}
    with contextlib.suppress(httpx.TransportError):  # the next call then says what is wrong
        client.post("/v1/chat/completions", json=body, timeout=600)
