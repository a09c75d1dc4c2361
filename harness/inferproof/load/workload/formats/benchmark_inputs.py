"""The input files of other load tools."""

import re
from typing import Any

from inferproof.api.values import as_dict, as_list
from inferproof.load.workload.formats import datasets, traces
from inferproof.load.workload.records import Record
from inferproof.load.workload.row import Row, one_session, said

GUIDELLM_TEXTS = ("prompt", "instruction", "question", "input", "context", "content", "conversation", "turn", "text")
NUMBERED_TURN = re.compile(rf"(?:{'|'.join(GUIDELLM_TEXTS)})[-_](\d+)", re.I)


def aiperf(record: Record) -> list[Row]:
    """Its single_turn, random_pool, multi_turn, mooncake_trace and raw_payload files, and the inputs.json it writes."""
    if record.has("data"):
        sessions = [record.part("data", session) for session in record.nested(list, "data")]
        return [
            Row(body=as_dict(body) or None, session=session.label("session_id") or str(number))
            for number, session in enumerate(sessions)
            for body in session.nested(list, "payloads")
        ]
    if record.has("input_length", "text_input", "payload") or (record.has("messages") and not record.has("model")):
        return traces.mooncake(record)
    if record.has("messages"):
        return [Row(body={name: record.get(name) for name in record.cells if record.has(name)})]
    if not record.has("turns"):
        return [_aiperf_turn(record)]
    rows = [_aiperf_turn(record.part("turns", turn)) for turn in record.nested(list, "turns")]
    if (session := record.label("session_id")) is None:
        return one_session(rows, continues=True)
    for row in rows:  # a later line may add turns to the same session
        row.session, row.continues = session, True
    return rows


def _aiperf_turn(record: Record) -> Row:
    record.get("type")
    texts, images = (
        [single] if (single := record.text(name)) else _contents(record.nested(list, f"{name}s"))
        for name in ("text", "image")
    )
    if not all(image.startswith(("data:", "http://", "https://")) for image in images):
        raise ValueError("an image is a path, and files are not read. Give it as a URL or a data: URL.")
    parts: list[dict[str, Any]] = [{"type": "text", "text": text} for text in texts]
    parts += [{"type": "image_url", "image_url": {"url": image}} for image in images]
    message = {"role": record.text("role") or "user", "content": texts[0] if len(parts) == len(texts) == 1 else parts}
    return Row(
        messages=[message] if parts else None,
        extra_body=record.nested(dict, "extra"),
        max_tokens=record.tokens("output_length"),
        at_s=record.number("timestamp", per_unit=1000),
        session=record.label("session_id"),
        pause_s=record.number("delay", per_unit=1000) or 0,
    )


def _contents(entries: list[Any]) -> list[str]:
    """Each entry is a text, or an object with a name and contents."""
    return [str(one) for entry in entries for one in (as_list(as_dict(entry).get("contents")) or [entry])]


def guidellm(record: Record) -> list[Row]:
    """Its traces, and its data sets, in which prompt_0, prompt_1 and so on are the turns of a conversation."""
    if record.has("input_length"):
        return [traces.in_seconds(record, block_tokens=512)]
    numbers = sorted({int(found[1]) for name in record.cells if (found := NUMBERED_TURN.fullmatch(name.strip()))})
    rows = [_guidellm_turn(record, str(number), first=number == numbers[0]) for number in numbers]
    rows = [row for row in rows if row.messages] or [_guidellm_turn(record, "", first=True)]
    return one_session(rows, continues=True)


def _guidellm_turn(record: Record, number: str, *, first: bool) -> Row:
    def named(*names: str) -> list[str]:
        return [name + number for name in names] + (list(names) if first else [])

    text = record.text(*(name + number for name in GUIDELLM_TEXTS))
    return Row(
        messages=said(text, record.text(*named("system_prompt", "system", "prefix"))),
        options={"tools": tools} if (tools := record.nested(list, *named("tools"))) else {},
        prompt_tokens=None if text else record.tokens(*named("prompt_tokens_count", "input_tokens_count")),
        max_tokens=record.tokens(*named("output_tokens_count", "completion_tokens_count")),
        at_s=record.number(*named("relative_timestamp")),
    )


def vllm(record: Record) -> list[Row]:
    """The custom, spec_bench and timed_trace data sets of `vllm bench`."""
    if record.has("input_length"):
        return [traces.in_seconds(record, block_tokens=16)]
    if record.has("turns"):
        return datasets.mt_bench(record)
    return [Row(messages=said(record.text("prompt")), max_tokens=record.tokens("output_tokens"))]
