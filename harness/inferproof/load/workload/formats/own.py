"""inferproof's own columns."""

from inferproof.load.workload.records import Record
from inferproof.load.workload.row import Row, checked, said

TEXTS = ("prompt", "prompts", "text", "input", "question", "text_input", "instruction")
LENGTHS = ("prompt_tokens", "input_tokens", "input_length", "ContextTokens")
CAPS = (
    *("max_tokens", "max_completion_tokens", "output_tokens"),
    *("completion_tokens", "output_length", "GeneratedTokens"),
)
# Beside messages, in JSON, these are the rest of a request.
_OPTIONS = frozenset(
    {
        *("tools", "tool_choice", "parallel_tool_calls", "response_format", "reasoning_effort", "n", "stop", "seed"),
        *("temperature", "top_p", "top_k", "presence_penalty", "frequency_penalty", "logit_bias", "logprobs"),
        *("top_logprobs", "chat_template_kwargs", "prompt_cache_key"),
    }
)


def own(record: Record) -> list[Row]:
    row = Row(max_tokens=record.tokens(*CAPS), at_s=time_of(record), session=record.label("session", "session_id"))
    if record.has("messages"):
        row.messages = checked(record.nested(list, "messages"))
        if isinstance(record.get("messages"), list):
            row.options = {name: record.get(name) for name in record.cells if name in _OPTIONS and record.has(name)}
    elif record.has(*TEXTS):
        row.messages = said(record.text(*TEXTS), record.text("system", "system_prompt"))
        row.continues = row.session is not None
    else:
        row.prompt_tokens = record.tokens(*LENGTHS)
    return [row]


def time_of(record: Record) -> float | None:
    if record.has("at_s"):
        return record.number("at_s")
    return record.number("at_ms", per_unit=1000) if record.has("at_ms") else record.moment("timestamp")
