"""What comes back from /responses: text, calls and JSON, whole and streamed."""

from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.checks.areas.responses.asking import LEAST_CAP, opening, request, tool
from inferproof.checks.areas.tools.offer import CALL_TOKENS, TWO_FUNCTIONS
from inferproof.checks.check import check
from inferproof.checks.packing import GREETING
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER
from inferproof.rules.catalogue import rules_in
from inferproof.rules.outcomes import declined
from inferproof.rules.responses import body, events, fields, requests

_STREAM_RULES = (*rules_in(events), fields.item_course, requests.stream_agrees)


def _send(probe: Probe, asked: Request) -> Exchange:
    exchange = probe.send(asked)
    probe.judge(events.official_client, exchange)
    return exchange


@check([*rules_in(body), fields.typed_fields, *_STREAM_RULES, requests.cap])
def response_output(probe: Probe) -> None:
    """Ask /responses for text that ends and text that is cut, and for calls, whole and streamed."""
    probe.shared(opening)
    cut = request(probe, LONG_ANSWER)
    whole, streamed = _send(probe, cut), _send(probe, cut.with_fields(stream=True))
    modes: list[dict[str, Any]] = [{}] if declined(streamed) else [{}, {"stream": True}]
    if declined(streamed):
        probe.unsupported(f"The endpoint refuses to stream a response ({streamed.summary()}).", *_STREAM_RULES)
    probe.inconclusive("The model ended before the smallest cap.", requests.cap)
    probe.inconclusive("No response was `incomplete` or `failed`.", body.status_details)
    for exchange in (whole, streamed):
        if probe.judge(requests.cap, exchange) is None and exchange.answered:
            longer = _send(probe, exchange.request.with_fields(max_output_tokens=LEAST_CAP + 7))
            probe.judge(requests.cap, exchange, longer)

    ending = request(probe, GREETING, probe.room_for(48))
    pair = [_send(probe, ending.with_fields(**mode)) for mode in modes]
    for exchange in pair:
        probe.judge(requests.cap, exchange)
    if len(pair) == 2 and probe.traits.repeatable:
        probe.judge(requests.stream_agrees, *pair)
        if not probe.tally.score(requests.cap).broken:
            probe.judge(requests.stream_agrees, whole, streamed)
    probe.inconclusive("The endpoint does not give the same text twice at temperature 0.", requests.stream_agrees)
    _call(probe, modes)


def _call(probe: Probe, modes: list[dict[str, Any]]) -> None:
    """Calls have events and items of their own."""
    tools = [tool("get_time"), tool("get_weather")]
    for mode in modes:
        _send(probe, request(probe, TWO_FUNCTIONS, probe.room_for(CALL_TOKENS), tools=tools, **mode))
