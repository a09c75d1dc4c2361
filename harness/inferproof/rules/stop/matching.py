"""What a stop sequence does to the text.

Most rules compare a `stopped` reply with the `plain` reply to the same request without stops. A model may simply
say something else the second time, so only text that is the plain text with something lost or added counts.
"""

from collections.abc import Iterable, Iterator

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.api.reply import Choice
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown, universal_rule
from inferproof.rules.scope import WITH_CHOICES, has_reasoning, may_echo
from inferproof.rules.sources import ACCEPTED, spec
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

STOP_FINISHES = ("stop", "stop_sequence")  # the second is a dialect, judged as a name
_ENDINGS_IN_PROOF = 3
_TELLING_CHARACTERS = 8


def legal_cuts(text: str, stops: list[str]) -> list[int]:
    """Where the text may end: at a match with no whole match before it. Overlapping stops allow several places."""
    found = [(start, start + len(stop)) for stop in stops if (start := text.find(stop)) >= 0]
    first_end = min((end for _, end in found), default=0)
    return sorted({start for start, _ in found if start < first_end})


def paired(plain: Exchange, stopped: Exchange) -> Iterator[tuple[Choice, Choice]]:
    """The choices that can be compared."""
    if plain.answered and stopped.answered:
        for before, after in zip(plain.reply.choices, stopped.reply.choices, strict=False):
            # A stop can match what the client never sees: reasoning, or white space trimmed from the start.
            trimmed = any(s[0].isspace() and before.text.startswith(s.lstrip()) for s in stopped.request.stops)
            matched_unseen = not after.text and (has_reasoning(plain) or trimmed)
            if "content_filter" not in (before.finish_reason, after.finish_reason) and not matched_unseen:
                yield before, after


def is_within(part: Iterable[str], whole: Iterable[str]) -> bool:
    """All of `part` stands in `whole`, in order, with anything in between."""
    remaining = iter(whole)
    return all(character in remaining for character in part)


def _compare(expected: list[str], got: str, plain: str) -> Judgement:
    if got in expected:
        return HELD
    if got.strip() in [text.strip() for text in expected]:
        grew = all(len(got) > len(text) for text in expected)
        return Broken(shown(expected[0]), shown(got), None if grew else Tolerance.TRIMMED_WHITESPACE)
    padded = len(expected[0]) >= _TELLING_CHARACTERS and is_within(expected[0], got[: len(expected[0]) * 2])
    altered = padded or is_within(got, plain)
    return Broken(shown(expected[0]), shown(got)) if altered else None


def _false_stop(before: Choice, after: Choice) -> Broken | None:
    if after.text == before.text and before.finish_reason == "length" and after.finish_reason in STOP_FINISHES:
        return Broken("a reply cut by its token limit, as without the stop", f"choice {after.index} claims to be whole")
    return None


def _no_start_left_behind(plain: Exchange, stopped: list[Exchange]) -> Judgement:
    """One reply can end with the first character of its stop by chance, but not each of several."""
    leaks, clean = set(), set()
    for one in stopped:
        stop = one.request.stops[-1]
        for before, after in paired(plain, one):
            ends_so_anyway = stop[0] + stop in before.text + stop * (before.finish_reason == "stop")
            if after.finish_reason not in STOP_FINISHES or stop in after.text or ends_so_anyway:
                continue
            if after.text.endswith(stop[0]):
                leaks.add(stop)
            elif after.text[-1:].isalnum():  # an answer that ended by itself would have ended its sentence
                clean.add(stop)
    if len(leaks - clean) >= _ENDINGS_IN_PROOF and len(clean) < _ENDINGS_IN_PROOF:
        return Broken("text that ends before the stop", "replies that each end with their stop's first character")
    return HELD if len(clean) >= _ENDINGS_IN_PROOF and leaks <= clean else None


def _worst(judgements: list[Judgement]) -> Judgement:
    broken = [one for one in judgements if isinstance(one, Broken)]
    return min(broken, key=lambda one: one.tolerance is not None) if broken else next(filter(None, judgements), None)


@universal_rule(
    "stop.excluded",
    MUST,
    "The output never contains a stop sequence.",
    why="Agents and parsers use a stop as a boundary. Text past it is acted on, and paid for.",
    source=spec("StopConfiguration"),
    stage=Stage.POSTPROCESS,
    needs=(Feature.STOPS,),
)
def excluded(exchange: Exchange) -> Judgement:
    request = exchange.request
    asked_to_keep = may_echo(exchange) or request.json.get("include_stop_str_in_output")
    if not exchange.accepted or asked_to_keep:
        return None
    for stop in request.stops:
        for choice in exchange.reply.choices:
            if stop in choice.text:
                return Broken(f"text that ends before the stop sequence {shown(stop)}", shown(choice.text))
    return None  # only its check can know that a stop had anything to match


@rule(
    "stop.cut-at-match",
    MUST,
    "The output is the unstopped text, cut where the earliest stop begins.",
    why="A leaked piece of the stop, or text lost before it, corrupts what the client parses.",
    source=spec("StopConfiguration", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=("stop.excluded",),
    repeat=Repeat.CONFIRMS,
    needs=(Feature.STOPS,),
)
def cut_at_match(plain: Exchange, stopped: Exchange, *others: Exchange) -> Judgement:
    """With `others`, each call has another stop, and the model's text is never the same twice."""
    if others:
        return _no_start_left_behind(plain, [stopped, *others])
    stops = stopped.request.stops
    return _worst(
        [
            _compare([before.text[:cut] for cut in cuts], after.text, before.text)
            for before, after in paired(plain, stopped)
            if (cuts := legal_cuts(before.text, stops)) and not legal_cuts(after.text, stops)
        ]
    )


@rule(
    "stop.near-miss",
    MUST,
    "A stop that the generated text does not contain changes nothing: no early end, and no held-back text lost.",
    why="The reply loses text in silence, and still looks complete.",
    source=spec("StopConfiguration", derived=True),
    stage=Stage.POSTPROCESS,
    repeat=Repeat.CONFIRMS,
    needs=(Feature.STOPS,),
)
def near_miss(plain: Exchange, stopped: Exchange) -> Judgement:
    return _worst(
        [
            _false_stop(before, after) or _compare([before.text], after.text, before.text)
            for before, after in paired(plain, stopped)
            if before.text and not legal_cuts(before.text, stopped.request.stops)
        ]
    )


@rule(
    "stop.modes-agree",
    MUST,
    "Overlapping stops cut a streamed and an unstreamed reply at the same place.",
    why="Switching streaming on changes the answer.",
    source=ACCEPTED,
    stage=Stage.POSTPROCESS,
    explained_by=("stop.excluded", "stop.cut-at-match"),
    repeat=Repeat.CONFIRMS,
    optional=True,
    needs=(Feature.STOPS,),
)
def modes_agree(plain: Exchange, whole: Exchange, streamed: Exchange) -> Judgement:
    legal = [plain.reply.text[:cut].strip() for cut in legal_cuts(plain.reply.text, whole.request.stops)]
    first, second = whole.reply.text.strip(), streamed.reply.text.strip()
    if not (whole.answered and streamed.answered and first in legal and second in legal):
        return None
    return expect(first == second, f"{shown(first)}, as without streaming", shown(second))


@rule(
    "stop.outside-reasoning",
    SHOULD,
    "A stop sequence is not matched against the model's reasoning.",
    why="The model is cut off while it thinks, and the client gets an empty answer that claims to be complete.",
    source=spec("StopConfiguration", derived=True),
    stage=Stage.POSTPROCESS,
    repeat=Repeat.CONFIRMS,
    optional=True,
    needs=(Feature.STOPS, Feature.REASONING),
)
def outside_reasoning(plain: Exchange, stopped: Exchange) -> Judgement:
    if not (plain.answered and stopped.answered and plain.reply.text):
        return None
    after, stops = stopped.reply.choices[0], stopped.request.stops
    if legal_cuts(after.reasoning, stops):
        return HELD
    if after.text or after.finish_reason != "stop" or legal_cuts(plain.reply.text, stops):
        return None
    return Broken("an answer after the reasoning", f"no answer: the reply ends in its reasoning, at {shown(stops[0])}")


@rule(
    "stop.forms",
    MUST,
    "`stop` may be null, a string, or a list of one to four strings.",
    why="Client libraries differ in which form they send, so some of them cannot use the endpoint.",
    source=spec("StopConfiguration"),
    stage=Stage.GATEWAY,
    on=WITH_CHOICES,
)
def forms(accepted: Exchange, other: Exchange) -> Judgement:
    if not accepted.ok or not (other.ok or other.refused):
        return None
    return expect(other.ok, f"stop={shown(other.request.json.get('stop'))} is accepted", other.summary())
