"""One reader for each format of workload file, and how a file's format is told from its columns."""

from collections.abc import Callable
from pathlib import Path

from inferproof.api.values import as_dict, as_list
from inferproof.load.workload.formats import benchmark_inputs, datasets, own, requests, traces
from inferproof.load.workload.records import Record, plain
from inferproof.load.workload.row import Row
from inferproof_base.errors import ConfigError

READERS: dict[str, Callable[[Record], list[Row]]] = {
    "inferproof": own.own,
    "mooncake": traces.mooncake,
    "azure": traces.azure,
    "burstgpt": traces.burstgpt,
    "bailian": traces.bailian,
    "sharegpt": datasets.sharegpt,
    "alpaca": datasets.alpaca,
    "mt-bench": datasets.mt_bench,
    "fine-tuning": datasets.fine_tuning,
    "batch": requests.batch,
    "har": requests.har,
    "aiperf": benchmark_inputs.aiperf,
    "guidellm": benchmark_inputs.guidellm,
    "vllm": benchmark_inputs.vllm,
}
_GUIDELLM_COUNTS = ("prompt_tokens_count", "input_tokens_count", "output_tokens_count", "completion_tokens_count")
_OTHERS = ("messages", "Request tokens", "conversations", "turns", "body", *_GUIDELLM_COUNTS)
PROMPT_COLUMNS = frozenset(map(plain, (*own.TEXTS, *own.LENGTHS, *benchmark_inputs.GUIDELLM_TEXTS, *_OTHERS)))


def format_of(path: Path, records: list[Record]) -> str:
    """From the first records of a file."""

    def has(*names: str) -> bool:
        return any(record.has(*names) for record in records)

    def lists(*names: str) -> list[list[object]]:
        return [value for record in records if isinstance(value := record.get(*names), list) and value]

    timed_by_us = has("at_s", "at_ms")
    bare_times = not timed_by_us and any(record.has_no_unit("timestamp") for record in records)
    chats = lists("messages")
    signs = {
        "har": any("entries" in as_dict(record.get("log")) for record in records),
        "batch": has("body") and not has(*own.TEXTS, "messages"),
        "burstgpt": has("Request tokens"),
        "azure": has("ContextTokens") and has("GeneratedTokens") and not timed_by_us and not has(*own.TEXTS),
        "bailian": has("parent_chat_id"),
        "sharegpt": has("conversations") or bool(lists("conversation")),
        "mt-bench": any(isinstance(turns[0], str) for turns in lists("turns", "prompt")),
        "fine-tuning": has("preferred_output")
        or (bool(chats) and all(as_dict(chat[-1]).get("role") == "assistant" for chat in chats)),
        "aiperf": has("turns", "texts", "images", "payload", "delay")
        or (has("text") and (has("session_id", "image", "extra") or bare_times))
        or any("payloads" in as_dict(entry) for record in records for entry in as_list(record.get("data"))),
        "mooncake": has("hash_ids")
        or (has("text_input", "input_length") and has("session_id"))
        or (has("text_input") and bare_times)
        or (has("messages") and has("output_length") and bare_times),
        "alpaca": has("instruction") and not has("prompt", "messages", "timestamp", *own.CAPS) and not timed_by_us,
        "guidellm": has(*_GUIDELLM_COUNTS, "relative_timestamp", "prefix")
        or (
            any(benchmark_inputs.NUMBERED_TURN.fullmatch(name.strip()) for name in records[0].cells)
            and not has(*own.TEXTS)
        ),
    }
    name = next((name for name, shown in signs.items() if shown), "inferproof")
    whole_ms = name == "mooncake" and not (has("hash_ids") and any(map(_has_a_fraction, records)))
    if name in ("mooncake", "inferproof") and has("input_length") and bare_times and not whole_ms:
        raise ConfigError(
            f"The format of {path} cannot be told: "
            "its timestamps are milliseconds to Mooncake and aiperf, and seconds to guidellm and vllm bench.",
            fix="Add --prompts-format mooncake for milliseconds, or --prompts-format guidellm (or vllm) for seconds.",
        )
    return name


def _has_a_fraction(record: Record) -> bool:
    return bool(str(record.get("timestamp")).replace(",", ".").partition(".")[2].strip("0 "))
