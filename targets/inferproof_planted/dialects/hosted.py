"""What hosted services do, by their documentation and by public recordings. stand_ins.py combines these."""

import math

from inferproof_planted import (
    CHAT,
    LEGACY,
    RESPONSES,
    TEXT,
    Call,
    Events,
    Json,
    Reply,
    choices_of,
    dialect,
    having,
    message_of,
)
from inferproof_planted.overflow import overflow_error, prompt_length, room_left, window_of
from inferproof_planted.routes import is_under

_THINKING_TOKENS = 24
_CAP_FLOOR = 17  # one above the first guess of most clients
_AFFORDABLE_TOKENS = 20_000


def _writes(call: Call) -> bool:
    return call.method == "POST" and call.route in TEXT


def _unknown_url(call: Call) -> Reply:
    return Reply.refusal(404, f"Unknown request URL: {call.method} /v1/{call.route}.", code="unknown_url")


def _only_thinking(body: Json, first: bool) -> None:
    for choice in choices_of(body):
        message = message_of(choice)
        for name in ("tool_calls", "refusal", "reasoning", "reasoning_content"):
            message.pop(name, None)
        if first or "content" in message:
            message["content"] = ""
        choice["logprobs"], choice["finish_reason"] = None, choice.get("finish_reason") and "length"
        choice.pop("stop_reason", None)


@dialect.around(on=having("reasoning_effort"))
async def hidden_reasoning(call: Call) -> Reply:
    """The model thinks for 24 tokens, which are billed, count against the cap, and never show."""
    cap, choices = call.cap, call.body.get("n") or 1
    if call.method != "POST" or (cap is not None and cap < 1) or call.body.get("reasoning_effort") == "none":
        return await call.forward()
    thought = min(cap or _THINKING_TOKENS, _THINKING_TOKENS)
    starved = thought == cap
    fields = [name for name in ("max_tokens", "max_completion_tokens") if cap and call.body.get(name) == cap]
    reply = await call.forward(**({} if starved else {name: call.body[name] - thought for name in fields}))
    if not reply.ok:
        return reply
    if cap and not starved and (room := await room_left(call)):
        return overflow_error(window_of(call), window_of(call) - room + cap)

    def add_thinking(body: Json) -> None:
        if starved:
            _only_thinking(body, not call.streamed)
        if usage := body.get("usage"):
            details = usage.get("completion_tokens_details") or {}
            shown, earlier = (0, 0) if starved else (usage["completion_tokens"], details.get("reasoning_tokens") or 0)
            usage["completion_tokens"] = shown + thought * choices
            usage["completion_tokens_details"] = details | {"reasoning_tokens": earlier + thought * choices}
            usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]

    reply.edit_json(add_thinking)
    return reply


@dialect.around(on=CHAT)
async def small_cap_refused(call: Call) -> Reply:
    """A valid request with a cap under 17 gets 400, since the model could not finish."""
    reply = await call.forward()
    if reply.ok and 0 < (call.cap or 0) < _CAP_FLOOR:
        message = "Could not finish the message because max_tokens or model output limit was reached."
        return Reply.refusal(400, f"{message} Please try again with higher max_tokens.")
    return reply


@dialect.request(on=having("top_logprobs"))
def reasoning_model_parameters(call: Call) -> Reply | None:
    """Sampling parameters are refused unless they are null or the default, and so is `stop`."""
    defaults = {"temperature": 1, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0, "logprobs": False}
    for name in (*defaults, "top_logprobs", "logit_bias", "stop", "top_k"):
        if call.body.get(name) not in (None, defaults.get(name)):
            message = f"Unsupported parameter: '{name}' is not supported with this model."
            return Reply.refusal(400, message, code="unsupported_parameter", param=name)
    return None


@dialect.request(on=(CHAT, LEGACY))
def strict_types(call: Call) -> Reply | None:
    """`parallel_tool_calls: null`, a fractional `logit_bias`, and the fields of self-hosted engines are refused."""
    name = "parallel_tool_calls" if call.body.get("parallel_tool_calls", ...) is None else None
    if isinstance(bias := call.body.get("logit_bias"), dict) and any(type(one) is not int for one in bias.values()):
        name = "logit_bias"
    if name:
        return Reply.refusal(400, f"Invalid type for '{name}'.", code="invalid_type", param=name)
    if name := next((name for name in ("top_k", "min_p", "repetition_penalty", "ignore_eos") if name in call.body), ""):
        return Reply.refusal(400, f"Unknown parameter: '{name}'.", code="unknown_parameter", param=name)
    return None


@dialect.request(on=CHAT)
def one_plain_choice(call: Call) -> Reply | None:
    """`n` above 1, `logprobs`, `top_logprobs` and `logit_bias` are refused."""
    if type(call.body.get("n")) is int and call.body["n"] > 1:
        return Reply.refusal(400, "'n' : number must be at most 1", param="n")
    name = next((name for name in ("logprobs", "top_logprobs", "logit_bias") if call.body.get(name)), None)
    return Reply.refusal(400, f"`{name}` is not supported with this model", param=name) if name else None


@dialect.request()
def plan_below_the_window(call: Call) -> Reply | None:
    """A request above the plan's tokens a minute gets 413, and that is three quarters of the window."""
    limit = (window_of(call) or 8000) * 3 // 4
    asked = prompt_length(call) // 2 + max(call.cap or 0, 0)
    if not _writes(call) or asked <= limit:
        return None
    message = (
        f"Request too large for model `{call.facts.model}` on tokens per minute (TPM): Limit {limit}, "
        f"Requested {asked}, please reduce your message size and try again."
    )
    return Reply.refusal(413, message, code="rate_limit_exceeded", type="tokens")


@dialect.around(on=having("tools"))
async def failed_generation_is_400(call: Call) -> Reply:
    """An unstreamed forced call or JSON answer that the cap cuts short gets 400, which blames the generation."""
    reply = await call.forward()
    wanted, choice = call.body.get("response_format"), call.body.get("tool_choice")
    in_json = isinstance(wanted, dict) and wanted.get("type") != "text"
    cut = any(one.get("finish_reason") == "length" for one in choices_of(reply.body))
    if cut and (in_json or choice not in (None, "auto", "none")):
        code = "json_validate_failed" if in_json else "tool_use_failed"
        reply = Reply.refusal(400, "Failed to generate. Please adjust your prompt.", code=code)
        reply.error["failed_generation"] = ""
    return reply


@dialect.around()
async def low_balance(call: Call) -> Reply:
    """A valid call without a cap, or with a huge one, gets 402. Capped calls are served."""
    reply = await call.forward()
    if _writes(call) and reply.ok and (call.cap or math.inf) > _AFFORDABLE_TOKENS:
        message = "This request requires more credits, or fewer max_tokens."
        return Reply.refusal(402, f"{message} You requested up to 65536 tokens, but can only afford 20000.")
    return reply


@dialect.stream("usage-beside-choice")
async def finish_repeated_with_usage(events: Events, call: Call) -> Events:
    """The chunk with the usage has an empty choice, which repeats the finish reason."""
    empty: Json = {"text": ""} if call.route == LEGACY else {"delta": {"content": ""}}
    repeated: list[Json] = []
    async for event in events:
        if isinstance(event, dict):
            for choice in choices_of(event):
                if reason := choice.get("finish_reason"):
                    repeated = [{"index": choice["index"], "finish_reason": reason, **empty}]
            if event.get("usage") and not event.get("choices"):
                event["choices"] = repeated
        yield event


@dialect.error(on=RESPONSES)
def unknown_model_is_400(reply: Reply, call: Call) -> None:
    """On /responses, `model_not_found` comes with 400."""
    if reply.code == "model_not_found":
        reply.status = 400


@dialect.request(on="embeddings")
def special_token_breaks_embeddings(call: Call) -> Reply | None:
    """An input that holds <|endoftext|> gets 500. A default check does not send one."""
    return Reply.refusal(500, "The server had an error.") if b"<|endoftext|>" in call.raw else None


@dialect.whole(on=CHAT)
def filtered_choice_without_message(body: Json, call: Call) -> None:
    """A choice that the filter stopped has no `message`."""
    for choice in choices_of(body):
        if choice.get("finish_reason") == "content_filter":
            del choice["message"]


@dialect.reply("reset-in-seconds")
def reset_in_seconds(reply: Reply, call: Call) -> None:
    """`x-ratelimit-reset-*` are bare numbers of seconds."""
    for kind in ("requests", "tokens"):
        if f"x-ratelimit-reset-{kind}" in reply.headers:
            reply.headers[f"x-ratelimit-reset-{kind}"] = str(math.ceil(call.facts.window_s))


@dialect.error("untyped-error", "own-error-names")
def untyped_gateway_errors(reply: Reply, call: Call) -> None:
    """A 401 or a 429 has a code of its own, a message, and no `type`."""
    if reply.status in (401, 429) and reply.error:
        code = "401" if reply.status == 401 else "RateLimitReached"
        reply.body = {"error": {"code": code, "message": reply.error.get("message")}}


@dialect.request()
def key_in_its_own_header(call: Call) -> None:
    """The key may come in `api-key`."""
    if key := call.headers.pop("api-key", None):
        call.headers["authorization"] = f"Bearer {key}"


@dialect.request(on=LEGACY)
def chat_model_only(call: Call) -> Reply:
    """/completions exists, and refuses this model."""
    message = "This is a chat model and not supported in the v1/completions endpoint."
    return Reply.refusal(404, message, param="model")


@dialect.request(on=LEGACY)
def no_completions(call: Call) -> Reply:
    """There is no /completions, and the refusal is in JSON."""
    return _unknown_url(call)


@dialect.request()
def no_batches(call: Call) -> Reply | None:
    """There is no /files and no /batches."""
    return _unknown_url(call) if is_under(call.route, "files") or is_under(call.route, "batches") else None
