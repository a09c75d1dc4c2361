"""Each server on loopback, at its usual port, which is where its profile in targets/ looks for it."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import httpx

from inferproof_base.errors import SetupError
from inferproof_base.files import write_text
from inferproof_base.processes import Child, free_port, port_is_open
from inferproof_base.progress import Progress
from inferproof_reference.defaults import KEY_ENV, LOW_QUOTA_KEY_ENV
from inferproof_reference.engines.vllm import Options, start_vllm
from inferproof_reference.engines.vllm.command import CPU_MODEL, CPU_WINDOW
from scripts.real_servers import install

PORTS = {"vllm": 8000, "llama-cpp": 8080, "ollama": 11434, "litellm": 4000, "vllm-router": 30000}
OTHER_MODELS = {"smolvlm": "vllm", "smollm3": "ollama"}  # each with its server
KEYS = {"llama-cpp": [KEY_ENV], "litellm": [KEY_ENV, LOW_QUOTA_KEY_ENV]}
MODEL = "smollm2-135m"
SLOTS = 4
LOGS = install.TOOLS / "logs"
# LiteLLM would download each of these at every start, and outside production it reads a .env file.
_BUNDLED = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
LITELLM_ENV = {f"LITELLM_LOCAL_{name}": "True" for name in _BUNDLED} | {"LITELLM_MODE": "PRODUCTION"}


class _Notes(Progress):
    def note(self, text: str) -> None:
        print(text, flush=True)


@contextlib.contextmanager
def vllm(model: str = CPU_MODEL, *arguments: str, port: int = PORTS["vllm"]) -> Iterator[Child]:
    install.vllm()
    unmended = "--tool-parser-plugin="
    with start_vllm(Options(model, CPU_WINDOW, arguments=(unmended, *arguments), port=port), LOGS, _Notes()) as engine:
        assert engine.child
        yield engine.child


def smolvlm() -> contextlib.AbstractContextManager[Child]:
    whole_pictures = '--mm-processor-kwargs={"do_image_splitting": false}'  # else each is cut into 17
    return vllm("HuggingFaceTB/SmolVLM-256M-Instruct", whole_pictures, "--skip-mm-profiling")


def llama_cpp(weights: Path | None = None) -> contextlib.AbstractContextManager[Child]:
    port = PORTS["llama-cpp"]
    command = [
        *(install.llama_server(), "--model", weights or install.gguf_model(), "--alias", MODEL, "--jinja", "--metrics"),
        *("--host", "127.0.0.1", "--port", port, "--offline"),
        *("--parallel", SLOTS, "--ctx-size", SLOTS * CPU_WINDOW),  # the slots share the context
        *("--threads", _threads()),
    ]
    return _running("llama-cpp", command, port, "/health", {"LLAMA_API_KEY": os.environ[KEY_ENV]})


def ollama(weights: Path | None = None) -> contextlib.AbstractContextManager[Child]:
    return _ollama(MODEL, weights or install.gguf_model(), CPU_WINDOW)


def smollm3() -> contextlib.AbstractContextManager[Child]:
    """On Ollama, since conda-forge's llama.cpp is built without AVX, and is too slow for a model of this size."""
    template = Path(__file__).with_name("smollm3.gotmpl").read_text()
    weights = install.gguf_model("HuggingFaceTB/SmolLM3-3B", "Q4_0")
    return _ollama("smollm3-3b", weights, 8192, f'TEMPLATE """{template}"""')


@contextlib.contextmanager
def _ollama(model: str, weights: Path, window: int, more_settings: str = "") -> Iterator[Child]:
    program, port = install.ollama(), PORTS["ollama"]
    home = install.TOOLS / "ollama-home"  # a user's own models and keys stay untouched
    env = {
        "HOME": str(home),
        "OLLAMA_MODELS": str(home / model),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(window),
        "OLLAMA_NUM_PARALLEL": str(SLOTS),
        "OLLAMA_KEEP_ALIVE": "-1",
    }
    write_text(home / "Modelfile", f'FROM "{weights}"\nPARAMETER num_thread {_threads()}\n{more_settings}\n')
    with _running("ollama", [program, "serve"], port, "/api/version", env) as child:
        create = [str(program), "create", model, "--file", str(home / "Modelfile")]
        with Child("ollama create", create, LOGS / "ollama-create.log", env) as importing:
            if importing.process.wait():
                raise SetupError(f"Ollama did not import the model. Its log ends:\n{importing.log_tail()}")
        # With no prompt this only loads the weights, which the first measured call would otherwise pay for.
        loaded = httpx.post(
            f"http://127.0.0.1:{port}/api/generate", json={"model": model}, timeout=300, trust_env=False
        )
        if not loaded.is_success:
            raise SetupError("Ollama did not load the model.", got=loaded.text[:400], fix=f"Its log is {child.log}")
        yield child


def litellm_command(config: Path, port: int) -> list[object]:
    return [install.litellm(), "--config", config, "--host", "127.0.0.1", "--port", port, "--telemetry", "False"]


@contextlib.contextmanager
def litellm() -> Iterator[Child]:
    """The proxy, in front of llama.cpp at its usual port, where `--upstream llama-cpp` finds it."""
    port, upstream = PORTS["litellm"], PORTS["llama-cpp"]
    config = Path(__file__).with_name("litellm_config") / "config.yaml"
    env = LITELLM_ENV | {"LITELLM_RATE_LIMIT_WINDOW_SIZE": "20", "UPSTREAM_URL": f"http://127.0.0.1:{upstream}/v1"}
    with (
        llama_cpp(),
        _running("litellm", litellm_command(config, port), port, "/health/liveliness", env) as child,
    ):
        yield child


def vllm_router_command(engine_port: int, port: int) -> list[object]:
    return [
        *(install.vllm_router(), "--worker-urls", f"http://127.0.0.1:{engine_port}"),
        *("--host", "127.0.0.1", "--port", port),
        *("--prometheus-host", "127.0.0.1", "--prometheus-port", free_port(), "--log-level", "warning"),
    ]


@contextlib.contextmanager
def vllm_router() -> Iterator[Child]:
    """The router, in front of vLLM."""
    port, upstream = PORTS["vllm-router"], free_port()
    with (
        vllm(port=upstream),
        _running("vllm-router", vllm_router_command(upstream, port), port, "/health", {}) as child,
    ):
        yield child


def profile_of(name: str) -> str:
    return OTHER_MODELS.get(name, name)


@contextlib.contextmanager
def _running(name: str, command: Sequence[object], port: int, health: str, env: Mapping[str, str]) -> Iterator[Child]:
    if port_is_open(port):
        raise SetupError(f"{name} cannot start: port {port} is taken.", fix="Stop what listens there.")

    def healthy() -> bool:
        try:
            return httpx.get(f"http://127.0.0.1:{port}{health}", trust_env=False).is_success
        except httpx.TransportError:
            return False

    log = LOGS / f"{name}.log"
    log.unlink(missing_ok=True)
    print(f"Starting {name}", flush=True)
    with Child(name, [str(part) for part in command], log, env) as child:
        child.wait_until(healthy, timeout_s=600)
        yield child


def _threads() -> int:
    """One core is left to the harness: llama.cpp's threads spin, and all stall when one of them loses its core."""
    return min(8, max(1, (os.cpu_count() or 1) - 1))


SERVERS: dict[str, Callable[[], contextlib.AbstractContextManager[Child]]] = {
    "vllm": vllm,
    "llama-cpp": llama_cpp,
    "ollama": ollama,
    "litellm": litellm,
    "vllm-router": vllm_router,
    "smolvlm": smolvlm,
    "smollm3": smollm3,
}
