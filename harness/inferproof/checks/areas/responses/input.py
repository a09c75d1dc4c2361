"""What goes in to /responses: each form of input."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Json
from inferproof.checks.areas.responses.asking import parts, request, user
from inferproof.checks.check import check
from inferproof.checks.packing import BRIEF, GREETING, LENGTHY, WORDS, read_everywhere
from inferproof.checks.probe import Probe
from inferproof.checks.side_routes import path_of
from inferproof.rules.responses import options, requests
from inferproof.rules.responses.body import id_of, output_of, response_of


def _said(content: Any, **fields: Any) -> list[Json]:
    return [user(parts("Hi")), {"role": "assistant", "content": content, **fields}]


_INSTRUCTIONS = "`instructions` beside a list of items"
_FORMS: dict[str, Callable[[str], list[Json]]] = {
    _INSTRUCTIONS: lambda _: [],
    "a system message": lambda text: [{"role": "system", "content": text}],
    "a developer message": lambda text: [{"type": "message", "role": "developer", "content": parts(text)}],
    "a message's second part": lambda text: [{"type": "message", **user(parts("Hi", text))}, *_said("Yes?")[1:]],
    "an earlier turn": _said,
    "earlier output without its id": lambda text: _said(parts(text, kind="output_text"), type="message"),
    "earlier output without its type": lambda text: _said(parts(text, kind="output_text")),
}
_ONLY_HABITS = ("a developer message", "earlier output without its id", "earlier output without its type")
_NULLS = dict.fromkeys(("instructions", "top_p", "stream", "metadata", "reasoning", "include", "parallel_tool_calls"))


def _in_forms(probe: Probe, texts: dict[str, str]) -> Request:
    items = [item for form, text in texts.items() for item in _FORMS[form](text)]
    fields: Json = {"instructions": texts[_INSTRUCTIONS]} if _INSTRUCTIONS in texts else {}
    return request(probe, [*items, user(GREETING)], **fields)


@check([requests.input_forms, requests.agent_habits, requests.input_read, options.stored])
def response_input(probe: Probe) -> None:
    """Give /responses its input in each form, and see from its usage that all of it is read."""
    probe.inconclusive("Replies carry no count of input tokens.", requests.input_read)
    short = probe.send(request(probe, f"{GREETING} {BRIEF}", instructions=BRIEF))
    probe.judge(requests.input_forms, short, form="an input with `instructions`")
    stored = probe.send(short.request.with_fields(input=f"{GREETING} {LENGTHY}").without("store"))
    instructed = probe.send(short.request.with_fields(instructions=LENGTHY))
    probe.judge(requests.input_read, short, instructed, where="`instructions`", words=WORDS)
    _previous(probe, short, stored)
    _forms(probe)
    _own_output(probe, probe.capabilities.baseline)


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
        items = [user(GREETING), *thoughts, *(said or _said("Hello.")[1:]), user("Again.")]
        return probe.send(request(probe, items, **fields))

    thought = {"type": "reasoning", "summary": parts("Hm.", kind="summary_text")}
    form = "its own output, sent back" if said else "an earlier turn"
    if not (echo := send(thought | {"id": "rs_1"}, **_NULLS)).ok and (echo := send()).ok:
        probe.judge(requests.agent_habits, send(**_NULLS), spelling="null for the optional fields")
        # Some servers want an id, and others refuse one that they have not stored.
        if not send(thought).ok:
            probe.judge(requests.agent_habits, send(thought | {"id": "rs_1"}), spelling="a reasoning item")
    probe.judge(requests.input_forms, echo, form=form)


def _previous(probe: Probe, short: Exchange, stored: Exchange) -> None:
    probe.unsupported("The endpoint does not hand out stored responses.", options.stored)
    if not (name := id_of(stored)):
        return
    try:
        # A server that stores nothing rightly refuses both.
        sequel = probe.send(replace(short.request.with_fields(previous_response_id=name), legal=False))
        probe.judge(requests.input_read, short, sequel, where="the previous response", words=WORDS)
        if not sequel.ok:
            return
        for made in filter(id_of, (stored, short)):
            probe.judge(options.stored, made, probe.send(Request.get(_path(made), legal=False)))
    finally:
        probe.job.client.send(Request("DELETE", _path(stored)))


def _path(exchange: Exchange) -> str:
    return path_of("responses", id_of(exchange))
