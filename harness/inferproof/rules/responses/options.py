"""A response states its request's options truly, and is stored only as they say."""

import math
from dataclasses import replace
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.routes import RESPONSES
from inferproof.api.values import as_dict, as_list
from inferproof.rules.responses.body import response_of
from inferproof.rules.rule import SHOULD, Broken, Judgement, Repeat, expect, rule, shown
from inferproof.rules.scope import MISREAD_RESPONSE
from inferproof.rules.sources import spec
from inferproof.vocabulary import Stage

_ECHOED = ("instructions", "metadata", "temperature", "top_p", "tool_choice", "parallel_tool_calls", "truncation")


def _same(sent: Any, stated: Any) -> bool:
    if isinstance(sent, float) and type(stated) in (int, float):
        return math.isclose(sent, stated, rel_tol=1e-4)
    return bool(sent == stated)


@rule(
    "responses.echo",
    SHOULD,
    "A response repeats the request's `metadata` and tools, and does not misstate its other options.",
    why="Applications match responses to their own records by the metadata, and log the rest as what was used.",
    source=spec("Response"),
    stage=Stage.POSTPROCESS,
    explained_by=(*MISREAD_RESPONSE, "responses.typed-fields"),
    on=(RESPONSES,),
)
def echo(exchange: Exchange) -> Judgement:
    sent, response = exchange.request.json, response_of(exchange)
    if not response:
        return None
    for name in (one for one in _ECHOED if one in sent):
        stated = response.get(name)
        # Instructions may come back as a list of messages.
        if (name == "metadata" or not isinstance(stated, list | None)) and not _same(sent[name], stated):
            return Broken(f"`{name}` as it was sent: {shown(sent[name])}", shown(stated))
    offered, listed = ([as_dict(tool).get("name") for tool in as_list(one.get("tools"))] for one in (sent, response))
    return expect(offered == listed, f"the tools {shown(offered)}", shown(listed))


@rule(
    "responses.stored",
    SHOULD,
    "Where responses can be fetched, a stored one comes back as it was, and one with `store: false` does not.",
    why="The application reads back another answer than it gave, or a prompt is kept that it asked not to keep.",
    source=spec("GET /responses/{response_id}"),
    stage=Stage.BILLING,
    explained_by=MISREAD_RESPONSE,
    repeat=Repeat.NOTHING,
    optional=True,
    on=(RESPONSES,),
)
def stored(made: Exchange, fetched: Exchange) -> Judgement:
    if made.request.json.get("store") is False:
        kept = fetched.ok and "output" in as_dict(fetched.reply.json)
        return Broken("HTTP 404 for a response that was not to be stored", fetched.summary()) if kept else None
    if not (made.answered and fetched.ok):
        return None
    as_made = replace(fetched, request=made.request)  # so that it is read as a response
    expected, got = (
        (as_dict(one.reply.json).get("id"), one.reply.text, one.reply.finish_reason) for one in (made, as_made)
    )
    return expect(expected == got, f"the same id, text and finish: {shown(expected)}", shown(got))
