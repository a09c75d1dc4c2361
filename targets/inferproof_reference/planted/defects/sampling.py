"""Parameters and parts of a prompt that are accepted and then ignored."""

from typing import Any

from inferproof_reference.planted import CHAT, LEGACY, Call, Json, defect


def _messages(call: Call) -> list[dict[str, Any]]:
    messages = call.body.get("messages")
    return [one for one in messages if isinstance(one, dict)] if isinstance(messages, list) else []


@defect.request("sampling.zero-temperature", on=(CHAT, LEGACY))
def zero_temperature_taken_for_unset(call: Call) -> None:
    """`temperature: 0` falls back to the default."""
    if call.body.get("temperature") == 0:
        del call.body["temperature"]


@defect.request("sampling.top-p", on=(CHAT, LEGACY))
def top_p_ignored(call: Call) -> None:
    """`top_p` is accepted and ignored."""
    call.body.pop("top_p", None)


@defect.request("sampling.top-p", on=LEGACY)
def top_p_ignored_in_legacy_streams(call: Call) -> None:
    """A legacy stream ignores `top_p`."""
    if call.streamed:
        call.body.pop("top_p", None)


@defect.request("sampling.top-k", on=CHAT)
def top_k_ignored(call: Call) -> None:
    """Chat accepts `top_k` and ignores it."""
    call.body.pop("top_k", None)


@defect.request("sampling.temperature", on=CHAT)
def seed_makes_greedy(call: Call) -> None:
    """A `seed` sets the temperature to 0."""
    if type(call.body.get("seed")) is int:
        call.body["temperature"] = 0


@defect.request("sampling.temperature", on=CHAT)
def always_greedy(call: Call) -> None:
    """Chat is greedy at any temperature."""
    if type(call.body.get("temperature")) in (int, float) and 0 <= call.body["temperature"] <= 2:
        call.body["temperature"] = 0


@defect.whole("sampling.independent-choices")
def choices_are_copies(body: Json, call: Call) -> None:
    """All choices are copies of the first."""
    if not isinstance(call.body.get("prompt"), list):
        body["choices"] = [body["choices"][0] | {"index": choice["index"]} for choice in body["choices"]]


@defect.request("sampling.logit-bias", on=CHAT)
def logit_bias_ignored_in_streams(call: Call) -> None:
    """A chat stream ignores `logit_bias`."""
    if call.streamed:
        call.body.pop("logit_bias", None)


@defect.request("sampling.whole-prompt", on=CHAT)
def only_first_part_read(call: Call) -> None:
    """Of a message's parts, only the first is read."""
    for message in _messages(call):
        if isinstance(message.get("content"), list):
            del message["content"][1:]


@defect.request("sampling.whole-prompt", on=CHAT)
def earlier_answers_dropped(call: Call) -> None:
    """The assistant's earlier turns are emptied."""
    for message in _messages(call):
        if message.get("role") == "assistant":
            message["content"] = ""


@defect.request("sampling.same-prompt", on=CHAT)
def parts_read_as_a_string(call: Call) -> None:
    """A list of parts reaches the model as the text of that list."""
    for message in _messages(call):
        if isinstance(message.get("content"), list):
            message["content"] = str(message["content"])


@defect.request("sampling.same-prompt", on=CHAT)
def body_read_as_latin1(call: Call) -> None:
    """Characters that are not escaped are read as Latin-1."""
    for message in [] if call.raw.isascii() else _messages(call):
        if isinstance(message.get("content"), str):
            message["content"] = message["content"].encode().decode("latin-1")


@defect.request("sampling.echo", on=LEGACY)
def echo_ignored_in_streams(call: Call) -> None:
    """A legacy stream ignores `echo`."""
    if call.streamed:
        call.body.pop("echo", None)


@defect.request("sampling.echo", on=LEGACY)
def echo_by_default(call: Call) -> None:
    """The prompt is echoed unless `echo` is false."""
    if call.body:
        call.body.setdefault("echo", True)


@defect.request("sampling.prompt-order", on=LEGACY)
def prompts_sorted_by_length(call: Call) -> None:
    """A list of prompts is sorted for batching, and answered in that order."""
    if isinstance(call.body.get("prompt"), list):
        call.body["prompt"].sort(key=lambda prompt: len(str(prompt)))


@defect.request("sampling.legacy-default-cap", on=LEGACY)
def no_legacy_default_cap(call: Call) -> None:
    """Without `max_tokens` the legacy route writes 200 tokens."""
    if call.body:
        call.body.setdefault("max_tokens", 200)
