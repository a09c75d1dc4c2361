"""What comes back from /responses: text, calls and JSON, whole and streamed."""

from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.checks.areas.responses.asking import LEAST_CAP, opening, request, tool
from inferproof.checks.areas.structured_output.schemas import ESCAPED, JSON_ANSWER, WIDE, closed, one_of
from inferproof.checks.areas.tools.offer import CALL_TOKENS, LONG_CALL_TOKENS, PROMPTS, TWO_FUNCTIONS
from inferproof.checks.check import check
from inferproof.checks.filler import words
from inferproof.checks.packing import GREETING
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER, SHORT_ANSWER
from inferproof.rules.catalogue import rules_in
from inferproof.rules.outcomes import declined
from inferproof.rules.responses import body, events, fields, requests

_STREAM_RULES = (*rules_in(events), fields.item_course, requests.stream_agrees)


def _send(probe: Probe, asked: Request) -> Exchange:
    exchange = probe.send(asked)
    probe.judge(events.official_client, exchange)
    return exchange


@check([*rules_in(body), fields.typed_fields, *_STREAM_RULES, requests.cap, requests.tools, requests.text_format])
def response_output(probe: Probe) -> None:
    """Ask /responses for text that ends and text that is cut, for calls and for JSON, whole and streamed."""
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
    _format(probe, modes)


def _call(probe: Probe, modes: list[dict[str, Any]]) -> None:
    tools = [tool(name, strict=True) for name in ("get_time", "get_weather")]

    def send(prompt: str, mode: dict[str, Any], tokens: int = CALL_TOKENS, **options: Any) -> Exchange:
        exchange = _send(probe, request(probe, prompt, probe.room_for(tokens), **{"tools": tools} | mode | options))
        probe.judge(requests.tools, exchange)
        return exchange

    # Left to the model and not strict, since that takes another path through a server's parser.
    free = [send(TWO_FUNCTIONS, mode, tools=[tool("get_time"), tool("get_weather")]) for mode in modes]
    if len(free) == 2 and probe.traits.repeatable:
        probe.judge(requests.stream_agrees, *free)
    forced = [
        send(PROMPTS["get_time"], modes[0], tool_choice={"type": "function", "name": "get_weather"}),
        send(SHORT_ANSWER, modes[-1], tool_choice="required"),
    ]
    if all(map(declined, forced)):
        probe.unsupported(f"The endpoint refuses forced calls on /responses ({forced[0].summary()}).", requests.tools)
        return
    send(PROMPTS["get_weather"], modes[0], tool_choice="none")
    send(TWO_FUNCTIONS, probe.rng.choice(modes), parallel_tool_calls=False)
    save = {
        "tools": [tool("save", strict=True, parameters=ESCAPED)],
        "tool_choice": {"type": "function", "name": "save"},
    }
    send(SHORT_ANSWER, modes[-1], LONG_CALL_TOKENS, **save)
    # Its one value is longer than the least cap.
    note = tool("save", strict=True, parameters=closed(text=one_of(words(2 * LEAST_CAP))))
    cut = request(probe, SHORT_ANSWER, tools=[note], tool_choice=save["tool_choice"], **probe.rng.choice(modes))
    probe.judge(requests.cap, _send(probe, cut))
    probe.inconclusive("The cap cut every call. A model that ends its arguments would settle it.", requests.tools)


def _format(probe: Probe, modes: list[dict[str, Any]]) -> None:
    strict = {"type": "json_schema", "name": "answer", "strict": True, "schema": WIDE}
    for wanted, mode in [*((strict, mode) for mode in modes), ({"type": "json_object"}, probe.rng.choice(modes))]:
        exchange = _send(probe, request(probe, JSON_ANSWER, probe.room_for(80), text={"format": wanted}, **mode))
        if declined(exchange):
            probe.unsupported(f"The endpoint refuses `text.format` ({exchange.summary()}).", requests.text_format)
        probe.judge(requests.text_format, exchange, thinks=probe.traits.thinking_tokens > 0)
    probe.inconclusive("The cap cut every reply. A model that ends its JSON would settle it.", requests.text_format)
