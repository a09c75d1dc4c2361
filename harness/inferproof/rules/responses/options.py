"""The options of a request to /responses have their effect, and the response states them truly."""

import math
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.values import as_dict, as_list
from inferproof.rules.responses.body import output_of, response_of
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown
from inferproof.rules.sources import ACCEPTED, spec
from inferproof.vocabulary import Stage

_ECHOED = ("instructions", "metadata", "temperature", "top_p", "tool_choice", "parallel_tool_calls", "truncation")
_MISREAD = ("responses.shape", "responses.deltas-add-up", "responses.stream-end")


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
    explained_by=(*_MISREAD, "responses.typed-fields"),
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
    "responses.sampling",
    MUST,
    "Where temperature 0 or a tiny `top_p` makes chat repeatable, it does so on /responses.",
    why="The parameter is accepted and dropped, so an application that needs steady answers gets random ones.",
    source=ACCEPTED,
    stage=Stage.DECODE,
    explained_by=_MISREAD,
    repeat=Repeat.NOTHING,
)
def sampling(*exchanges: Exchange, option: str, chats: int = 0) -> Judgement:
    """One request several times; the last `chats` of them went to the chat route."""
    texts = [one.reply.choices[0].generated.strip().rstrip("\ufffd") if one.answered else "" for one in exchanges]
    if not all(texts):
        return None
    own, controls = texts[: len(texts) - chats], texts[len(texts) - chats :]
    if len(set(own)) == 1:
        return HELD
    # A near tie between two tokens can split the answers in two, but hardly every one from every other.
    if len(set(own)) == len(own) > 3 and len(controls) > 1 and all(one.startswith(controls[0]) for one in controls):
        return Broken(f"the same text each time with {option}, as on the chat route", shown(own, 300))
    return None


@rule(
    "responses.logprobs",
    SHOULD,
    "Where chat gives log probabilities, a response that is asked to `include` them has them too.",
    why="The client gets an empty list, and no word that the option was dropped.",
    source=spec("CreateResponse.include"),
    stage=Stage.POSTPROCESS,
    explained_by=_MISREAD,
)
def logprobs(exchange: Exchange, *chat: Exchange) -> Judgement:
    parts = [as_dict(part) for item in output_of(response_of(exchange)) for part in as_list(item.get("content"))]
    texts = [part for part in parts if part.get("type") == "output_text" and part.get("text")]
    if texts and all(part.get("logprobs") for part in texts):
        return HELD
    offered = any(choice.logprobs for one in chat for choice in one.reply.choices)
    return Broken("`logprobs` in the text, as on the chat route", shown(texts[0])) if texts and offered else None


@rule(
    "responses.stored",
    SHOULD,
    "Where responses can be fetched, a stored one comes back as it was, and one with `store: false` does not.",
    why="The application reads back another answer than it gave, or a prompt is kept that it asked not to keep.",
    source=spec("GET /responses/{response_id}"),
    stage=Stage.BILLING,
    explained_by=_MISREAD,
    repeat=Repeat.NOTHING,
    optional=True,
)
def stored(made: Exchange, fetched: Exchange) -> Judgement:
    if made.request.json.get("store") is False:
        return (
            Broken("HTTP 404 for a response that was not to be stored", fetched.summary()) if fetched.answered else None
        )
    if not (made.answered and fetched.ok):
        return None
    expected, got = (
        (as_dict(one.reply.json).get("id"), one.reply.text, one.reply.finish_reason) for one in (made, fetched)
    )
    return expect(expected == got, f"the same id, text and finish: {shown(expected)}", shown(got))
