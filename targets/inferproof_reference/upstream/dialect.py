"""What we ask an engine for, and how its replies are read."""

import os
from typing import Any

from inferproof_reference.balancer import Deployment, Replica
from inferproof_reference.call import Conversation, Delta, Job, Json, Prompt, Usage
from inferproof_reference.tokenizer.templates import with_both_reasoning_fields
from inferproof_reference.upstream.errors import EngineDown

FINISHES = {"length": "length", "max_tokens": "length", "model_length": "length", "content_filter": "content_filter"}
FAILED_FINISHES = ("abort", "error")
MAX_STOPS = 4  # more than this many are met here


def request_for(
    job: Job, prompt: Prompt, cap: int | None, sample: int, deployment: Deployment, replica: Replica
) -> tuple[str, Json]:
    """The path and body that ask for one choice. Many engines ignore or refuse `n`, so it is never sent."""
    body: Json = job.options | {"model": deployment.settings.engine_model or deployment.name}
    if isinstance(prompt, Conversation):
        path, cap_field, body["messages"] = "chat/completions", replica.settings.cap_field, prompt.messages
    else:
        path, cap_field, body["prompt"] = "completions", "max_tokens", prompt
    if cap is not None:
        body[cap_field] = cap
    if sample and "seed" in body:
        body["seed"] = (body["seed"] + sample) % 2**63
    # Streaming tells prefill from decode and shows what an abandoned call used. An unknown engine is asked
    # in the client's own mode, which costs it less.
    kind = replica.settings.kind
    cut_here = job.names_stop and bool(job.stops) and kind == "url"  # it would not say which stop it met
    if job.stream or cut_here or kind != "url":
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    # The engine gets the stops so that it ends on time and counts exactly. The cut itself is made here.
    if job.stops and not cut_here:
        body["stop"] = job.stops[:MAX_STOPS]
    if kind == "vllm" or (kind == "simulated" and job.usage_first):
        body["stream_options"]["continuous_usage_stats"] = True
    if kind == "vllm":
        if job.continues:
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        if "messages" in body:
            body["messages"] = [with_both_reasoning_fields(message) for message in body["messages"]]
        body["include_stop_str_in_output"] = bool(job.stops)
        if body.get("top_p") == 0:  # legal, but vLLM refuses it
            body["top_p"] = 1e-9
    return path, body


def choices_in(event: Json) -> list[Json]:
    choices = event.get("choices") or []
    if not isinstance(choices, list):
        raise EngineDown("sent a reply of the wrong shape")
    return choices


def plain_text_in(event: Json) -> str:
    """The text of a chat chunk that holds nothing else, or ""."""
    try:
        [choice] = event["choices"]
        [(field, text)] = choice["delta"].items()
    except (AttributeError, TypeError, KeyError, ValueError):
        return ""
    plain = field == "content" and not (choice.get("finish_reason") or choice.get("logprobs") or event.get("error"))
    return text if plain and type(text) is str else ""


def usage_of(reported: Any) -> Usage | None:
    """None unless the engine's figures make sense."""
    if not isinstance(reported, dict):
        return None
    prompt, completion = _count(reported, "prompt_tokens"), _count(reported, "completion_tokens")
    cached = _count(reported.get("prompt_tokens_details"), "cached_tokens")
    reasoning = _count(reported.get("completion_tokens_details"), "reasoning_tokens")
    return Usage(prompt, completion, min(cached, prompt), min(reasoning, completion)) if prompt else None


def _count(table: Any, name: str) -> int:
    value = table.get(name) if isinstance(table, dict) else None
    return value if type(value) is int and 0 < value < 2**40 else 0


class ChoiceReader:
    """Reads one choice, chat or legacy, streamed or whole."""

    def __init__(self, index: int, parallel_calls: bool, stops: tuple[str, ...]) -> None:
        self._index, self._parallel_calls, self._stops = index, parallel_calls, stops
        self._calls: dict[Any, tuple[int, str]] = {}  # the engine's index -> our index and the call's id
        self._ids: list[str] = []

    def read(self, choice: Json) -> Delta:
        try:
            message = choice.get("delta") or choice.get("message")
            if message is None:
                delta = Delta(self._index, _text(choice.get("text")))
            else:
                delta = Delta(self._index, _text(message.get("content")))
                if len(message) > 1 or not delta.text:
                    self._read_rest(message, delta)
            if logprobs := choice.get("logprobs"):
                delta.logprobs = _logprobs(logprobs)
            if finish := choice.get("finish_reason"):
                if finish in FAILED_FINISHES:
                    raise EngineDown("gave up on the generation")
                delta.finish = FINISHES.get(finish) or ("tool_calls" if self._ids else "stop")
                if finish == "stop" and isinstance(stop := choice.get("stop_reason"), str) and stop in self._stops:
                    delta.stop = stop
        except (AttributeError, TypeError, KeyError, ValueError):
            raise EngineDown("sent a reply of the wrong shape") from None
        return delta

    def _read_rest(self, message: Json, delta: Delta) -> None:
        delta.reasoning = _text(message.get("reasoning_content") or message.get("reasoning"))
        delta.refusal = _text(message.get("refusal"))
        if calls := message.get("tool_calls"):
            fragments = [self._fragment(call) for call in calls]
            delta.tool_calls = [item for item in fragments if self._parallel_calls or item["index"] == 0]

    def _fragment(self, call: Json) -> Json:
        """Calls are counted from 0, and only a call's first fragment has its id and name."""
        function, call_id = call.get("function") or {}, _text(call.get("id"))
        arguments, known = _text(function.get("arguments")), self._calls.get(call.get("index"))
        if known and (not function.get("name") or (call_id in ("", known[1]) and "index" in call)):
            return {"index": known[0], "function": {"arguments": arguments}}
        index = len(self._ids)
        self._calls[call.get("index")] = (index, call_id)
        self._ids.append(call_id if call_id and call_id not in self._ids else f"call_{os.urandom(12).hex()}")
        named = {"name": _text(function["name"]), "arguments": arguments}
        return {"index": index, "id": self._ids[-1], "type": "function", "function": named}


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    raise TypeError


def _logprobs(logprobs: Json) -> list[Json]:
    """One entry for each token; the legacy route's parallel lists are turned into entries too."""
    if "tokens" not in logprobs:
        return [entry | {"token": _text(entry["token"])} for entry in logprobs.get("content") or ()]
    tokens = logprobs["tokens"]
    rows = zip(tokens, logprobs["token_logprobs"], logprobs.get("top_logprobs") or [None] * len(tokens), strict=True)
    return [{"token": _text(token), "logprob": logprob, "top_logprobs": top} for token, logprob, top in rows]
