"""What the gateway needs to know about an engine, whichever kind it is."""

from dataclasses import dataclass, field
from typing import Literal

from inferproof_base.processes import Child

ENGINE_KEY_ENV = "INFERPROOF_ENGINE_API_KEY"


@dataclass(frozen=True)
class RunningEngine:
    """A server that speaks OpenAI-compatible HTTP and is ready for calls."""

    kind: Literal["vllm", "simulated", "url"]
    base_url: str  # ends in /v1
    model: str
    tokenizer: str | None  # a Hugging Face name or folder, a tiktoken encoding's name, or "simulated"
    context_window: int | None  # None: the engine does not state it
    child: Child | None  # None when someone else runs it
    description: str
    api_key: str | None = field(default=None, repr=False)  # only an engine given by URL may want one
