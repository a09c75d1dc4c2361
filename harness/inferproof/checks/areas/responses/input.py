"""What goes in to /responses: each form of input, and too much of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from inferproof.checks.areas.responses.asking import opening, request, tool
from inferproof.checks.areas.tools.offer import TWO_FUNCTIONS
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.filler import words
from inferproof.checks.packing import BRIEF, GREETING, LENGTHY, WORDS, read_everywhere, yardstick
from inferproof.checks.probe import Probe
from inferproof.rules.responses import requests
from inferproof.rules.responses.body import Json, output_of, response_of
from inferproof.rules.tools.reading import takes_one_call
from inferproof.wire.exchange import RESPONSES, Exchange, Request
from inferproof.wire.values import as_dict, as_int, as_str
from inferproof.wire.window import stated_window


def _user(content: Any) -> Json:
    return {"role": "user", "content": content}


def _parts(*texts: str, kind: str = "input_text") -> list[Json]:
    return [{"type": kind, "text": text} for text in texts]


def _said(content: Any, **fields: Any) -> list[Json]:
    return [_user("Hi"), {"role": "assistant", "content": content, **fields}]


_INSTRUCTIONS = "`instructions` beside a list of items"
_FORMS: dict[str, Callable[[str], list[Json]]] = {
    _INSTRUCTIONS: lambda _: [],
    "a system message": lambda text: [{"role": "system", "content": text}],
    "a developer message": lambda text: [{"type": "message", "role": "developer", "content": _parts(text)}],
    "a message's second part": lambda text: [{"type": "message", **_user(_parts("Hi", text))}, *_said("Yes?")[1:]],
    "an earlier turn": _said,
    "earlier output without its id": lambda text: _said(_parts(text, kind="output_text"), type="message"),
}
_ONLY_HABITS = ("a developer message", "earlier output without its id")
_NULLS = dict.fromkeys(("instructions", "top_p", "stream", "metadata", "reasoning", "include", "parallel_tool_calls"))


def _in_forms(probe: Probe, texts: dict[str, str]) -> Request:
    items = [item for form, text in texts.items() for item in _FORMS[form](text)]
    fields: Json = {"instructions": texts[_INSTRUCTIONS]} if _INSTRUCTIONS in texts else {}
    return request(probe, [*items, _user(GREETING)], **fields)


@check([requests.input_forms, requests.agent_habits, requests.input_read, requests.usage_like_chat])
def response_input(probe: Probe) -> None:
    """Give /responses its input in each form, and see from its usage that all of it is read."""
    first = probe.shared(opening)
    probe.inconclusive("It needs usage on both routes.", requests.usage_like_chat, requests.input_read)
    short = probe.send(request(probe, f"{GREETING} {BRIEF}", instructions=BRIEF))
    probe.judge(requests.input_forms, short, form="an input with `instructions`")
    stored = probe.send(short.request.with_fields(input=f"{GREETING} {LENGTHY}", store=True))
    longer = stored if stored.ok else probe.send(stored.request.with_fields(store=False))
    probe.judge(requests.usage_like_chat, *probe.shared(yardstick), short, longer)
    instructed = probe.send(short.request.with_fields(instructions=LENGTHY))
    probe.judge(requests.input_read, short, instructed, where="`instructions`", words=WORDS)
    _previous(probe, short, stored)
    _forms(probe)
    _own_output(probe, first)
    _results(probe)


def _forms(probe: Probe) -> None:
    read = partial(read_everywhere, probe, requests.input_read, build=partial(_in_forms, probe))
    together = read(list(_FORMS))
    alone = {} if together.ok else {form: read([form]) for form in _FORMS}
    for form, exchange in alone.items():
        if form in _ONLY_HABITS:
            probe.judge(requests.agent_habits, exchange, spelling=f"an input with {form}")
        else:
            probe.judge(requests.input_forms, exchange, form=f"an input with {form}")
    if all(exchange.ok for exchange in alone.values()):
        probe.judge(requests.agent_habits, together, spelling="instructions with system and developer messages")


def _own_output(probe: Probe, first: Exchange) -> None:
    # Its own reasoning is left out: without storage, a server may be unable to take that back.
    said = [item for item in output_of(response_of(first)) if item.get("type") == "message"]
    said = [] if probe.tally.breached(first) - {"responses.typed-fields"} else said

    def send(*thoughts: Json, **fields: Any) -> Exchange:
        items = [_user(GREETING), *thoughts, *(said or _said("Hello.")[1:]), _user("Again.")]
        return probe.send(request(probe, items, **fields))

    thought = {"type": "reasoning", "summary": _parts("Hm.", kind="summary_text")}
    form = "its own output, sent back" if said else "an earlier turn"
    if not (echo := send(thought | {"id": "rs_1"}, **_NULLS)).ok and (echo := send()).ok:
        probe.judge(requests.agent_habits, send(**_NULLS), spelling="null for the optional fields")
        # Some servers want an id, and others refuse one that they have not stored.
        if not send(thought).ok:
            probe.judge(requests.agent_habits, send(thought | {"id": "rs_1"}), spelling="a reasoning item")
    probe.judge(requests.input_forms, echo, form=form)


def _results(probe: Probe) -> None:
    tools = [tool("get_weather"), {"type": "function", "name": "get_time", "parameters": None, "strict": None}]
    asked = _user(TWO_FUNCTIONS)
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
            (weather, text) if "parts" not in place else (time, _parts("At", text)) for place, text in texts.items()
        ]
        results = [{"type": "function_call_output", "call_id": call["call_id"], "output": out} for call, out in outputs]
        return request(probe, [asked, *(call for call, _ in outputs), *results], tools=tools)

    places = ("a tool's result", "a tool's result in parts")
    together = read_everywhere(probe, requests.input_read, places, build)
    if together.ok:
        probe.judge(requests.input_forms, together, form="two calls and their results")
    elif probe.send(plain := request(probe, [asked], tools=tools[:1])).ok:
        bare = probe.send(plain.with_fields(tools=tools))
        probe.judge(requests.input_forms, bare, form="a function with null for `parameters` and `strict`")
        alone = [read_everywhere(probe, requests.input_read, [place], build) for place in places if bare.ok]
        for place, exchange in zip(places, alone, strict=False):
            probe.judge(requests.input_forms, exchange, form=f"a call and {place}")
        if alone and all(exchange.ok for exchange in alone) and not takes_one_call(together):
            probe.judge(requests.input_forms, together, form="two calls and their results")


def _previous(probe: Probe, short: Exchange, stored: Exchange) -> None:
    if not (name := as_str(as_dict(response_of(stored)).get("id"))):
        return
    # A server that stores nothing rightly refuses both.
    sequel = probe.send(replace(short.request.with_fields(previous_response_id=name), legal=False))
    probe.judge(requests.input_read, short, sequel, where="the previous response", words=WORDS)
    if sequel.ok:
        probe.job.client.send(Request("DELETE", f"{RESPONSES}/{quote(name, safe='')}"))


@check([requests.overflow], Phase.COSTLY)
def response_overflow(probe: Probe) -> None:
    """Send /responses more than the window holds, with and without truncation."""
    probe.shared(opening)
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
