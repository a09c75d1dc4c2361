"""Faults in token counts."""

import json

from inferproof_planted import CHAT, LEGACY, MESSAGES, RESPONSES, TEXT, Call, Json, Reply, defect, having, message_of


def _set(usage: Json, **counts: int) -> None:
    """Change counts and keep the rest consistent, so that only the named fault shows."""
    usage.update({f"{name}_tokens": count for name, count in counts.items()})
    usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]
    if _cached(usage) > usage["prompt_tokens"]:
        usage["prompt_tokens_details"]["cached_tokens"] = 0


def _cached(usage: Json) -> int:
    return int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)


@defect.whole("usage.present", on=TEXT)
def no_usage(body: Json, call: Call) -> None:
    """Unstreamed replies have no usage."""
    body.pop("usage", None)


@defect.usage("usage.adds-up", on=(CHAT, LEGACY, RESPONSES))
def total_omits_prompt(usage: Json, call: Call) -> None:
    """total_tokens counts only the output."""
    usage["total_tokens"] = usage["completion_tokens"]


@defect.usage("usage.adds-up", on=LEGACY)
def counts_are_strings(usage: Json, call: Call) -> None:
    """A legacy stream gives its counts as strings."""
    if call.streamed:
        usage["prompt_tokens"] = str(usage["prompt_tokens"])


@defect.usage("usage.real-counts", on=TEXT)
def streamed_usage_is_zero(usage: Json, call: Call) -> None:
    """A stream's counts are all zero."""
    if call.streamed:
        _set(usage, prompt=0, completion=0)


@defect.usage("usage.details-within", on=(CHAT, LEGACY, RESPONSES))
def cached_left_out_of_prompt(usage: Json, call: Call) -> None:
    """prompt_tokens leaves out the cached tokens."""
    usage["prompt_tokens"] -= _cached(usage)
    usage["total_tokens"] -= _cached(usage)


@defect.usage("usage.cached-counted", on=TEXT)
def only_new_prompt_tokens_counted(usage: Json, call: Call) -> None:
    """prompt_tokens is what the engine had to compute, and no cached_tokens explains it."""
    _set(usage, prompt=usage["prompt_tokens"] - _cached(usage))
    usage.pop("prompt_tokens_details", None)


@defect.usage("usage.details-within", on=(CHAT, LEGACY, RESPONSES))
def reasoning_left_out_of_completion(usage: Json, call: Call) -> None:
    """Reasoning tokens are reported beside completion_tokens, not within it."""
    usage["completion_tokens_details"] = {"reasoning_tokens": 30}


@defect.usage("usage.within-cap", on=having("messages"))
def reasoning_counted_twice(usage: Json, call: Call) -> None:
    """Reasoning tokens are added to completion_tokens, which already holds them."""
    usage["completion_tokens_details"] = {"reasoning_tokens": usage["completion_tokens"]}
    _set(usage, completion=usage["completion_tokens"] * 2)


@defect.request("usage.within-cap", on=CHAT)
def new_cap_ignored(call: Call) -> None:
    """max_completion_tokens is accepted, and a default is used."""
    if call.body.pop("max_completion_tokens", None):
        call.body["max_tokens"] = 64


@defect.request("usage.within-cap", on=TEXT)
def cap_overshot_by_one(call: Call) -> None:
    """One token more is generated than the cap allows."""
    if type(call.body.get("max_tokens")) is int and call.body["max_tokens"] > 0:
        call.body["max_tokens"] += 1


@defect.usage("usage.reaches-cap")
def one_choice_counted(usage: Json, call: Call) -> None:
    """With n above 1, completion_tokens counts one choice."""
    _set(usage, completion=usage["completion_tokens"] // (call.body.get("n") or 1))


@defect.usage("usage.reaches-cap", on=TEXT)
def last_token_not_counted(usage: Json, call: Call) -> None:
    """A stream's completion_tokens is one short."""
    if call.streamed and usage["completion_tokens"] > 1:
        _set(usage, completion=usage["completion_tokens"] - 1)


@defect.whole("usage.reasoning-counted", on=(CHAT, RESPONSES))
def reasoning_counted_as_zero(body: Json, call: Call) -> None:
    """A reply shows its reasoning, and reports reasoning_tokens 0."""
    message_of(body["choices"][0])["reasoning_content"] = "Hm"
    body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 0}


@defect.request("usage.streamed", on=LEGACY)
def include_usage_ignored(call: Call) -> None:
    """The legacy route ignores include_usage."""
    call.body.pop("stream_options", None)


@defect.chunks("usage.final-chunk")
def usage_on_finish_chunk(chunks: list[Json], call: Call) -> None:
    """Usage rides on the last chunk that has a choice."""
    if len(chunks) > 1 and chunks[-1].get("usage"):
        usage = chunks.pop()["usage"]
        chunks[-1]["usage"] = usage


@defect.chunks("usage.final-chunk")
def usage_before_finish(chunks: list[Json], call: Call) -> None:
    """The usage chunk comes before the finish."""
    if len(chunks) > 1 and chunks[-1].get("usage"):
        chunks.insert(-1, chunks.pop())


@defect.request("usage.only-when-asked", on=(CHAT, LEGACY))
def usage_chunk_unasked(call: Call) -> None:
    """Every stream ends with a usage chunk."""
    if call.streamed:
        call.body["stream_options"] = {"include_usage": True}


@defect.usage("usage.modes-agree", on=TEXT)
def streamed_prompt_count_differs(usage: Json, call: Call) -> None:
    """A stream's prompt_tokens leaves out the template."""
    if call.streamed:
        _set(usage, prompt=max(usage["prompt_tokens"] - 3, 1))


@defect.usage("usage.prompt-stable")
def prompt_counted_for_each_choice(usage: Json, call: Call) -> None:
    """prompt_tokens is multiplied by n."""
    _set(usage, prompt=usage["prompt_tokens"] * (call.body.get("n") or 1))


@defect.usage("usage.prompt-stable", on=TEXT)
def cap_counted_as_prompt(usage: Json, call: Call) -> None:
    """prompt_tokens is what was reserved for the call: the prompt and the cap."""
    _set(usage, prompt=usage["prompt_tokens"] + (call.cap or 0))


@defect.whole("usage.routes-agree", on=MESSAGES)
def message_input_estimated(body: Json, call: Call) -> None:
    """Messages estimates input_tokens from the number of characters."""
    if "usage" in body:
        estimate = len(json.dumps(call.body["messages"], ensure_ascii=False)) // 4
        body["usage"] |= {"input_tokens": estimate, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}


@defect.usage("usage.grows", on=TEXT)
def prompt_count_is_constant(usage: Json, call: Call) -> None:
    """prompt_tokens is a placeholder."""
    _set(usage, prompt=10)


@defect.request("usage.grows", on=having("messages"))
def system_message_dropped(call: Call) -> None:
    """The system message is neither counted nor passed on."""
    messages = call.body.get("messages")
    if isinstance(messages, list) and len(messages) > 1 and isinstance(messages[0], dict):
        call.body["messages"] = messages[messages[0].get("role") == "system" :]


@defect.usage("usage.grows", on=TEXT)
def prompt_counted_twice(usage: Json, call: Call) -> None:
    """prompt_tokens is doubled."""
    _set(usage, prompt=usage["prompt_tokens"] * 2)


@defect.usage("usage.routes-agree", on=LEGACY)
def legacy_prompt_estimated(usage: Json, call: Call) -> None:
    """The legacy route estimates prompt_tokens from the number of characters."""
    _set(usage, prompt=len(json.dumps(call.body["prompt"], ensure_ascii=False)) // 4 + 1)


@defect.usage("usage.ends-at-stop", on=having("stop"))
def billed_past_the_stop(usage: Json, call: Call) -> None:
    """A reply ended by a stop is billed for its whole cap."""
    if call.stops and call.cap:
        _set(usage, completion=call.cap * (call.body.get("n") or 1))


@defect.usage("usage.details-agree", on=TEXT)
def streams_omit_cached_tokens(usage: Json, call: Call) -> None:
    """A stream's usage has no cached_tokens."""
    if call.streamed:
        usage.pop("prompt_tokens_details", None)


@defect.usage("usage.cache-is-real", on=TEXT)
def everything_is_cached(usage: Json, call: Call) -> None:
    """cached_tokens is a copy of prompt_tokens."""
    usage["prompt_tokens_details"] = {"cached_tokens": usage["prompt_tokens"]}


@defect.usage("usage.exact-prompt", on=TEXT)
def prompt_count_padded(usage: Json, call: Call) -> None:
    """prompt_tokens is 5% too high."""
    _set(usage, prompt=usage["prompt_tokens"] * 105 // 100)


@defect.around("usage.exact-completion", on=having("messages"))
async def natural_end_billed_to_cap(call: Call) -> Reply:
    """An unstreamed reply that ends of itself is billed for its whole cap."""
    reply = await call.forward()
    if reply.ok and reply.body and call.cap and not call.stops:
        _set(reply.body["usage"], completion=call.cap * len(reply.body["choices"]))
    return reply


@defect.usage("usage.every-prompt", on=LEGACY)
def one_prompt_of_a_list_counted(usage: Json, call: Call) -> None:
    """A list of prompts is billed as one of average length."""
    if isinstance(call.body["prompt"], list) and isinstance(call.body["prompt"][0], str):
        usage["prompt_tokens"] //= len(call.body["prompt"])
        usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]
        usage["prompt_tokens_details"] = None


@defect.choice("usage.billed-text", on=having("messages"))
def billed_text_is_lost(choice: Json, call: Call) -> None:
    """A reply is billed in full, and its text is empty."""
    if message_of(choice).get("content"):
        message_of(choice)["content"] = ""
