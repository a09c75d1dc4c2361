"""The tokenizer that a profile names. Without one, no exact count is owed."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from inferproof_base.errors import ConfigError


@dataclass(frozen=True)
class Tokenizer:
    count: Callable[[str], int]
    special_tokens: int  # the most that a server may put around a plain prompt


@cache
def load_tokenizer(name: str) -> Tokenizer:
    """A tiktoken encoding, a tokenizer.json or its folder, or a model on Hugging Face."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import tiktoken
    import tokenizers

    try:
        if name in tiktoken.list_encoding_names():
            encoding = tiktoken.get_encoding(name)
            return Tokenizer(lambda text: len(encoding.encode_ordinary(text)), 1)
        file = Path(name, "tokenizer.json") if os.path.isdir(name) else Path(name)
        if file.is_file():
            model = tokenizers.Tokenizer.from_file(str(file))
        else:
            model = tokenizers.Tokenizer.from_pretrained(name)
    except Exception as error:  # both libraries raise plain Exception
        raise ConfigError(
            f"The tokenizer {name!r} cannot be loaded.",
            got=str(error).strip().partition("\n")[0],
            fix="Name a tiktoken encoding such as o200k_base, a model on Hugging Face, or a tokenizer.json file.",
        ) from None
    model.no_truncation()
    model.no_padding()
    special_tokens = max(1, model.num_special_tokens_to_add(False))
    return Tokenizer(lambda text: len(model.encode(text, add_special_tokens=False)), special_tokens)
