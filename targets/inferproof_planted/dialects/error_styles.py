"""Other servers' ways to write an error."""

from inferproof_planted import Call, Reply, dialect


@dialect.error()
def error_text_prefixed(reply: Reply, call: Call) -> None:
    """A gateway puts its own words before the message."""
    if reply.error:
        reply.error["message"] = f"gateway.APIError: UpstreamException - {reply.error.get('message')}"


@dialect.error("own-error-names")
def own_error_names(reply: Reply, call: Call) -> None:
    """`type` is the name of an exception, and there is no `code` or `param`."""
    if reply.status in (400, 401, 404) and not reply.blocked:
        reply.error["type"] = {400: "BadRequestError", 401: "AuthenticationError", 404: "NotFoundError"}[reply.status]
        reply.error.pop("code", None)
        reply.error.pop("param", None)


@dialect.error("validation-status")
def invalid_is_422(reply: Reply, call: Call) -> None:
    """An invalid request gets 422."""
    if reply.status == 400 and not reply.blocked:
        reply.status = 422


@dialect.error("numeric-error-code")
def numeric_error_code(reply: Reply, call: Call) -> None:
    """error.code is the HTTP status."""
    reply.error["code"] = reply.status


@dialect.error("untyped-error")
def untyped_errors(reply: Reply, call: Call) -> None:
    """An error has no `type`."""
    reply.error.pop("type", None)


@dialect.error("flat-error")
def flat_errors(reply: Reply, call: Call) -> None:
    """The error's fields stand at the top of the body."""
    if reply.error:
        reply.body = {"object": "error", **reply.error}


@dialect.error()
def should_retry_header(reply: Reply, call: Call) -> None:
    """An error says in x-should-retry whether to try again."""
    reply.headers.setdefault("x-should-retry", "true" if reply.status == 429 or reply.status > 501 else "false")
