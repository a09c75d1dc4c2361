"""Endpoints that lack a parameter or a route, and say so."""

from inferproof_planted import CHAT, LEGACY, RESPONSES, TEXT, Call, Reply, dialect, having


def _refuse(call: Call, *names: str, status: int = 400) -> Reply | None:
    name = next((name for name in names if name in call.body), None)
    if name is None:
        return None
    message = f"Unsupported parameter: '{name}' is not supported with this model."
    return Reply.refusal(status, message, code="unsupported_parameter", param=name)


def _no_route() -> Reply:
    reply = Reply.of({}, 404, {"content-type": "text/plain"})
    reply.raw = b"404 page not found"
    return reply


@dialect.request(on=having("stop"))
def refuses_stop(call: Call) -> Reply | None:
    """`stop` is refused."""
    return _refuse(call, "stop")


@dialect.request(on=CHAT)
def refuses_max_tokens(call: Call) -> Reply | None:
    """Chat takes only `max_completion_tokens`."""
    return _refuse(call, "max_tokens")


@dialect.request(on=(CHAT, LEGACY))
def refuses_n(call: Call) -> Reply | None:
    """Any `n` is refused, even 1."""
    return _refuse(call, "n")


@dialect.request(on=TEXT)
def refuses_temperature(call: Call) -> Reply | None:
    """`temperature` is refused, unless it is the default."""
    return None if call.body.get("temperature") == 1 else _refuse(call, "temperature")


@dialect.request(on=TEXT)
def refuses_other_sampling(call: Call) -> Reply | None:
    """`top_p`, `top_k`, penalties, `logit_bias` and `seed` are refused."""
    return _refuse(call, "top_p", "top_k", "presence_penalty", "frequency_penalty", "logit_bias", "seed")


@dialect.request("unsupported-is-501", on=(CHAT, LEGACY, RESPONSES))
def logprobs_are_501(call: Call) -> Reply | None:
    """`logprobs` and `echo` get 501."""
    return _refuse(call, *(name for name in ("logprobs", "echo") if call.body.get(name) is not None), status=501)


@dialect.request(on=LEGACY)
def no_legacy_route(call: Call) -> Reply:
    """There is no /completions."""
    return _no_route()


@dialect.request(on="models")
def no_models_route(call: Call) -> Reply:
    """There is no /models."""
    return _no_route()
