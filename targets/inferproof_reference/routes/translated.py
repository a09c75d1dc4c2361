"""Responses and Messages requests, once they have been turned into chat requests."""

import re

from inferproof_reference.call import Job, Json
from inferproof_reference.refusals import ApiError, invalid
from inferproof_reference.routes.chat_request import read_chat


class Turns:
    """Another route's conversation as chat messages, each with the place in the request that it came from."""

    def __init__(self) -> None:
        self.messages: list[Json] = []
        self.places: list[str] = []

    def add(self, place: str, role: str | None, content: str | list[Json], **fields: object) -> None:
        self.messages.append({"role": role, "content": content, **fields})
        self.places.append(place)


def read_translated(chat: Json, turns: Turns, prompt_param: str, format_param: str) -> Job:
    """The job of a chat request that another route made. Errors point into that route's own request."""
    try:
        job = read_chat(chat | {"messages": turns.messages})[1]
    except ApiError as error:
        field, index = re.findall(r"^(\w*)(?:\[(\d+)\])?", error.param or "")[0]
        own = {"messages": turns.places[int(index)] if index and field == "messages" else prompt_param}
        param = (own | {"response_format": format_param}).get(field, field)
        message = error.message.replace(repr(error.param), repr(param))
        raise invalid(message, param, error.code or "invalid_value") from None
    job.prompt_param = prompt_param
    return job
