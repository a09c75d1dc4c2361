"""A real embedding model as a child process, for the embedding pool beside a real engine."""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from inferproof_base.errors import SetupError
from inferproof_base.processes import Child, free_port, port_is_open
from inferproof_base.progress import Progress
from inferproof_reference.engines.running import RunningEngine

MODEL = "all-MiniLM-L6-v2"
SOURCE = "Xenova/all-MiniLM-L6-v2"
CONTEXT_WINDOW = 512
START_TIMEOUT_S = 900  # a first start downloads the weights


@contextlib.contextmanager
def start_embedding_engine(*, workdir: Path, progress: Progress) -> Iterator[RunningEngine]:
    """It runs on the CPU, so that it takes no GPU memory from vLLM."""
    if importlib.util.find_spec("onnxruntime") is None:
        raise SetupError("The embedding model needs onnxruntime.", fix="Install it: pip install onnxruntime")
    port = free_port()
    command = [sys.executable, "-P", "-m", __name__, str(port)]
    env = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "TOKENIZERS_PARALLELISM": "false"}
    progress.status(f"Starting the embedding model {MODEL}")
    with Child("The embedding engine", command, workdir / f"embedding-{port}.log", env) as child:
        child.wait_until(lambda: port_is_open(port), START_TIMEOUT_S)
        description = f"{MODEL} under ONNX Runtime on the CPU"
        yield RunningEngine("url", f"http://127.0.0.1:{port}/v1", MODEL, SOURCE, CONTEXT_WINDOW, child, description)
