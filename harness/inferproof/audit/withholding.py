"""Reports are sent to others, so the user's text, and what the model made of it, stays out."""

import json
import re

from inferproof.api.exchange import Exchange
from inferproof.results.checks import Finding

WITHHELD = "(withheld)"
# A short name in quotes, or else wherever a rule begins to quote.
_QUOTATION = re.compile(
    r"""(?<!\w)'(?P<name>[\w./;=+-]{0,40})'|(?:\bb['"]|(?<!\w)'|["{]|(?<=\w)\(|(?<![\w`])\[|(?<=: )).*""", re.S
)
_API_WORDS = re.compile(
    r"'(function|required|none|assistant)'|application/json|text/event-stream|\[DONE] at the end|\[] beside the usage"
)


def without_text(finding: Finding, exchange: Exchange) -> Finding:
    """A name that the server chose, such as a finish reason, may stay."""
    choices, error = exchange.reply.choices, exchange.reply.error
    said = [json.dumps(exchange.request.json, ensure_ascii=False), *(one.generated for one in choices)]
    private = "\n".join([*said, error.message if error else ""]).lower()
    tools = [tool.name for tool in exchange.request.prompt.tools]
    names = set(filter(None, [*tools, *(call.name for one in choices for call in one.tool_calls)]))

    def harmless(quoted: re.Match[str]) -> str:
        name = quoted["name"]
        own_words = name == "" or _API_WORDS.fullmatch(quoted[0])
        return quoted[0] if own_words or (name and name.lower() not in private) else WITHHELD

    def scrubbed(text: str) -> str:
        return re.sub(
            r"[\w.-]+", lambda word: WITHHELD if word[0] in names else word[0], _QUOTATION.sub(harmless, text)
        )

    texts = {name: scrubbed(getattr(finding, name)) for name in ("kind", "expected", "got")}
    return finding.model_copy(update=texts | {"exchanges": [], "facts": {}})
