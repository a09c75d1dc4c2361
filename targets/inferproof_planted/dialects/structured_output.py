"""Correct ways to differ in `response_format`."""

import orjson

from inferproof_planted import CHAT, Call, Json, Reply, dialect, message_of
from inferproof_planted.rewriting import rewrite_choices


def _mentions(call: Call, *names: str) -> bool:
    written = orjson.dumps(call.body.get("response_format")).decode()
    return any(f'"{name}"' in written for name in names)


@dialect.request(on=CHAT)
def json_mode_only(call: Call) -> Reply | None:
    """json_object works, and json_schema is refused."""
    return Reply.refusal(400, "json_schema is not supported.") if _mentions(call, "json_schema") else None


@dialect.request(on=CHAT)
def small_schema_subset(call: Call) -> Reply | None:
    """Bounds, patterns and other rare keywords are refused."""
    rare = _mentions(call, "minimum", "maxItems", "pattern", "not", "const")
    return Reply.refusal(400, "The schema has a keyword that is not supported.") if rare else None


@dialect.around(on=CHAT)
async def endless_whitespace(call: Call) -> Reply:
    """Asked for JSON, the model opens an object and writes white space up to the cap."""
    reply = await call.forward()
    if not _mentions(call, "json_object", "json_schema"):
        return reply
    reply = await rewrite_choices(reply, lambda text, _: ("{".ljust(len(text)), "length"))

    def bill_the_cap(body: Json) -> None:
        if (usage := body.get("usage")) and call.cap:
            usage["completion_tokens"] = call.cap * (call.body.get("n") or 1)
            usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]

    reply.edit_json(bill_the_cap)
    return reply


@dialect.choice(on=CHAT)
def json_request_declined(choice: Json, call: Call) -> None:
    """The model declines to answer in JSON, and says so in `refusal`."""
    if _mentions(call, "json_schema") and message_of(choice).get("content"):
        message_of(choice).update(refusal=message_of(choice)["content"], content=None)
