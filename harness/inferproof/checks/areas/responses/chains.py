"""Conversations that go on by `previous_response_id`, against the same ones sent in full."""

import time
from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Json
from inferproof.api.values import as_dict
from inferproof.checks.areas.responses.asking import request, tool, user
from inferproof.checks.areas.tools.offer import CALL_TOKENS
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.filler import words
from inferproof.checks.packing import BRIEF, GREETING, LENGTHY, WORDS
from inferproof.checks.probe import Probe
from inferproof.checks.side_routes import path_of
from inferproof.checks.strategies.schemas import closed, one_of
from inferproof.rules.outcomes import judge_read
from inferproof.rules.responses.body import id_of, output_of, response_of
from inferproof.rules.responses.chains import chain
from inferproof.rules.rule import HELD

_SAID = words(24)
_LAG_S = 1.0  # a response may be stored a moment after it has ended


@check([chain])
def response_chains(probe: Probe) -> None:
    """Continue a stored response, a streamed one and a call, and compare with the conversation sent in full."""
    conversation = _StoredConversation(probe)
    try:
        _texts(probe, conversation)
        _call(conversation)
    finally:
        for name in conversation.stored:
            probe.job.client.send(Request("DELETE", path_of("responses", name)))
    raise Inconclusive("The model ended no answer within max_output_tokens.")


def _completed(exchange: Exchange) -> bool:
    """What a server keeps of a response that was cut is its own affair."""
    return bool(id_of(exchange)) and as_dict(response_of(exchange)).get("status") == "completed"


class _StoredConversation:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self.stored: list[str] = []

    def say(self, value: Any, **fields: Any) -> Exchange:
        """Stored, as it is by default."""
        asked = request(self._probe, value, self._probe.room_for(CALL_TOKENS), **fields).without("store")
        exchange = self._probe.send(asked)
        self.stored += filter(None, [id_of(exchange)])
        return exchange

    def compare(self, items: list[Json], *earlier: Exchange, what: str, **fields: Any) -> None:
        """Only the last of the items is new."""
        probe = self._probe
        sequel = probe.send(request(probe, items[-1:], previous_response_id=id_of(earlier[-1]), **fields))
        if sequel.refused:
            time.sleep(_LAG_S)
            sequel = probe.send(sequel.request)
        probe.judge(chain, probe.send(request(probe, items, **fields)), sequel, *earlier, what=what)


def _texts(probe: Probe, conversation: _StoredConversation) -> None:
    dictation = f"Repeat exactly: {_SAID}"
    first = conversation.say(dictation, instructions=LENGTHY)
    if not id_of(first):
        raise Unsupported(f"The endpoint stores no response ({first.summary()}).")
    alone = request(probe, GREETING, instructions=BRIEF)
    sequel = probe.send(alone.with_fields(previous_response_id=id_of(first)))
    if not sequel.ok or judge_read(probe.send(alone), sequel, "the previous response", WORDS) != HELD:
        raise Unsupported("The endpoint does not continue stored responses.")
    if not _completed(first):
        return
    items = [user(dictation), {"role": "assistant", "content": first.reply.text}, user(GREETING)]
    conversation.compare(items, first, what="a response with instructions", instructions=BRIEF)
    second = conversation.say(GREETING, previous_response_id=id_of(first), instructions=BRIEF, stream=True)
    if _completed(second):
        items += [{"role": "assistant", "content": second.reply.text}, user("Again.")]
        conversation.compare(items, first, second, what="two responses, the second streamed", instructions=BRIEF)


def _call(conversation: _StoredConversation) -> None:
    tools = [tool("save", strict=True, parameters=closed(text=one_of(_SAID)))]
    made = conversation.say("Use save.", tools=tools, tool_choice={"type": "function", "name": "save"})
    output = output_of(response_of(made))
    if _completed(made) and [item.get("type") for item in output] == ["function_call"]:
        call = {name: output[0].get(name) for name in ("type", "call_id", "name", "arguments")}
        result = {"type": "function_call_output", "call_id": call["call_id"], "output": BRIEF}
        conversation.compare([user("Use save."), call, result], made, what="a call", tools=tools)
