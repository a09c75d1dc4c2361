"""Published traces: when each call came and how long it was, without its text."""

from inferproof.load.workload.records import Record
from inferproof.load.workload.row import Row, checked, said


def azure(record: Record) -> list[Row]:
    """https://github.com/Azure/AzurePublicDataset"""
    tokens, cap = record.tokens("ContextTokens"), record.tokens("GeneratedTokens")
    return [Row(prompt_tokens=tokens, max_tokens=cap, at_s=record.moment("TIMESTAMP"))]


def burstgpt(record: Record) -> list[Row]:
    """https://github.com/HPMLL/BurstGPT. A row without response tokens is a call that failed."""
    row = Row(
        prompt_tokens=record.tokens("Request tokens"),
        max_tokens=record.tokens("Response tokens"),
        at_s=record.number("Timestamp"),
        session=record.label("Session ID"),
    )
    return [] if row.max_tokens == 0 else [row]


def bailian(record: Record) -> list[Row]:
    """https://github.com/alibaba-edu/qwen-bailian-usagetraces-anon. A row's length includes its chat's history."""
    row = in_seconds(record, block_tokens=16)
    row.name, row.parent = record.label("chat_id"), record.label("parent_chat_id")
    return [row]


def mooncake(record: Record) -> list[Row]:
    """https://github.com/kvcache-ai/Mooncake, with the columns that aiperf adds to it."""
    row = Row(
        messages=checked(record.nested(list, "messages")) or said(record.text("text_input")),
        options={"tools": tools} if (tools := record.nested(list, "tools")) else {},
        body=record.nested(dict, "payload") or None,
        extra_body=record.nested(dict, "extra"),
        max_tokens=record.tokens("output_length"),
        at_s=record.number("timestamp", per_unit=1000),
        session=record.label("session_id"),
        pause_s=record.number("delay", per_unit=1000) or 0,
    )
    if not (row.messages or row.body):
        row.prompt_tokens, row.blocks = record.tokens("input_length"), record.nested(list, "hash_ids")
    row.continues = row.session is not None and not record.has("messages", "payload")
    return [row]


def in_seconds(record: Record, block_tokens: int) -> Row:
    """Mooncake's columns, as guidellm and `vllm bench` read them."""
    return Row(
        prompt_tokens=record.tokens("input_length"),
        blocks=record.nested(list, "hash_ids"),
        block_tokens=block_tokens,
        max_tokens=record.tokens("output_length"),
        at_s=record.number("timestamp"),
    )
