"""The arguments that choose an engine, shared by `serve`, `run` and `chaos`."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from inferproof.cli.options import positive_int
from inferproof_base.errors import SetupError
from inferproof_base.progress import Progress

if TYPE_CHECKING:
    from inferproof_reference.engines import RunningEngine


def add_engine_arguments(parser: argparse.ArgumentParser, default: str = "auto") -> None:
    """All but --model, which a command may already have for its target."""
    group = parser.add_argument_group("the engine behind the reference pipeline")
    group.add_argument(
        "--engine", metavar="auto|vllm|simulated|URL", help=f"default: {default}; auto is vLLM if it is installed"
    )
    group.add_argument("--tokenizer", metavar="NAME", help="a tiktoken encoding, or a Hugging Face model or folder")
    group.add_argument("--context-window", type=positive_int, metavar="N", help="in tokens (default: the engine's)")
    group.add_argument("--tensor-parallel", type=positive_int, default=1, metavar="N", help="GPUs that vLLM uses (1)")
    group.add_argument(
        "--vllm-arg", action="append", default=[], metavar="ARG", help="passed on, as in --vllm-arg=--dtype=half"
    )


def has_engine_options(args: argparse.Namespace) -> bool:
    return bool(args.engine or args.tokenizer or args.context_window or args.vllm_arg or args.tensor_parallel > 1)


@contextlib.contextmanager
def engines_for(
    args: argparse.Namespace, workdir: Path, progress: Progress, *, embeddings: bool = True
) -> Iterator[tuple["RunningEngine", "RunningEngine | None"]]:
    """The chosen engine and, beside vLLM, a real embedding model."""
    from inferproof_reference import engines

    with contextlib.ExitStack() as stack:
        engine = stack.enter_context(
            engines.start_engine(
                args.engine or "auto",
                workdir=workdir,
                progress=progress,
                model=args.model,
                tokenizer=args.tokenizer,
                context_window=args.context_window,
                tensor_parallel=args.tensor_parallel,
                vllm_arguments=args.vllm_arg,
            )
        )
        embedding_engine = None
        if engine.kind == "vllm" and engine.child and embeddings:
            try:
                embedding_engine = stack.enter_context(
                    engines.start_embedding_engine(workdir=workdir, progress=progress)
                )
            except SetupError as error:
                progress.note(f"Embeddings are not served. {error}")
        yield engine, embedding_engine
