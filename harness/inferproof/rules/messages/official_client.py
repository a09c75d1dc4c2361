"""Anthropic's own client, fed a recorded stream, gathers what the wire said."""

import warnings
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Json
from inferproof.api.routes import MESSAGES
from inferproof.api.values import parse_json
from inferproof.rules.messages.events import BROKEN_STREAM
from inferproof.rules.messages.reading import events_of, in_sdk
from inferproof.rules.rule import HELD, MUST, Broken, Judgement, rule, shown
from inferproof.vocabulary import Stage


@rule(
    "messages.official-client",
    MUST,
    "The `anthropic` client's stream helper reads the stream, and ends with the message that the events spell out.",
    why="`client.messages.stream` raises in the application, or returns another message than was sent.",
    source=in_sdk("lib/streaming/_messages.py#L484"),
    stage=Stage.POSTPROCESS,
    explained_by=(*BROKEN_STREAM, "messages.tool-input"),
    on=(MESSAGES,),
)
def official_client(exchange: Exchange) -> Judgement:
    if not (events_of(exchange) and exchange.answered):
        return None
    choice, usage = exchange.reply.choices[0], exchange.reply.usage
    calls = [(call.id, call.name, parse_json(call.arguments or "{}")) for call in choice.tool_calls]
    sent = {"text": choice.text, "thinking": choice.reasoning, "signature": choice.reasoning_signature}
    owed: Json = sent | {"output_tokens": usage and usage.completion}
    if all(arguments is not None for *_, arguments in calls):  # of a cut call, the client keeps what it can
        owed["calls"] = calls
    try:
        read = _gathered(_replaying(exchange))
    except Exception as error:
        return Broken("a stream that the helper reads", f"it raised {shown(error)}")
    for name, value in owed.items():
        if read[name] != value:
            return Broken(f"the {name} {shown(value)}", f"the client reads {shown(read[name])}")
    return HELD


def _gathered(client: Any) -> Json:
    with (
        client,
        warnings.catch_warnings(action="ignore"),
        client.messages.stream(model="replayed", max_tokens=1, messages=[]) as stream,
    ):
        message = stream.get_final_message()
    texts, thoughts, calls = (
        [block for block in message.content if block.type == kind] for kind in ("text", "thinking", "tool_use")
    )
    return {
        "text": "".join(block.text for block in texts),
        "thinking": "".join(block.thinking for block in thoughts),
        "signature": "".join(block.signature or "" for block in thoughts),
        "calls": [(block.id, block.name, block.input or {}) for block in calls],
        "output_tokens": message.usage.output_tokens,
    }


def _replaying(exchange: Exchange) -> Any:
    import anthropic  # slow to import, and only this rule needs it
    import httpx2

    def respond(_: httpx2.Request) -> httpx2.Response:
        reads = (data for _, data in exchange.reads)
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=reads)

    http = httpx2.Client(transport=httpx2.MockTransport(respond), trust_env=False)
    return anthropic.Anthropic(api_key="unused", base_url="http://recording.invalid", http_client=http, max_retries=0)
