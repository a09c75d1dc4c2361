"""Each program in an environment of its own under .tools/, at the version that the published reports were made with."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

from inferproof_base.errors import SetupError
from inferproof_reference.engines.vllm import is_installed
from inferproof_reference.engines.vllm.command import CPU_MODEL

TOOLS = (Path(__file__).resolve().parents[2] / ".tools").resolve()
_WHERE_TO_GET = {"uv": "https://docs.astral.sh/uv/", "micromamba": "https://mamba.readthedocs.io/"}


def vllm() -> None:
    """Into the project's own environment, where `inferproof run --engine vllm` looks for it."""
    if not is_installed():
        run_step(_installer("uv"), "sync", "--frozen", "--inexact", "--extra", "vllm")
        importlib.invalidate_caches()


def llama_server() -> Path:
    return from_conda_forge("llama-cpp", "llama.cpp=9222=cpu*", "llama-server")


def ollama() -> Path:
    return from_conda_forge("ollama", "ollama=0.24.0=cpu*", "ollama")


def litellm() -> Path:
    return from_pypi("litellm", ["litellm[proxy]==1.108.22"], "litellm")


def vllm_router() -> Path:
    return from_pypi("vllm-router", ["vllm-router==0.1.17"], "vllm-router")


def gguf_model(source: str = CPU_MODEL, weights: str = "Q8_0", suffix: str = "") -> Path:
    """A Hugging Face model, converted for llama.cpp and Ollama."""
    path = TOOLS / "models" / f"{source.rpartition('/')[2]}{suffix}.gguf"
    if not path.exists():
        python = from_pypi("gguf", ["gguf==0.19.0", "huggingface-hub"], "python")
        run_step(python, "-P", Path(__file__).with_name("to_gguf.py"), source, weights, path)
    return path


def run_step(*command: str | Path) -> None:
    line = " ".join(map(str, command))
    print(f"$ {line}", file=sys.stderr)
    if status := subprocess.run(command, check=False).returncode:
        raise SetupError(f"A set-up step ended with status {status}.", got=line, fix="Its output is above.")


def from_conda_forge(name: str, package: str, program: str) -> Path:
    path = TOOLS / name / "bin" / program
    if not path.exists():
        channel = ("--override-channels", "--channel", "conda-forge")
        run_step(_installer("micromamba"), "create", "--quiet", "--yes", "--prefix", TOOLS / name, *channel, package)
    return path


def from_pypi(name: str, packages: list[str], program: str) -> Path:
    uv, folder = _installer("uv"), TOOLS / name
    if not (folder / "bin" / "python").exists():
        run_step(uv, "venv", "--quiet", "--python", sys.executable, folder)
    run_step(uv, "pip", "install", "--quiet", "--python", folder, *packages)
    return folder / "bin" / program


def _installer(name: str) -> str:
    if found := shutil.which(name) or shutil.which(name, path=TOOLS / name / "bin"):  # scripts/setup puts uv there
        return found
    raise SetupError(f"This server is installed with {name}, which is not on PATH.", fix=f"See {_WHERE_TO_GET[name]}")
