"""A model's reasoning, where the endpoint gives it a field of its own."""

import re

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.api.values import as_dict
from inferproof.rules import sources
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, Repeat, expect, rule, shown, universal_rule
from inferproof.rules.scope import MISREAD, is_completion
from inferproof.vocabulary import Stage

_FIELDS = ("reasoning_content", "reasoning")
_TAG = re.compile(r"</?think(?:ing)?>|\[/?THINK]")
_TELLING_CHARACTERS = 40
_END_MARKER_TOKENS = 4


@universal_rule(
    "sampling.reasoning-apart",
    SHOULD,
    "Reasoning that has a field of its own is not in the answer too, and its tags are in neither.",
    why="Users see the model's thoughts or their markup as the answer, and JSON in the answer stops parsing.",
    source=sources.spec("ChatCompletionResponseMessage.content", derived=True),
    stage=Stage.POSTPROCESS,
    optional=True,
    needs=(Feature.REASONING,),
)
def reasoning_apart(exchange: Exchange) -> Judgement:
    thinkers = [one for one in exchange.reply.choices if one.reasoning.strip()]
    if not thinkers or not is_completion(exchange):
        return None
    for choice in thinkers:
        thoughts, text = choice.reasoning.strip(), choice.text.strip()
        # In the middle, a model may write such a tag by itself.
        at_the_seams = (thoughts[:12], thoughts[-12:], text[:12])
        if any(map(_TAG.search, at_the_seams)) and not _TAG.search(str(exchange.request.json)):
            return Broken("no tags", f"the reasoning {shown(choice.reasoning, 80)}, then {shown(choice.text, 80)}")
        if len(set(thoughts.split())) > 5 and len(thoughts) >= _TELLING_CHARACTERS and text.startswith(thoughts):
            return Broken("only the answer in the text", f"the reasoning again: {shown(choice.text)}")
    return HELD


@rule(
    "sampling.answer-present",
    SHOULD,
    "A reply that ends by itself has an answer, not only reasoning.",
    why="A parser that waits for a closing tag files the answer under reasoning, and the user sees nothing.",
    source=sources.spec("ChatCompletionResponseMessage.content", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=(*MISREAD, "stop.finish-at-cap"),
    repeat=Repeat.CONFIRMS,
    optional=True,
    needs=(Feature.REASONING,),
)
def answer_present(exchange: Exchange) -> Judgement:
    reply = exchange.reply
    if not is_completion(exchange) or reply.finish_reason != "stop":
        return None
    choice = reply.choices[0]
    if choice.text or choice.refusal:
        return HELD
    if choice.reasoning.strip() or reply.counts.completion > _END_MARKER_TOKENS * len(reply.choices):
        return Broken("an answer", "a reply that ends by itself after output, but has no text")
    return None


@rule(
    "streaming.same-reasoning",
    SHOULD,
    "Reasoning comes in the same field, streamed or not.",
    why="A client that reads one field loses the reasoning in the other mode, or shows it as the answer.",
    source=sources.ACCEPTED,
    stage=Stage.POSTPROCESS,
    repeat=Repeat.CONFIRMS,
    optional=True,
    needs=(Feature.REASONING,),
)
def same_reasoning(whole: Exchange, streamed: Exchange) -> Judgement:
    if not (is_completion(whole) and is_completion(streamed)):
        return None
    one, other = _fields_used(whole), _fields_used(streamed)
    if not (one or other):
        return None
    expected = "reasoning in one field in both modes"
    return expect(bool({*one} & {*other}), expected, f"{one or 'none'} unstreamed, {other or 'none'} in the stream")


def _fields_used(exchange: Exchange) -> list[str]:
    parts = [as_dict(entry.get("delta") or entry.get("message")) for entry in exchange.reply.entries]
    named = [name for name in _FIELDS if any(str(part.get(name) or "").strip() for part in parts)]
    return named or ["reasoning"] * any(choice.reasoning.strip() for choice in exchange.reply.choices)
