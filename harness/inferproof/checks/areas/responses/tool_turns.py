"""Calls and their results, sent back to /responses."""

import json
from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.checks.areas.responses.asking import opening, parts, request, tool, user
from inferproof.checks.areas.tools import offer
from inferproof.checks.check import check
from inferproof.checks.packing import BRIEF, LENGTHY, WORDS, read_everywhere, yardstick
from inferproof.checks.probe import Probe
from inferproof.rules.outcomes import prompt_tokens
from inferproof.rules.responses import requests
from inferproof.rules.tools.reading import takes_one_call


@check([requests.input_forms, requests.input_read, requests.usage_like_chat])
def response_tool_results(probe: Probe) -> None:
    """Send /responses calls and their results, and see from its usage that all of them are read."""
    probe.shared(opening)
    tools = [tool("get_weather"), {"type": "function", "name": "get_time", "parameters": None, "strict": None}]
    asked = user(offer.TWO_FUNCTIONS)
    weather = {"type": "function_call", "call_id": "a1B2c3D4e", "name": "get_weather", "arguments": '{"city":"Oslo"}'}
    time = weather | {
        "id": "fc_1",
        "status": "completed",
        "call_id": "a1B2c3D4f",
        "name": "get_time",
        "arguments": "{}",
    }

    def build(texts: dict[str, str]) -> Request:
        outputs = [
            (weather, text) if "parts" not in place else (time, parts("At", text)) for place, text in texts.items()
        ]
        results = [{"type": "function_call_output", "call_id": call["call_id"], "output": out} for call, out in outputs]
        return request(probe, [asked, *(call for call, _ in outputs), *results], tools=tools)

    places = ("a tool's result", "a tool's result in parts")
    together = read_everywhere(probe, requests.input_read, places, build)
    if together.ok:
        probe.judge(requests.input_forms, together, form="two calls and their results")
        _like_chat(probe, together)
    elif probe.send(plain := request(probe, [asked], tools=tools[:1])).ok:
        bare = probe.send(plain.with_fields(tools=tools))
        probe.judge(requests.input_forms, bare, form="a function with null for `parameters` and `strict`")
        alone = [read_everywhere(probe, requests.input_read, [place], build) for place in places if bare.ok]
        for place, exchange in zip(places, alone, strict=False):
            probe.judge(requests.input_forms, exchange, form=f"a call and {place}")
        if alone and all(exchange.ok for exchange in alone) and not takes_one_call(together):
            probe.judge(requests.input_forms, together, form="two calls and their results")


def _like_chat(probe: Probe, short: Exchange) -> None:
    """A chat template may leave out definitions and earlier calls, so chat shows how much of them is to be read."""
    arguments = json.dumps({"city": LENGTHY})
    asked, call, *rest = short.request.json["input"]
    tools = [tool("get_weather", description=LENGTHY), *short.request.json["tools"][1:]]
    long = probe.send(short.request.with_fields(input=[asked, call | {"arguments": arguments}, *rest], tools=tools))
    before, after, less, more = map(prompt_tokens, (short, long, *probe.shared(yardstick)))
    if not (before and after and less and more) or after - before > 1.5 * (more - less):
        return

    def chat(written: str, **description: Any) -> Exchange:
        made = {"id": call["call_id"], "type": "function", "function": {"name": call["name"], "arguments": written}}
        turns = [
            {"role": "assistant", "tool_calls": [made]},
            {"role": "tool", "tool_call_id": made["id"], "content": BRIEF},
        ]
        return probe.send(probe.request([asked, *turns], cap=2, tools=[offer.tool(call["name"], **description)]))

    chats = chat(call["arguments"]), chat(arguments, description=LENGTHY)
    if (prompt_tokens(chats[1]) or 0) - (prompt_tokens(chats[0]) or 0) - (after - before) > WORDS // 2:
        probe.judge(requests.usage_like_chat, *chats, short, long)
