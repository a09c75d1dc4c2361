"""From a tokenizer's name to a counter: the simulated engine's, tiktoken's, or a Hugging Face model's."""

import dataclasses
import functools
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inferproof_base.errors import ConfigError
from inferproof_reference.tokenizer.counter import Counter
from inferproof_reference.tokenizer.templates import Template, jinja_template, plain_template
from inferproof_reference.tokenizer.words import WordCounter, counts_add_up

if TYPE_CHECKING:
    import tiktoken

TIKTOKEN_NAME = re.compile(r"gpt2|[a-z]+\d+k_[a-z]+")


@functools.cache
def load_counter(name: str | None) -> Counter:
    # Each library is imported only when it is used, which keeps the start short.
    if name is None:
        return Counter()
    if name == "simulated":
        from inferproof_reference.engines.simulated import template, vocabulary

        return dataclasses.replace(_tiktoken(vocabulary.encoding(), template.render), template_has_pictures=True)
    try:
        if TIKTOKEN_NAME.fullmatch(name) and not Path(name).is_dir():
            import tiktoken

            return _tiktoken(tiktoken.get_encoding(name), plain_template)
        return _hugging_face(name)
    except Exception as error:  # the tokenizers library raises nothing narrower
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ConfigError(
            f"Cannot load the tokenizer: {reason}",
            got=repr(name),
            fix="Name a tiktoken encoding, or a Hugging Face model or a folder that has a tokenizer.json.",
        ) from None


def _tiktoken(encoding: "tiktoken.Encoding", template: Template) -> Counter:
    return Counter(lambda text: len(encoding.encode_ordinary(text)), encoding.decode, template)


def _hugging_face(name: str) -> Counter:
    from tokenizers import Tokenizer

    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # a pool of threads only slows a single text
    source = _read(name, "tokenizer.json")
    if source is None:
        raise FileNotFoundError("it has no tokenizer.json.")
    tokenizer = Tokenizer.from_str(source)
    tokenizer.no_truncation()
    tokenizer.no_padding()

    def count(text: str) -> int:
        # Unlike encode, the batch call lets other threads run, and skips the offsets.
        return len(tokenizer.encode_batch_fast([text], add_special_tokens=False)[0])

    def decode(tokens: list[int]) -> str:
        if any(tokenizer.id_to_token(token) is None for token in set(tokens)):  # decoding would skip it
            raise KeyError
        return str(tokenizer.decode(tokens, skip_special_tokens=False))

    quick_count = WordCounter(count).count if counts_add_up(tokenizer) else count
    return Counter(quick_count, decode, _template(name), added_tokens=len(tokenizer.encode("")))


def _template(name: str) -> Template:
    settings: dict[str, Any] = json.loads(_read(name, "tokenizer_config.json") or "{}")
    source = _read(name, "chat_template.jinja") or settings.get("chat_template")
    if not source:
        return plain_template
    named = {"default": source} if isinstance(source, str) else {item["name"]: item["template"] for item in source}
    special_tokens = {
        key: value["content"] if isinstance(value, dict) else value
        for key, value in settings.items()
        if key.endswith("_token") and isinstance(value, str | dict)
    }
    return jinja_template(named["default"], named.get("tool_use"), special_tokens)


def _read(name: str, filename: str) -> str | None:
    if Path(name).is_dir():
        path = Path(name, filename)
        return path.read_text("utf-8") if path.exists() else None

    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    cached = try_to_load_from_cache(name, filename)
    if cached is not None:  # a path, or a marker that the model has no such file
        return Path(cached).read_text("utf-8") if isinstance(cached, str) else None
    try:
        return Path(hf_hub_download(name, filename)).read_text("utf-8")
    except EntryNotFoundError:
        return None
