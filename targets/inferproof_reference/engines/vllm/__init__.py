"""Real vLLM as a child process."""

import importlib.util
import shutil

HOW_TO_INSTALL = 'For the real one, run scripts/run --engine vllm, or pip install ".[vllm]" in the checkout (Linux).'


def is_installed() -> bool:
    return importlib.util.find_spec("vllm") is not None or shutil.which("vllm") is not None
