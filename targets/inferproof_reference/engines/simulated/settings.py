"""What can be set on the simulated engine: its costs, its capacity and its model's traits."""

import math
from dataclasses import dataclass, fields
from typing import Literal

from inferproof_base.errors import ConfigError

_AT_LEAST_ONE = ("context_window", "max_batch", "prefill_chunk", "tokens_per_chunk")


@dataclass(frozen=True)
class EngineSettings:
    model: str = "simulated"
    context_window: int = 4096

    prefill_ms: float = 0.01  # for each prompt token that is not cached
    decode_ms: float = 1.0  # for each step, which gives every running sequence one token
    decode_ms_per_sequence: float = 0.005  # added to a step for each sequence after the first
    max_batch: int = 256
    max_queue: int = 4096  # waiting sequences; past this a request gets 503
    prefill_chunk: int = 2048  # prompt tokens in one step
    kv_cache_tokens: int = 262_144  # raised to one context window if it is less
    prefix_cache: bool = True
    request_metrics: bool = True  # report queue, prefill and decode time in each reply

    vision: bool = True  # a text-only model refuses pictures
    obeys_instructions: bool = True
    repeatable: bool = True
    reasoning_tokens: int = 0  # how long the model thinks before it answers
    reasoning_field: Literal["reasoning_content", "reasoning"] = "reasoning_content"
    tokens_per_chunk: int = 1
    foreign_tokenizer: bool = False
    counts_end_token: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            value, least = getattr(self, field.name), int(field.name in _AT_LEAST_ONE)
            if field.type is bool:
                valid, wanted = isinstance(value, bool), "true or false"
            elif field.type is int:
                valid, wanted = type(value) is int and value >= least, f"a whole number, {least} or more"
            elif field.type is float:
                valid, wanted = type(value) in (int, float) and 0 <= value < math.inf, "a number, 0 or more"
            elif field.type is str:
                valid, wanted = isinstance(value, str) and bool(value), "a name"
            else:
                valid, wanted = value in ("reasoning_content", "reasoning"), "reasoning_content or reasoning"
            if not valid:
                raise ConfigError(
                    f"The simulated engine cannot use this {field.name}.", got=repr(value), fix=f"Give {wanted}."
                )
