"""What comes back from /responses: text and calls, whole and streamed."""

from inferproof.api.capabilities import LONG_ANSWER, SHORT_ANSWER
from inferproof.api.prompt import Forced, Tool
from inferproof.checks.areas.responses.asking import LEAST_CAP
from inferproof.checks.areas.tools import offer
from inferproof.checks.check import check
from inferproof.checks.filler import words
from inferproof.checks.packing import GREETING
from inferproof.checks.probe import Probe
from inferproof.checks.strategies.schemas import closed, one_of
from inferproof.rules.catalogue import rules_in
from inferproof.rules.responses import body, events, fields

_STREAM_RULES = (*rules_in(events), fields.item_course)


@check([*rules_in(body), fields.typed_fields, *_STREAM_RULES])
def response_output(probe: Probe) -> None:
    """Ask /responses for text and for calls, that end and that are cut, whole and streamed."""
    if not probe.capabilities.streams:
        probe.unsupported("The endpoint refuses to stream a response.", *_STREAM_RULES)
    probe.inconclusive("No response was `incomplete` or `failed`.", body.status_details)
    tools = [offer.tool("get_time"), offer.tool("get_weather")]
    note = Tool("save", closed(text=one_of(words(2 * LEAST_CAP))), strict=True)  # its one value outlasts the least cap
    for mode in probe.plain_modes():
        for request in (
            probe.build(LONG_ANSWER, mode),
            probe.build(GREETING, mode, cap=probe.room_for(48)),
            probe.build(offer.TWO_FUNCTIONS, mode, cap=probe.room_for(offer.CALL_TOKENS), tools=tools),
            probe.build(SHORT_ANSWER, mode, tools=[note], tool_choice=Forced(note.name)),
        ):
            probe.judge(events.official_client, probe.send(request))
