"""Parameters and parts of a prompt that are accepted and then ignored."""

from inferproof_planted import CHAT, LEGACY, MESSAGES, RESPONSES, TEXT, Call, Json, Reply, defect, having
from inferproof_planted.bodies import objects_in


@defect.request("sampling.same-answer", on=(RESPONSES, MESSAGES))
def questions_out_of_order(call: Call) -> None:
    """The first and the last of the user's messages change places."""
    asked = [one for name in ("input", "messages") for one in objects_in(call.body, name) if one.get("role") == "user"]
    if asked and all(isinstance(one.get("content"), str) for one in asked):
        asked[0]["content"], asked[-1]["content"] = asked[-1]["content"], asked[0]["content"]


@defect.request("sampling.zero-temperature", on=TEXT)
def zero_temperature_taken_for_unset(call: Call) -> None:
    """`temperature: 0` falls back to the default."""
    if call.body.get("temperature") == 0:
        del call.body["temperature"]


@defect.request("sampling.top-p", on=TEXT)
def top_p_ignored(call: Call) -> None:
    """`top_p` is accepted and ignored."""
    call.body.pop("top_p", None)


@defect.request("sampling.top-p", on=LEGACY)
def top_p_ignored_in_legacy_streams(call: Call) -> None:
    """A legacy stream ignores `top_p`."""
    if call.streamed:
        call.body.pop("top_p", None)


@defect.request("sampling.top-k", on=having("top_k"))
def top_k_ignored(call: Call) -> None:
    """Chat accepts `top_k` and ignores it."""
    call.body.pop("top_k", None)


@defect.request("sampling.temperature", on=CHAT)
def seed_makes_greedy(call: Call) -> None:
    """A `seed` sets the temperature to 0."""
    if type(call.body.get("seed")) is int:
        call.body["temperature"] = 0


@defect.request("sampling.temperature", on=TEXT)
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


@defect.request("sampling.whole-prompt", on=having("messages"))
def only_first_part_read(call: Call) -> None:
    """Of a message's parts, only the first is read."""
    for message in call.messages:
        if isinstance(message.get("content"), list):
            del message["content"][1:]


@defect.request("sampling.whole-prompt", on=having("messages"))
def earlier_answers_dropped(call: Call) -> None:
    """The assistant's earlier turns are emptied."""
    for message in call.messages:
        if message.get("role") == "assistant":
            message["content"] = ""


@defect.request("sampling.same-prompt", on=having("messages"))
def parts_read_as_a_string(call: Call) -> None:
    """A list of parts reaches the model as the text of that list."""
    for message in call.messages:
        if isinstance(message.get("content"), list):
            message["content"] = str(message["content"])


@defect.request("sampling.same-prompt", on=having("messages"))
def body_read_as_latin1(call: Call) -> None:
    """Characters that are not escaped are read as Latin-1."""
    for message in [] if call.raw.isascii() else call.messages:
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


@defect.request("sampling.whole-prompt", on=(CHAT, RESPONSES))
def only_last_system_message_kept(call: Call) -> None:
    """Each system message replaces the one before."""
    for message in [one for one in call.messages if one.get("role") == "system"][:-1]:
        message["content"] = ""


@defect.request("sampling.whole-prompt", on=having("messages"))
def system_parts_dropped(call: Call) -> None:
    """A system message in parts is emptied."""
    for message in call.messages:
        if message.get("role") == "system" and isinstance(message.get("content"), list):
            message["content"] = ""


@defect.request("sampling.whole-prompt", on=having("messages"))
def old_turns_dropped(call: Call) -> None:
    """Only the last 20 messages are read."""
    if len(call.messages) > 20:
        del call.body["messages"][:-20]


@defect.request("sampling.suffix", on=LEGACY)
def suffix_ignored(call: Call) -> None:
    """`suffix` is accepted and ignored."""
    call.body.pop("suffix", None)


@defect.request("sampling.echo", on=LEGACY)
def zero_cap_taken_for_unset(call: Call) -> None:
    """`max_tokens: 0` falls back to the default."""
    if call.cap == 0:
        del call.body["max_tokens"]


@defect.request("sampling.seed", on=CHAT)
def seed_ignored(call: Call) -> None:
    """Chat accepts `seed` and ignores it."""
    call.body.pop("seed", None)


@defect.request("sampling.seed", on=(CHAT, LEGACY))
def zero_seed_taken_for_unset(call: Call) -> None:
    """`seed: 0` is ignored."""
    if call.body.get("seed") == 0:
        del call.body["seed"]


@defect.request("sampling.fresh-draws", on=TEXT)
def seed_has_a_default(call: Call) -> None:
    """A call without a seed gets the same one as every other."""
    if call.body:
        call.body.setdefault("seed", 42)


@defect.whole("sampling.independent-choices", on=CHAT)
def choices_share_the_seed(body: Json, call: Call) -> None:
    """With a `seed`, all choices are the same."""
    if "seed" in call.body:
        body["choices"] = [body["choices"][0] | {"index": choice["index"]} for choice in body["choices"]]


@defect.request("sampling.top-p", on=TEXT)
def zero_top_p_taken_for_unset(call: Call) -> None:
    """`top_p: 0` is ignored."""
    if call.body.get("top_p") == 0:
        del call.body["top_p"]


@defect.request("sampling.penalties", on=CHAT)
def presence_penalty_ignored(call: Call) -> None:
    """Chat accepts `presence_penalty` and ignores it."""
    call.body.pop("presence_penalty", None)


@defect.request("sampling.own-settings", on=having("stop"))
def stop_outlives_its_call(call: Call) -> None:
    """A call without `stop` gets that of the last call that had one."""
    if call.stops:
        call.state["stop"] = call.stops
    elif call.body and call.state:
        call.body["stop"] = call.state["stop"]


@defect.request("sampling.own-settings", on=CHAT)
def bias_reaches_the_next_call(call: Call) -> None:
    """A `logit_bias` acts on the next call too."""
    left_over, call.state["bias"] = call.state.get("bias"), call.body.get("logit_bias")
    if left_over and call.body:
        call.body.setdefault("logit_bias", left_over)


async def _cached_without(name: str, call: Call) -> Reply:
    reply = await call.forward()
    if reply.ok and not call.streamed:
        reply.body = call.state.setdefault(str(sorted((call.body | {name: None}).items())), reply.body)
    return reply


@defect.around("sampling.temperature", on=TEXT)
async def cache_overlooks_temperature(call: Call) -> Reply:
    """Unstreamed replies are cached under a key that leaves out `temperature`."""
    return await _cached_without("temperature", call)


@defect.around("sampling.fresh-draws", on=CHAT)
async def cache_overlooks_seed(call: Call) -> Reply:
    """Unstreamed replies are cached under a key that leaves out `seed`."""
    return await _cached_without("seed", call)


@defect.request("sampling.token-ban", on=CHAT)
def negative_bias_dropped(call: Call) -> None:
    """Only a positive `logit_bias` is passed on."""
    if isinstance(biases := call.body.get("logit_bias"), dict):
        call.body["logit_bias"] = {token: bias for token, bias in biases.items() if bias > 0}
