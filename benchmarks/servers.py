"""Starting the servers that benchmarks measure: the metronome, and each gateway in front of it."""

import contextlib
import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from inferproof_base.errors import SetupError
from inferproof_base.processes import Child, free_port, port_is_open
from scripts.real_servers.servers import LITELLM_ENV, litellm_command, vllm_router_command

KEY = "sk-benchmark"
NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder};
    fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
    upstream engine {{ server 127.0.0.1:{engine}; keepalive 256; }}
    server {{
        listen 127.0.0.1:{port};
        keepalive_requests 1000000;
        location / {{
            proxy_pass http://engine; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
        }}
    }}
}}
"""


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    child: Child

    def _processes(self) -> list[psutil.Process]:
        root = psutil.Process(self.child.process.pid)
        return [root, *root.children(recursive=True)]

    def cpu_s(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._processes())

    def memory_mb(self) -> float:
        return sum(process.memory_info().rss for process in self._processes()) / 1e6


@contextlib.contextmanager
def _running(name: str, port: int, command: list[object], folder: Path, env: dict[str, str]) -> Iterator[Server]:
    with Child(name, [str(word) for word in command], folder / f"{port}.log", env) as child:
        child.wait_until(lambda: port_is_open(port), timeout_s=180)
        yield Server(name, port, child)


def metronome(
    folder: Path, ttft_ms: float, itl_ms: float, tokens: int, spread: int = 0
) -> contextlib.AbstractContextManager[Server]:
    port, script = free_port(), Path(__file__).with_name("metronome.py")
    timing = ["--ttft-ms", ttft_ms, "--itl-ms", itl_ms, "--tokens", tokens, "--spread", spread]
    return _running("the engine alone", port, [sys.executable, script, "--port", port, *timing], folder, {})


def reference(folder: Path, engine: Server) -> contextlib.AbstractContextManager[Server]:
    """With every stage at work: the key has limits of each kind, too high to be reached."""
    port, config = free_port(), folder / "gateway.toml"
    limits = "requests = 100_000_000\ntokens = 100_000_000_000\nconcurrency = 10_000\nwindow_s = 5"
    config.write_text(f'[keys.benchmark]\nenv = "INFERPROOF_API_KEY"\n{limits}\n')
    command: list[object] = [sys.executable, "-m", "inferproof", "serve", "--port", port, "--config", config]
    command += ["--engine", f"http://127.0.0.1:{engine.port}/v1", "--tokenizer", "openai-community/gpt2"]
    return _running("inferproof", port, command, folder, {"INFERPROOF_API_KEY": KEY, "XDG_STATE_HOME": str(folder)})


def litellm(folder: Path, engines: dict[str, Server]) -> contextlib.AbstractContextManager[Server]:
    """One process for all the engines, as it is slow to start. It checks the key and has no database."""
    port, config = free_port(), folder / "litellm.yaml"
    models = [
        {
            "model_name": name,
            "litellm_params": {
                "model": "openai/metronome",
                "api_base": f"http://127.0.0.1:{engine.port}/v1",
                "api_key": "none",
            },
        }
        for name, engine in engines.items()
    ]
    config.write_text(json.dumps({"model_list": models, "general_settings": {"master_key": KEY}}))
    return _running("LiteLLM", port, litellm_command(config, port), folder, LITELLM_ENV | {"LITELLM_LOG": "ERROR"})


def vllm_router(folder: Path, engine: Server) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    return _running("vllm-router", port, vllm_router_command(engine.port, port), folder, {})


def nginx(folder: Path, engine: Server) -> contextlib.AbstractContextManager[Server]:
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    if program is None:
        raise SetupError("nginx is not on PATH.", fix="Install it, for example with: apt install nginx")
    port = free_port()
    config = folder / f"nginx-{port}.conf"
    config.write_text(NGINX.format(folder=folder, engine=engine.port, port=port))
    return _running("nginx", port, [program, "-e", "stderr", "-c", config], folder, {})
