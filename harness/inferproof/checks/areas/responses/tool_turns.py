"""Calls and definitions with the optional fields that only /responses has."""

from inferproof.api.routes import RESPONSES
from inferproof.checks.areas.tools.history import first_tool_loop
from inferproof.checks.check import check
from inferproof.checks.probe import Probe
from inferproof.rules.tools import conversation


@check([conversation.round_trip, conversation.definition_spellings], on=RESPONSES)
def response_tool_items(probe: Probe) -> None:
    """Send a call back with its item's `id` and `status`, and define a function with nulls."""
    _, plain = probe.shared(first_tool_loop)
    if not plain.ok:
        return
    kind = b'"type":"function_call",'
    item = plain.request.respelt(kind, kind + b'"id":"fc_1","status":"completed",')
    probe.judge(conversation.round_trip, probe.send(item), spelling="a call with its item's `id` and `status`")
    bare = {"type": "function", "name": "get_time", "parameters": None, "strict": None}
    defined = probe.send(plain.request.with_fields(tools=[*plain.request.json["tools"], bare]))
    probe.judge(conversation.definition_spellings, defined, spelling="null for `parameters` and `strict`")
