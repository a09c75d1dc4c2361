"""What goes in to /responses: each form of input, and too much of it."""

from dataclasses import replace
from typing import Any
from urllib.parse import quote

from inferproof.checks.areas.responses.asking import GREETING, opening, request
from inferproof.checks.areas.tools.offer import PROMPTS, tool
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.filler import words
from inferproof.checks.probe import Probe
from inferproof.rules.responses import requests
from inferproof.rules.responses.body import Json, output_of, response_of
from inferproof.rules.rule import Broken
from inferproof.wire.exchange import RESPONSES, Exchange, Request
from inferproof.wire.values import as_dict, as_int, as_str
from inferproof.wire.window import stated_window

_WORDS = 80
_MORE = words(_WORDS)


def _user(content: Any) -> Json:
    return {"role": "user", "content": content}


def _forms(probe: Probe, text: str) -> dict[str, Request]:
    parts = [{"type": "input_text", "text": part} for part in (GREETING, text)]
    return {
        "`instructions`": request(probe, GREETING, instructions=text),
        "a system message": request(probe, [{"role": "system", "content": text}, _user(GREETING)]),
        "a message's second part": request(probe, [{"type": "message", **_user(parts)}]),
        "an earlier turn": request(probe, [_user("Hi"), {"role": "assistant", "content": text}, _user(GREETING)]),
    }


@check([requests.input_forms, requests.input_read, requests.usage_like_chat])
def response_input(probe: Probe) -> None:
    """Give /responses its input in each form, and see from its usage that all of it is read."""
    first = opening(probe)
    longer = f"{GREETING} {_MORE}"
    chat, longer_chat = (probe.send(probe.request(prompt, cap=4)) for prompt in (GREETING, longer))
    probe.judge(requests.usage_like_chat, chat, longer_chat, first, probe.send(request(probe, longer)))
    probe.inconclusive("It needs usage on both routes.", requests.usage_like_chat, requests.input_read)

    for form, asked in _forms(probe, _MORE).items():
        exchange, short = probe.send(asked), first
        probe.judge(requests.input_forms, exchange, form=f"an input with {form}")
        # Instructions can replace a default system prompt that is longer than they are.
        if isinstance(requests.input_read.judge(first, exchange, where=form, words=_WORDS), Broken):
            short = probe.send(_forms(probe, "Hi")[form])
        probe.judge(requests.input_read, short, exchange, where=form, words=_WORDS)
    # Reasoning items are left out: without storage, a server may be unable to take them back.
    said = [item for item in output_of(response_of(first)) if item.get("type") == "message"]
    if said and not probe.tally.breached(first):
        echo = probe.send(request(probe, [_user(GREETING), *said, _user("Again.")]))
        probe.judge(requests.input_forms, echo, form="its own output, sent back")
    _results(probe)
    _previous(probe, first)


def _results(probe: Probe) -> None:
    tools = [{"type": "function", **tool("get_weather")["function"]}]
    asked = _user(PROMPTS["get_weather"])
    if not probe.send(request(probe, [asked], tools=tools)).ok:
        return
    call = {"type": "function_call", "call_id": "a1B2c3D4e", "name": "get_weather", "arguments": '{"city":"Oslo"}'}
    results = ({"type": "function_call_output", "call_id": call["call_id"], "output": text} for text in ("rain", _MORE))
    short, long = (probe.send(request(probe, [asked, call, result], tools=tools)) for result in results)
    probe.judge(requests.input_forms, short, form="a call and its result")
    probe.judge(requests.input_read, short, long, where="a tool's result", words=_WORDS)


def _previous(probe: Probe, first: Exchange) -> None:
    stored = probe.send(request(probe, f"{GREETING} {_MORE}", store=True))
    if not (name := as_str(as_dict(response_of(stored)).get("id"))):
        return
    # A server that stores nothing rightly refuses both.
    sequel = probe.send(replace(request(probe, GREETING, previous_response_id=name), legal=False))
    probe.judge(requests.input_read, first, sequel, where="the previous response", words=_WORDS)
    if sequel.ok:
        probe.job.client.send(Request("DELETE", f"{RESPONSES}/{quote(name, safe='')}"))


@check([requests.overflow], Phase.COSTLY)
def response_overflow(probe: Probe) -> None:
    """Send /responses more than the window holds, with and without truncation."""
    opening(probe)
    stated = stated_window(probe.target, probe.contact)
    window = as_int(probe.job.report.traits.get("context_window")) or (stated.tokens if stated else None)
    if window is None:
        raise Inconclusive("The window is not known. Set context_window in the profile.")
    size = window * 5 // 4
    if 2 * size > probe.budget.tokens_left:
        raise Inconclusive(f"It can cost {2 * size:,} tokens. Raise --budget-tokens.")
    turns = [_user(words(size)), {"role": "assistant", "content": "Noted."}, _user(GREETING)]
    asked = replace(request(probe, turns), legal=False)
    # One attempt each: a 429 for the size of the request proves nothing, and waiting would not help.
    for fields in ({}, {"stream": True}, {"truncation": "auto"}):
        exchange = probe.send_once(asked.with_fields(**fields), reserve=size)
        if (exchange.status or 0) >= 500:
            exchange = probe.send(exchange.request, reserve=size)
        probe.judge(requests.overflow, exchange, window=window)
        if probe.tally.score(requests.overflow).broken:
            return
