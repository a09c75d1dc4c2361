"""Lets a hook that is written for chat act on /responses and /messages.

The request is turned into a chat request, the hooks run against the endpoint's chat route, and what they leave is
turned back. Neither direction validates or repairs: a bad value, count or finish reason must get through.
"""

import dataclasses

import orjson

from inferproof_planted.call import Call
from inferproof_planted.events import DONE, Events, Json
from inferproof_planted.reply import Reply
from inferproof_planted.routes import CHAT, MESSAGES, RESPONSES
from inferproof_planted.translation.base import Translation, Untranslatable
from inferproof_planted.translation.messages import Messages
from inferproof_planted.translation.responses import Responses

TRANSLATIONS: dict[str, type[Translation]] = {RESPONSES: Responses, MESSAGES: Messages}


def as_chat(call: Call) -> tuple[Call, Translation] | None:
    """None where chat cannot say the same. Such a call goes to its own route, untouched."""
    if call.method != "POST" or call.route not in TRANSLATIONS:
        return None
    translation = TRANSLATIONS[call.route]({name: value for name, value in call.body.items() if value is not None})
    try:
        body = translation.request()
    except (Untranslatable, LookupError, TypeError, AttributeError):  # the last three: a part of the wrong shape
        return None
    headers = call.headers.copy()
    if call.route == MESSAGES and "x-api-key" in headers:
        headers["authorization"] = f"Bearer {headers.pop('x-api-key')}"
    return dataclasses.replace(call, route=CHAT, headers=headers, body=body, raw=orjson.dumps(body)), translation


def from_chat(reply: Reply, translation: Translation) -> Reply:
    """The status, headers and timing stay as they are."""
    if reply.events is not None:
        reply.events = _events(reply.events, translation)
    elif reply.error:
        reply.body = translation.error(reply.error, reply.status)
    elif "choices" in reply.body:
        reply.body = translation.whole(reply.body)
    return reply


async def _events(events: Events, translation: Translation) -> Events:
    failed = False
    async for event in events:
        own: list[Json] = []
        if event == DONE:
            own = [] if failed else list(translation.closing())
        elif isinstance(event, bytes):
            yield event
        elif event.get("error"):
            own, failed = list(translation.failure(event["error"])), True
        else:
            own = list(translation.events(event))
        for each in own:
            yield each
