"""The engines behind the gateway: vLLM, the simulated engine, or any OpenAI-compatible URL."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from inferproof_base.errors import ConfigError
from inferproof_base.progress import Progress
from inferproof_reference.engines.embedding import start_embedding_engine
from inferproof_reference.engines.running import RunningEngine

__all__ = ["RunningEngine", "start_embedding_engine", "start_engine"]


@contextlib.contextmanager
def start_engine(
    choice: str,
    *,
    workdir: Path,
    progress: Progress,
    model: str | None = None,
    tokenizer: str | None = None,
    context_window: int | None = None,
    tensor_parallel: int = 1,
    vllm_arguments: Sequence[str] = (),
) -> Iterator[RunningEngine]:
    """Run the engine that `choice` names (auto, vllm, simulated or a URL) for the length of the block."""
    # Imported here so that the gateway and the simulated engine start without the cost of the other engines.
    from inferproof_reference.engines import remote, vllm

    is_url = choice.lower().startswith(("http://", "https://"))
    if not is_url and choice not in ("auto", "vllm", "simulated"):
        raise ConfigError(
            "Unknown engine.",
            got=repr(choice),
            fix="Choose auto, vllm, simulated, or a base URL such as http://localhost:8000/v1",
        )
    if choice == "auto":
        choice = "vllm" if vllm.is_installed() else "simulated"
        if choice == "simulated":
            progress.note(f"vLLM is not installed, so this runs on the simulated engine. {vllm.HOW_TO_INSTALL}")
    if choice != "vllm" and (tensor_parallel != 1 or vllm_arguments):
        raise ConfigError("Tensor parallelism and vLLM arguments need the vLLM engine.", fix="Add --engine vllm.")

    if is_url:
        yield remote.connect(choice, progress=progress, model=model, tokenizer=tokenizer, context_window=context_window)
    elif choice == "vllm":
        options = vllm.Options(model, context_window, tensor_parallel, tuple(vllm_arguments))
        with vllm.start_vllm(options, workdir, progress) as engine:
            yield dataclasses.replace(engine, tokenizer=tokenizer or engine.tokenizer)
    else:
        from inferproof_reference.engines.simulated import start_simulated

        settings = {"model": model, "context_window": context_window}
        with start_simulated(workdir, **{name: value for name, value in settings.items() if value}) as engine:
            yield dataclasses.replace(engine, tokenizer=tokenizer or engine.tokenizer)
