"""A stream says what the unstreamed reply says."""

import re
from collections.abc import Sequence

from inferproof.api.exchange import Exchange
from inferproof.api.reply import Choice
from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, rule, shown
from inferproof.rules.scope import MISREAD, is_completion, route_of
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

DEVIANTS_IN_PROOF = 6
_DAMAGE = re.compile("[\ufffd\ud800-\udfff]")
_STREAM_FAULTS = (
    *MISREAD,
    *("streaming.new-text", "streaming.whole-characters", "streaming.same-reasoning"),
    *("sampling.choices", "sampling.control-tokens"),
)


def _whole_characters(text: str) -> str:
    """The cap can cut a character in two; a server may show that or drop it."""
    return text.rstrip("\ufffd")


def _pairs(whole: Exchange, streamed: Exchange) -> list[tuple[Choice, Choice]]:
    if not (is_completion(whole) and is_completion(streamed)):
        return []
    others = {choice.index: choice for choice in streamed.reply.choices}
    pairs = [(choice, others[choice.index]) for choice in whole.reply.choices if choice.index in others]
    return [pair for pair in pairs if all(choice.finish_reason != "content_filter" for choice in pair)]


@rule(
    "streaming.whole-characters",
    SHOULD,
    "A character that spans several tokens arrives whole in a stream.",
    why="Users see replacement marks in place of emoji, accents and most of the world's scripts.",
    source=sources.SSE,
    stage=Stage.POSTPROCESS,
    explained_by=("streaming.encoding",),
    repeat=Repeat.CONFIRMS,
    optional=True,
)
def whole_characters(whole: Exchange, streamed: Exchange) -> Judgement:
    verdict = None
    for plain, pieced in _pairs(whole, streamed):
        if plain.generated.isascii() or _DAMAGE.search(_whole_characters(plain.generated)):
            continue
        if _DAMAGE.search(_whole_characters(pieced.generated)):
            return Broken("whole characters, as unstreamed", "U+FFFD or half a surrogate pair in the deltas")
        if not pieced.generated.isascii():
            verdict = HELD
    return verdict


@rule(
    "streaming.same-text",
    MUST,
    "Where the endpoint is repeatable, a stream's deltas join into the text of the unstreamed reply.",
    why="Characters that only streams lose, double or change corrupt code, JSON and markup, and no error shows it.",
    source=sources.ACCEPTED,
    stage=Stage.POSTPROCESS,
    explained_by=_STREAM_FAULTS,
    optional=True,
)
def same_text(whole: Exchange, *others: Exchange) -> Judgement:
    """The others are its streams, and its unstreamed repeats, whose caps are larger so that no cache can serve them."""
    repeats = [one for one in others if not one.request.streams]
    judged = [compare_texts(whole, one) for one in others if one.request.streams]
    deviant = [one for one in judged if isinstance(one, Broken)]
    if not deviant:
        return HELD if HELD in judged else None
    if not is_steady(whole, repeats):
        return None
    if all(one.tolerance for one in deviant):
        return deviant[0] if len(deviant) == len(judged) > 1 else None
    proven = len(deviant) >= DEVIANTS_IN_PROOF and len(repeats) >= repeats_in_proof(len(judged))
    return min(deviant, key=lambda one: bool(one.tolerance)) if proven else None


def repeats_in_proof(streams: int) -> int:
    """With so many, a model that is nearly repeatable is wrongly blamed about once in 10,000 tries, at worst."""
    return 8 if streams <= DEVIANTS_IN_PROOF else 2 * streams


def is_steady(whole: Exchange, repeats: Sequence[Exchange]) -> bool:
    def continues(short: Choice, long: Choice) -> bool:
        if short.finish_reason != "length":
            return long.generated == short.generated
        return long.generated.startswith(_whole_characters(short.generated).rstrip())

    return all(one.answered and all(continues(*pair) for pair in _pairs(whole, one)) for one in repeats)


def compare_texts(whole: Exchange, streamed: Exchange) -> Judgement:
    verdict: Judgement = None
    for plain, pieced in _pairs(whole, streamed):
        # Thoughts are often trimmed where they meet the answer.
        if _whole_characters(plain.reasoning).strip() != _whole_characters(pieced.reasoning).strip():
            return _difference("reasoning", plain.reasoning, pieced.reasoning)
        one, other = _whole_characters(plain.text), _whole_characters(pieced.text)
        if one.strip() != other.strip():
            return _difference("text", one, other)
        if one != other:
            verdict = _difference("text", one, other, Tolerance.TRIMMED_WHITESPACE)
        elif one:
            verdict = verdict or HELD
    return verdict


def _difference(part: str, plain: str, pieced: str, tolerance: Tolerance | None = None) -> Broken:
    shared = min(len(plain), len(pieced))
    at = next((position for position in range(shared) if plain[position] != pieced[position]), shared)
    around = slice(max(at - 30, 0), at + 30)
    expected = f"the unstreamed {part}, which around character {at} reads {shown(plain[around])}"
    return Broken(expected, shown(pieced[around]), tolerance)


@rule(
    "streaming.same-finish",
    MUST,
    "The same text has the same finish reason, streamed or not.",
    why="One of the two is wrong, so in that mode clients miss a cut answer or continue a whole one.",
    source=sources.ACCEPTED,
    stage=Stage.POSTPROCESS,
    explained_by=(*_STREAM_FAULTS, "sampling.finish-reason", "stop.finish-at-cap", "stop.length-is-true"),
    repeat=Repeat.CONFIRMS,
    optional=True,
)
def same_finish(whole: Exchange, streamed: Exchange) -> Judgement:
    alike = [pair for pair in _pairs(whole, streamed) if pair[0].generated == pair[1].generated != ""]
    for plain, pieced in alike:
        if plain.finish_reason != pieced.finish_reason:
            route = route_of(whole)
            return Broken(f"{route.finish(plain.finish_reason)}, as unstreamed", route.finish(pieced.finish_reason))
    return HELD if alike else None
