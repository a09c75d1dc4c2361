"""The same request, streamed and not."""

from dataclasses import replace

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.api.exchange import Exchange
from inferproof.checks.areas.streaming.texts import FIXED_SAMPLES, SAMPLES, WIDE_SAMPLE, WIDE_TEXT, Sample
from inferproof.checks.check import Phase, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.rules.catalogue import rules_in
from inferproof.rules.rule import Broken
from inferproof.rules.sampling.prompts import characters
from inferproof.rules.sampling.reasoning import same_reasoning
from inferproof.rules.streaming import agreement, chunks, framing, official_client

_SLOW_ANSWER_S = 0.15
_LONGEST_REPLAY = 64  # tokens; the official stream helper is slow
_MOST_STREAMS = 2 * agreement.DEVIANTS_IN_PROOF


@check(
    [*rules_in(framing, chunks, agreement, official_client), characters, same_reasoning], Phase.BASICS, each_route=True
)
def streams_against_whole_replies(probe: Probe) -> None:
    """Ask for awkward text in every mode, streamed and not, and feed the replies to the official client."""
    probe.require_streams()
    deep, streams = probe.deep, probe.capabilities.deliveries[1:]
    rows = probe.crossed(deep=deep, delivery=streams, parts=[False], sample=FIXED_SAMPLES)
    mode = replace(probe.rng.choice(rows)[0], n=1)
    cases = [(one, row["sample"]) for one, row in rows]
    wholes = [_compare(probe, *case) for case in cases]
    is_slow = min(one.ended_s for one in wholes) > _SLOW_ANSWER_S
    cases.append((mode, Sample(LONG_ANSWER, 200 if deep and not is_slow else _LONGEST_REPLAY)))
    texts = [one.reply.text for one in (*wholes, _compare(probe, *cases[-1]))]
    bracketed = [(*case, text) for case, text in zip(cases, texts, strict=True) if "<" in text]
    if bracketed and not any(text.endswith("<") for *_, text in bracketed):
        _end_on_a_bracket(probe, *bracketed[0])
    if deep:
        probe.explore(SAMPLES, lambda sample: _compare(probe, mode, sample), examples=2)
    probe.unsupported("The model shows no reasoning.", same_reasoning)
    unsteady = "The endpoint did not give the same text twice. A model that is repeatable would settle this."
    probe.inconclusive(unsteady, agreement.same_text, agreement.same_finish)
    probe.inconclusive(
        "The model wrote no character beyond ASCII when asked to.", agreement.whole_characters, characters
    )


def _compare(probe: Probe, mode: Mode, sample: Sample) -> Exchange:
    cap = probe.room_for(sample.cap)
    whole = probe.ask(sample.prompt, replace(mode, delivery="whole"), cap=cap)
    streamed = probe.ask(sample.prompt, mode, cap=cap)
    for exchange in (whole, streamed) if sample.cap < _LONGEST_REPLAY else ():
        probe.judge(official_client.official_client, exchange)
    if sample == WIDE_SAMPLE:
        probe.judge(characters, whole, dictated=WIDE_TEXT)
    judge_stream(probe, whole, streamed)
    return whole


def judge_stream(probe: Probe, whole: Exchange, streamed: Exchange) -> None:
    probe.judge(agreement.whole_characters, whole, streamed)
    probe.judge(agreement.same_finish, whole, streamed)
    probe.judge(same_reasoning, whole, streamed)
    probe.judge(agreement.same_text, whole, streamed, *_further_evidence(probe, whole, streamed))


def _end_on_a_bracket(probe: Probe, mode: Mode, sample: Sample, text: str) -> None:
    """For a model that takes no dictation: find the cap that ends its own answer on a `<`."""
    wanted, low, high = text[: text.index("<") + 1], 1, sample.cap
    while low <= high:
        cap = (low + high) // 2
        shorter = probe.ask(sample.prompt, cap=probe.room_for(cap))
        found = shorter.reply.text.rstrip("\ufffd")
        if found == wanted:
            _compare(probe, replace(mode, n=1), Sample(sample.prompt, cap))
        if found == wanted or not text.startswith(found):
            return
        low, high = (cap + 1, high) if len(found) < len(wanted) else (low, cap - 1)


def _further_evidence(probe: Probe, whole: Exchange, streamed: Exchange) -> list[Exchange]:
    """Where the two differ: repeats of both, until the unstreamed text changes too or there is proof."""
    score = probe.score(agreement.same_text)
    first, known = agreement.compare_texts(whole, streamed), score.smallest
    if not isinstance(first, Broken) or (known and (first.tolerance or not known.tolerated)):
        return []
    if cause := _known_cause(probe, whole, streamed):
        score.masked_by = probe.tally.score(agreement.same_text).masked_by = cause
        return []
    repeats: list[Exchange] = []
    streams, deviants = [streamed], 1

    def stays_steady(count: int) -> bool:
        while len(repeats) < count:
            repeats.append(probe.send(whole.request.changed(cap=(whole.request.cap or 0) + len(repeats) + 1)))
            if not agreement.is_steady(whole, repeats[-1:]):
                return False
        return True

    if not stays_steady(2):
        return []
    wanted = 2 if first.tolerance else agreement.DEVIANTS_IN_PROOF
    while deviants < wanted:
        if wanted - deviants > _MOST_STREAMS - len(streams) or (len(streams) >= 4 and deviants == 1):
            return []
        streams.append(probe.send(streamed.request))
        deviants += isinstance(agreement.compare_texts(whole, streams[-1]), Broken)
    if not first.tolerance:
        stays_steady(agreement.repeats_in_proof(len(streams)))
    return [*streams[1:], *repeats]


def _known_cause(probe: Probe, whole: Exchange, streamed: Exchange) -> str | None:
    """Repeated and broken text is recognised only in some streams, but spoils the others too."""
    found = probe.tally.breached(whole) | probe.tally.breached(streamed)
    found |= {rule.id for rule in (chunks.new_text, agreement.whole_characters) if probe.broken(rule)}
    return next((cause for cause in agreement.same_text.explained_by if cause in found), None)
