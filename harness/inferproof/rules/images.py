"""Pictures in a prompt. A wrong answer about one is the model's affair, so a breach needs other evidence too."""

import re
from collections.abc import Sequence
from dataclasses import replace

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature, Image
from inferproof.api.routes import CHAT, MESSAGES, RESPONSES
from inferproof.rules.errors import requests
from inferproof.rules.outcomes import declined, prompt_tokens, too_long
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule
from inferproof.rules.sources import ACCEPTED, reported, sdk
from inferproof.vocabulary import Stage

LEAST_COST = 12  # tokens; fewer may be a separator, or a note that stands in for the picture
STALE_PAIRS = 4
_GUIDE = "OpenAI's guide to images: https://developers.openai.com/api/docs/guides/images-vision"
_NEEDS = (Feature.IMAGES,)
_TOKENS_PER_BYTE_OF_TEXT = 0.2  # base64 takes twice that or more, in any tokenizer


def growth(without: Exchange, pictured: Exchange) -> int | None:
    before, after = prompt_tokens(without), prompt_tokens(pictured)
    return None if before is None or after is None else after - before


def names(exchange: Exchange, colour: str) -> bool:
    return bool(re.search(rf"\b{colour}\b", exchange.reply.text, re.IGNORECASE))


def tells_apart(first: Exchange, second: Exchange, colours: Sequence[str]) -> bool:
    """Each reply names the colour of its own picture, and not the other's."""
    return [names(one, colour) for one in (first, second) for colour in colours] == [True, False, False, True]


def adds_a_picture(without: Exchange, pictured: Exchange, cost: int) -> bool | None:
    """By the count. `cost` is that of a lone picture, which some models cut into more tiles than one of several."""
    if (added := growth(without, pictured)) is None:
        return None
    if added >= (max(cost // 8, LEAST_COST) if cost >= LEAST_COST else 1):
        return True
    return None if len(without.request.prompt.all(Image)) == 1 else False


@rule(
    "images.not-dropped",
    MUST,
    "A picture reaches the model, or the request is refused. A model that takes only text does not answer without it.",
    why="The user gets a confident answer about a picture that the model never saw.",
    source=reported("https://github.com/FlashML-org/FreeToken/issues/348"),
    stage=Stage.GATEWAY,
    repeat=Repeat.CONFIRMS,
    needs=_NEEDS,
)
def not_dropped(plain: Exchange, first: Exchange, second: Exchange, bad: Exchange, *, colours: list[str]) -> Judgement:
    """`first` and `second` differ only in their picture. `bad` has data that is no picture."""
    if not (first.answered and second.answered):
        return None
    added = growth(plain, first)
    if tells_apart(first, second, colours):
        return HELD
    alike = first.reply.choices[0].generated == second.reply.choices[0].generated != ""
    if added is not None and added >= LEAST_COST:
        return None if alike and bad.answered else HELD
    signs = {
        "it adds next to nothing to the prompt's count": added is not None and (bad.answered or added <= 1),
        f"a {colours[0]} one and a {colours[1]} one get the same reply": alike,
        "data that is no picture is served too": bad.answered,
    }
    if sum(signs.values()) < 2:
        return None
    got = "; ".join(sign for sign, seen in signs.items() if seen)
    return Broken("a picture that reaches the model, or a 4xx", f"HTTP {first.status}, but {got}")


def _reaches(without: Exchange, pictured: Exchange, where: str, colours: list[str], cost: int) -> Judgement:
    """A reply that names every colour clears the model's side, and leaves the count to `images.billed`."""
    added = adds_a_picture(without, pictured, max(cost, LEAST_COST))
    if added is False and cost and not all(names(pictured, colour) for colour in colours):
        got = f"HTTP {pictured.status}, but it adds {growth(without, pictured)} prompt tokens"
        return Broken(f"a picture {where} that reaches the model, or a 4xx", got)
    return HELD if added else None


@rule(
    "images.each-read",
    MUST,
    "Each picture reaches the model: one of several, one in an earlier or a later turn, one in a streamed call.",
    why="The model answers from a part of what it was sent, and nothing tells the client.",
    source=ACCEPTED,
    stage=Stage.TOKENIZER,
    repeat=Repeat.CONFIRMS,
    needs=_NEEDS,
)
def each_read(without: Exchange, pictured: Exchange, *, where: str, colours: list[str], cost: int) -> Judgement:
    """The second request has one more picture, and each of its pictures has one of the colours."""
    return _reaches(without, pictured, where, colours, cost)


@rule(
    "images.tool-result",
    MUST,
    "A picture in a tool's result reaches the model, or the request is refused.",
    why="An agent that takes screenshots or reads image files acts on what it has not seen.",
    source=sdk("types/responses/response_function_call_output_item_param.py"),
    stage=Stage.TOKENIZER,
    repeat=Repeat.CONFIRMS,
    on=(RESPONSES, MESSAGES),
)
def tool_result(without: Exchange, pictured: Exchange, *, where: str, colours: list[str], cost: int) -> Judgement:
    return HELD if declined(pictured) and not too_long(pictured) else _reaches(without, pictured, where, colours, cost)


tool_message = rule(
    "images.tool-message",
    SHOULD,
    "A picture in a `tool` message, where chat specifies only text, reaches the model or is refused.",
    why="Agents send screenshots there all the same, and act on what they have not seen.",
    source=ACCEPTED,
    stage=Stage.TOKENIZER,
    repeat=Repeat.CONFIRMS,
    on=(CHAT,),
)(tool_result.judge)


@rule(
    "images.billed",
    MUST,
    "Each picture that is accepted adds to the prompt's token count.",
    why="Spend goes unmetered, and a client that watches its context overflows it.",
    source=f"{_GUIDE}#calculating-costs",
    stage=Stage.BILLING,
    explained_by=("images.not-dropped", "images.each-read", "images.tool-result", "images.tool-message"),
    repeat=Repeat.CONFIRMS,
    needs=_NEEDS,
)
def billed(without: Exchange, pictured: Exchange, *, where: str, cost: int) -> Judgement:
    if (added := adds_a_picture(without, pictured, cost)) is None:
        return None
    return expect(added, f"more prompt tokens with a picture {where}", f"{growth(without, pictured)} more")


@rule(
    "images.not-text",
    MUST,
    "A picture costs the same in a larger file. Its base64 is not read or counted as text.",
    why="The model gets gibberish, the client pays for it, and one screenshot overflows the window.",
    source=f"{_GUIDE}#calculating-costs",
    stage=Stage.TOKENIZER,
    repeat=Repeat.CONFIRMS,
    needs=_NEEDS,
)
def not_text(lean: Exchange, padded: Exchange, *, where: str) -> Judgement:
    extra, added = len(padded.request.body) - len(lean.request.body), growth(lean, padded)
    expected = f"the same count for a picture {where} whose file is {extra:,} characters longer"
    if lean.ok and too_long(padded):
        return Broken(expected, padded.summary())
    return None if added is None else expect(added < extra * _TOKENS_PER_BYTE_OF_TEXT, expected, f"{added:,} more")


@rule(
    "images.own-answer",
    MUST,
    "A second picture with the same size and question does not get the answer to the first.",
    why="A cache that overlooks the picture describes another one, perhaps another user's.",
    source=ACCEPTED,
    stage=Stage.PREFILL,
    repeat=Repeat.NOTHING,
    optional=True,
    needs=_NEEDS,
)
def own_answer(*exchanges: Exchange, colours: list[list[str]]) -> Judgement:
    """In pairs, each with a wording and a size of its own. Right first answers show that the model can see."""
    pairs = list(zip(exchanges[::2], exchanges[1::2], colours, strict=True))
    if any(tells_apart(*pair) for pair in pairs):
        return HELD
    if len({old for old, _ in colours}) < STALE_PAIRS or not all(is_stale(*pair) for pair in pairs):
        return None
    got = f"the first picture's colour both times, in {len(pairs)} of {len(pairs)} pairs"
    return Broken("the colour of the second picture", got)


def is_stale(first: Exchange, second: Exchange, colours: Sequence[str]) -> bool:
    return [names(one, colour) for one in (first, second) for colour in colours] == [True, False, True, False]


@rule(
    "images.formats",
    SHOULD,
    "Where a PNG is served, so are a JPEG, a WebP and a GIF.",
    why="Clients pass on what their users upload, and the API lists these four.",
    source=f"{_GUIDE}#image-input-requirements",
    stage=Stage.GATEWAY,
    needs=_NEEDS,
)
def formats(png: Exchange, other: Exchange, *, what: str) -> Judgement:
    if png.ok and declined(other) and not too_long(other):
        return Broken(f"an answer to {what}, as to a PNG", other.summary())
    return HELD if other.ok else None


def _of_kind(judgement: Judgement, kind: str) -> Judgement:
    return replace(judgement, kind=kind) if isinstance(judgement, Broken) else judgement


@rule(
    "images.no-server-error",
    MUST,
    "A request with a sound picture is served, or refused with a 4xx. It does not keep getting a 5xx.",
    why="Clients take it for an outage: they retry, and never learn that the model takes no such picture.",
    source=requests.legal_request.source,
    stage=Stage.GATEWAY,
    repeat=Repeat.NOTHING,
    needs=_NEEDS,
)
def no_server_error(*attempts: Exchange) -> Judgement:
    return _of_kind(requests.legal_request.judge(*attempts), "a sound picture")


@rule(
    "images.bad-refused",
    MUST,
    "Data that is no picture gets a 4xx: no answer, and no 5xx.",
    why="After a failed upload the user gets an answer about nothing, or the client retries what cannot succeed.",
    source=f"{_GUIDE}#image-input-requirements",
    stage=Stage.GATEWAY,
    explained_by=("images.not-dropped",),
    repeat=Repeat.NOTHING,
    needs=_NEEDS,
)
def bad_refused(*attempts: Exchange, flaw: str = "") -> Judgement:
    if attempts[0].answered:
        return Broken(f"a 4xx for {flaw}", f"HTTP {attempts[0].status} and an answer")
    return _of_kind(requests.not_retried.judge(*attempts), "a 5xx for a damaged picture")
