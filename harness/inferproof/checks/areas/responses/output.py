"""What comes back from /responses: text, calls and JSON, whole and streamed."""

from typing import Any

from inferproof.checks.areas.responses.asking import GREETING, LEAST_CAP, opening, request
from inferproof.checks.areas.structured_output.schemas import WIDE
from inferproof.checks.areas.tools.offer import CALL_TOKENS, PROMPTS, TWO_FUNCTIONS, tool
from inferproof.checks.check import check
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER, SHORT_ANSWER
from inferproof.rules.catalogue import rules_in
from inferproof.rules.outcomes import declined
from inferproof.rules.responses import body, events, requests
from inferproof.wire.exchange import Exchange, Request

_STREAM_RULES = (*rules_in(events), requests.stream_agrees)


def _send(probe: Probe, asked: Request) -> Exchange:
    exchange = probe.send(asked)
    probe.judge(events.official_client, exchange)
    return exchange


@check([*rules_in(body), *_STREAM_RULES, requests.cap, requests.tools, requests.text_format])
def response_output(probe: Probe) -> None:
    """Ask /responses for text that ends and text that is cut, for calls and for JSON, whole and streamed."""
    opening(probe)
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
    _format(probe, modes)


def _call(probe: Probe, modes: list[dict[str, Any]]) -> None:
    tools = [{"type": "function", **tool(name, strict=True)["function"]} for name in ("get_time", "get_weather")]
    cases = [
        (PROMPTS["get_time"], {"type": "function", "name": "get_weather"}, modes[0]),
        (TWO_FUNCTIONS, "required", modes[-1]),
        (SHORT_ANSWER, "required", modes[-1]),
        (PROMPTS["get_weather"], "none", modes[0]),
    ]
    refusals = []
    for prompt, choice, mode in cases:
        exchange = _send(
            probe, request(probe, prompt, probe.room_for(CALL_TOKENS), tools=tools, tool_choice=choice, **mode)
        )
        probe.judge(requests.tools, exchange)
        refusals.append(declined(exchange))
        if refusals == [True, True]:
            probe.unsupported(
                f"The endpoint refuses forced calls on /responses ({exchange.summary()}).", requests.tools
            )
            return
    probe.inconclusive("The cap cut every call. A model that ends its arguments would settle it.", requests.tools)


def _format(probe: Probe, modes: list[dict[str, Any]]) -> None:
    text = {"format": {"type": "json_schema", "name": "answer", "strict": True, "schema": WIDE}}
    for mode in modes:
        exchange = _send(probe, request(probe, SHORT_ANSWER, probe.room_for(80), text=text, **mode))
        if declined(exchange):
            probe.unsupported(f"The endpoint refuses `text.format` ({exchange.summary()}).", requests.text_format)
            return
        probe.judge(requests.text_format, exchange, thinks=probe.traits.thinking_tokens > 0)
    probe.inconclusive("The cap cut every reply. A model that ends its JSON would settle it.", requests.text_format)
