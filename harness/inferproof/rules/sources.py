"""Where the rules come from. A source is text for people, with a link."""

from inferproof.rules.spec_lines import FILE, LINES

_SDK = "https://github.com/openai/openai-python/blob/v3.76.1/src/openai"

SSE = "HTML standard, server-sent events: https://html.spec.whatwg.org/multipage/server-sent-events.html#parsing-an-event-stream"
RATE_LIMIT_GUIDE = "OpenAI's rate-limit guide: https://developers.openai.com/api/docs/guides/rate-limits"
DECLARED = "The endpoint's own promise: its operator declared this limit, window or filter"
ACCEPTED = "The endpoint's own promise: it accepted the request"


def spec(part: str, *, derived: bool = False) -> str:
    """The link goes to the first of the parts that "and" joins."""
    line = LINES.get(part.partition(" and ")[0])
    link = f"{FILE}#L{line}" if line else FILE
    return f"{'Follows from ' if derived else ''}OpenAI's OpenAPI specification 2.3.0, {part}: {link}"


def sdk(path: str) -> str:
    return f"The official Python client: {_SDK}/{path}"


def observed(link: str) -> str:
    return f"OpenAI's behaviour, as seen in {link}"


def reported(link: str) -> str:
    return f"What clients rely on, as reported in {link}"
