"""The `vllm serve` command line and environment for this machine."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from inferproof_base.errors import ConfigError

CPU_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPU_MODEL = "Qwen/Qwen2.5-1.5B-Instruct"
CPU_WINDOW = 2048

_PLUGIN = "inferproof_vllm_cpu"
_OUR_FLAGS = ("--host", "--port", "--uds", "--api-key", "--ssl-certfile", "--ssl-keyfile", "--model")
_FEATURES = (
    "--enable-prefix-caching",
    "--enable-prompt-tokens-details",
    "--enable-per-request-metrics",
    "--generation-config=vllm",  # OpenAI's sampling defaults, not the model's
    "--disable-uvicorn-access-log",
)
# By the model's name; the first match counts. The wrong parser passes a model's calls on as text.
_TOOL_PARSERS = (
    (r"deepseek", None),  # its distilled models bear the names of other families
    (r"hermes", "hermes"),
    (r"qwen3-coder|qwen3\.[5-9]", "qwen3_xml"),
    (r"qwen2|qwen3|qwq|smollm", "hermes"),
    (r"llama-?3\.[1-3]", "llama3_json"),
    (r"llama-?4-", "llama4_pythonic"),
    (r"m[a-z]*stral|mixtral", "mistral"),
    (r"gpt-oss", "openai"),
)
_CPU_SETTINGS = (
    "--enforce-eager",
    f"--kv-cache-memory-bytes={1 << 30}",
    "--max-num-seqs=32",
    "--max-num-batched-tokens=256",  # a long prompt holds up other streams for one chunk at a time
)


@dataclass(frozen=True)
class Options:
    model: str | None = None
    context_window: int | None = None
    tensor_parallel: int = 1
    arguments: tuple[str, ...] = ()  # for `vllm serve`; they come last, so they win
    port: int | None = None

    def __post_init__(self) -> None:
        if self.model and self.model.startswith("-"):
            raise ConfigError("A model's name cannot start with a dash.", got=repr(self.model))
        for name, value in (("context window", self.context_window), ("tensor-parallel size", self.tensor_parallel)):
            if value is not None and value < 1:
                raise ConfigError(f"The {name} must be at least 1.", got=str(value))
        for argument in self.arguments:
            flag = _flag(argument)
            if flag in _OUR_FLAGS:
                raise ConfigError(
                    f"{flag} cannot be passed on to vLLM, which runs on a private port behind the gateway.",
                    fix="Give the setting to inferproof itself, or start vLLM yourself and use --engine URL.",
                )


def program() -> list[str] | None:
    """How to run vLLM: from this environment if it is here, else from PATH."""
    if importlib.util.find_spec("vllm"):
        return [sys.executable, "-P", "-m", "vllm.entrypoints.cli.main"]
    found = shutil.which("vllm")
    return [found] if found else None


def has_gpu() -> bool:
    if shutil.which("rocm-smi") and Path("/dev/kfd").exists():
        return True
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return "GPU " in listing.stdout


def model_name(options: Options, *, gpu: bool) -> str:
    return options.model or (GPU_MODEL if gpu else CPU_MODEL)


def tool_arguments(model: str, own_arguments: tuple[str, ...]) -> list[str]:
    """Empty for a family whose parser is unknown. vLLM then refuses a request with tools."""
    arguments = ["--enable-auto-tool-choice", f"--tool-parser-plugin={Path(__file__).with_name('tool_parser.py')}"]
    if any(_flag(argument) == "--tool-call-parser" for argument in own_arguments):
        return arguments
    parser = next((parser for family, parser in _TOOL_PARSERS if re.search(family, model, re.IGNORECASE)), None)
    return [*arguments, f"--tool-call-parser={parser}"] if parser else []


def _flag(argument: str) -> str:
    return argument.partition("=")[0].replace("_", "-")


def serve_arguments(options: Options, port: int, *, gpu: bool) -> list[str]:
    model = model_name(options, gpu=gpu)
    # "auto" is the model's own window, or as much of it as the KV cache holds.
    window = options.context_window or (CPU_WINDOW if model == CPU_MODEL and not gpu else "auto")
    return [
        *("serve", model, "--host=127.0.0.1", f"--port={port}"),
        f"--max-model-len={window}",
        f"--tensor-parallel-size={options.tensor_parallel}",
        *_FEATURES,
        *tool_arguments(model, options.arguments),
        *(() if gpu else _CPU_SETTINGS),
        *options.arguments,
    ]


def environment(workdir: Path, *, gpu: bool) -> dict[str, str]:
    """What vLLM gets on top of our environment."""
    fixed = {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "VLLM_API_KEY": "", "PYTHONUNBUFFERED": "1"}
    defaults = {"VLLM_HOST_IP": "127.0.0.1"}
    if not gpu:
        search_path = [str(_expose_plugin(workdir)), os.environ.get("PYTHONPATH")]
        fixed["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
        defaults |= {
            "VLLM_WORKER_MULTIPROC_METHOD": "fork",  # spares the engine process a second round of imports
            "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        }
    return {name: value for name, value in defaults.items() if name not in os.environ} | fixed


def _expose_plugin(workdir: Path) -> Path:
    """Make the CPU plugin look installed, to this one vLLM alone: the user's own runs never see it."""
    folder = workdir.resolve() / "vllm-plugin"
    source = Path(__file__).with_name("cpu_plugin")
    shutil.copytree(source, folder / _PLUGIN, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    metadata = folder / f"{_PLUGIN}-1.dist-info"
    metadata.mkdir(exist_ok=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {_PLUGIN}\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[vllm.platform_plugins]\n{_PLUGIN} = {_PLUGIN}:register\n")
    return folder
