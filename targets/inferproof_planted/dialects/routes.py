"""Endpoints that serve only some of the routes that write text."""

from inferproof_planted import MESSAGES, RESPONSES, TEXT, Call, Reply, dialect


def _absent() -> Reply:
    """In OpenAI's shape, even on /messages."""
    return Reply.of(Reply.refusal(404, "Not found.").body, 404)


@dialect.request(on=RESPONSES)
def no_responses(call: Call) -> Reply:
    """There is no /responses."""
    return _absent()


@dialect.request(on=MESSAGES)
def no_messages(call: Call) -> Reply:
    """There is no /messages."""
    return _absent()


@dialect.request()
def only_responses(call: Call) -> Reply | None:
    """Text is written on /responses alone."""
    return _absent() if call.route.removesuffix("/count_tokens") in set(TEXT) - {RESPONSES} else None


@dialect.request()
def only_messages(call: Call) -> Reply | None:
    """Text is written on /messages alone."""
    return _absent() if call.route in set(TEXT) - {MESSAGES} else None
