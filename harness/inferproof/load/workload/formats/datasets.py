"""Data sets of prompts. The answers that they hold are not sent."""

from inferproof.load.workload.records import Record
from inferproof.load.workload.row import Messages, Row, checked, one_session, said

_SPEAKERS = {
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "assistant"), "assistant"),
    "system": "system",
}


def sharegpt(record: Record) -> list[Row]:
    """One call for each human turn, with all that the file has before it."""
    system = record.text("system")
    history: Messages = [{"role": "system", "content": system}] if system else []
    rows: list[Row] = []
    for cells in record.nested(list, "conversations", "conversation"):
        turn = record.part("conversations", cells)
        speaker, text = turn.text("from", "role") or "", turn.text("value", "content")
        if not (role := _SPEAKERS.get(speaker.strip().lower())):
            raise ValueError(f"a turn is from {speaker[:40]!r}. ShareGPT has human, gpt and system.")
        if text is None or (role == "assistant" and not rows):  # long chats were split, also before an answer
            continue
        history.append({"role": role, "content": text})
        rows += [Row(messages=list(history))] if role == "user" else []
    return one_session(rows, continues=False)


def alpaca(record: Record) -> list[Row]:
    """https://github.com/tatsu-lab/stanford_alpaca. Dolly calls the input its context."""
    parts = filter(None, (record.text("instruction"), record.text("input", "context")))
    return [Row(messages=said("\n\n".join(parts) or None, record.text("system")))]


def mt_bench(record: Record) -> list[Row]:
    """FastChat's question.jsonl, and Spec-Bench's. On Hugging Face the list is called prompt."""
    turns = record.nested(list, "turns", "prompt")
    if not (turns and all(isinstance(turn, str) for turn in turns)):
        raise ValueError('turns must be a list of texts, such as ["Name a river.", "How long is it?"].')
    return one_session([Row(messages=said(turn)) for turn in turns], continues=True)


def fine_tuning(record: Record) -> list[Row]:
    """OpenAI's supervised and preference files. The last assistant message is the answer."""
    example = record if record.has("messages") else record.part("input", record.nested(dict, "input"))
    messages = checked(example.nested(list, "messages")) or []
    messages = [{name: value for name, value in message.items() if name != "weight"} for message in messages]
    while messages and messages[-1]["role"] == "assistant":
        messages.pop()
    options = {name: example.get(name) for name in ("tools", "functions", "parallel_tool_calls") if example.has(name)}
    return [Row(messages=messages or None, options=options)]
