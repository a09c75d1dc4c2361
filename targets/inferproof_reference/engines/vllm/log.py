"""Read vLLM's log: how far a start has come, and why it failed."""

import re
import signal
from pathlib import Path

from inferproof_base.errors import ConfigError, InferproofError, SetupError

_PHASES = (
    ("non-default args", "reading the model's configuration"),
    ("Initializing a V1 LLM engine", "starting the engine"),
    ("Loading model from scratch", "fetching and loading the weights"),
    ("Model loading took", "sizing the KV cache"),
    ("Dynamo bytecode transform", "compiling the model"),
    ("Capturing CUDA graph", "capturing CUDA graphs"),
    ("init engine", "starting the API server"),
)

# The first match wins: (pattern, error, problem, way out).
_CAUSES: tuple[tuple[str, type[InferproofError], str, str], ...] = (
    (
        r"error: (unrecognized arguments|argument|ambiguous option)|invalid tool call parser",
        ConfigError,
        "it does not accept an argument",
        "Correct --vllm-arg; `vllm serve --help=all` lists what it takes.",
    ),
    (r"Address already in use", SetupError, "its port is taken", "Stop what listens there, or try again."),
    (
        r"GatedRepoError|gated repo",
        ConfigError,
        "the model is gated",
        "Accept its terms on Hugging Face, then set HF_TOKEN or run `hf auth login`.",
    ),
    (r"No space left on device", SetupError, "the disk is full", "Free some space, or point HF_HOME at a larger disk."),
    (
        r"RepositoryNotFoundError|not a valid model identifier|Invalid repository ID|Repo id must|HFValidationError",
        ConfigError,
        "there is no such model",
        "Give --model a Hugging Face name (owner/name) or a folder with config.json. A private model needs HF_TOKEN.",
    ),
    (
        r"couldn't connect to|LocalEntryNotFoundError|OfflineModeIsEnabled|name resolution|403 Forbidden",
        SetupError,
        "the model could not be downloaded",
        "Check its name, the network and HF_HUB_OFFLINE, or give --model a folder that holds it.",
    ),
    (
        r"is greater than the derived max_model_len",
        ConfigError,
        "the context window is larger than the model's",
        "Lower --context-window, or leave it out.",
    ),
    (
        r"larger than the available KV cache|No available memory for the cache",
        SetupError,
        "the KV cache cannot hold one full context",
        "Lower --context-window, or enlarge the cache with --vllm-arg=--kv-cache-memory-bytes=BYTES.",
    ),
    (
        r"out of memory|OutOfMemoryError|can't allocate memory|less than (desired GPU|requested) memory",
        SetupError,
        "it ran out of memory",
        "Free some memory, choose a smaller --model, or spread it over more GPUs with --tensor-parallel.",
    ),
    (
        r"divisible by tensor parallel size|larger than the number of available GPUs|plugin runs one worker",
        ConfigError,
        "it cannot split the model that way",
        "--tensor-parallel must divide the model's attention heads, and be at most the number of GPUs (1 on a CPU).",
    ),
    (
        r"The CPU plugin has no|are not supported for now",
        ConfigError,
        "it cannot run this model or setting here",
        "Choose another --model, or use a GPU or vLLM's own CPU build.",
    ),
    (
        r"driver on your system is too old|CUDA driver version is insufficient|no kernel image is available",
        SetupError,
        "its CUDA build does not match this GPU or driver",
        "Update the NVIDIA driver, or put a vLLM built for this machine on PATH.",
    ),
    (
        r"(ImportError|ModuleNotFoundError): |Failed to infer device type",
        SetupError,
        "its installation is incomplete or does not suit this machine",
        'Install the tested version: pip install ".[vllm]" in the checkout.',
    ),
)

_PREFIX = re.compile(r"^(\(\w+ pid=\d+\) )?([A-Z]+ [\d-]+ [\d:]+ \[[^]]*\] )?")
_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ERROR = re.compile(r"^[\w.]*(Error|Exception)\b|Value error, ")
_FOLLOW_ON = "Engine core initialization failed"


def phase(log: str) -> str:
    return next((name for marker, name in reversed(_PHASES) if marker in log), "importing vLLM")


def explain(log: str, status: int, path: Path) -> InferproofError:
    """The error to raise for a vLLM that exited with `status` before it was ready."""
    lines = [_PREFIX.sub("", _ESCAPES.sub("", line)).strip() for line in log.splitlines() if " WARNING " not in line]
    where = f"Its log is {path}"
    for pattern, error, problem, fix in _CAUSES:
        if found := [line for line in lines if re.search(pattern, line) and not line.startswith(("raise ", "File "))]:
            return error(f"vLLM did not start: {problem}.", got=found[-1][:400], fix=f"{fix}\n{where}")
    if status == -signal.SIGKILL:
        fix = "The system does this when memory runs out. Free some, or choose a smaller --model."
        return SetupError("vLLM was killed while it started.", fix=f"{fix}\n{where}")
    errors = [line for line in lines if _ERROR.search(line) and _FOLLOW_ON not in line]
    evidence = errors[-1] if errors else "\n".join(lines[-5:])
    return SetupError(f"vLLM exited with status {status} while it started.", got=evidence[:800] or None, fix=where)
