"""Stops that match, stops that nearly do, and the ways to write them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

from hypothesis import strategies as st

from inferproof.api.exchange import CHAT, COMPLETIONS, Exchange
from inferproof.checks.areas.stop.samples import DICTATION, Sample, Samples
from inferproof.checks.areas.stop.strategies import ABSENT, DECOYS, HITS, MISSES, Stops, hitting, missing
from inferproof.checks.areas.stop.unforeseen import try_common_pieces
from inferproof.checks.check import Unsupported, check
from inferproof.checks.modes import STREAM, WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import send_invalid
from inferproof.checks.traits import LONG_ANSWER
from inferproof.rules.stop import finish, matching
from inferproof.rules.stop.matching import legal_cuts

_COMMON = [" ", "e", ".", "\n"]  # any prose has one of these
_UNSTEADY = "The model did not write the same text twice, even when told to copy it. Try a repeatable model."


def _accepted_stop(probe: Probe, mode: Mode = WHOLE) -> Exchange:
    for stop in (DECOYS[:1], DECOYS[0]):
        exchange = probe.send(probe.request(LONG_ANSWER, mode, cap=2, stop=stop))
        if not (exchange.refused or exchange.status == 501):
            return exchange
    raise Unsupported(f"The endpoint refuses `stop`: {exchange.summary()}")


@check([matching.forms, matching.near_miss])
def stop_forms(probe: Probe) -> None:
    """Each legal way to write `stop` on each route, and the odd values that may be refused but must not crash."""
    _each_form(probe, probe.shared(_accepted_stop))
    for odd in ("", [*DECOYS, " "]):
        send_invalid(probe, probe.request(LONG_ANSWER, cap=6, stop=odd))
    if COMPLETIONS in probe.traits.routes:
        with suppress(Unsupported):
            _each_form(probe, _accepted_stop(probe, Mode(COMPLETIONS)))


def _each_form(probe: Probe, accepted: Exchange) -> None:
    for stop in (DECOYS[0], DECOYS[:1], DECOYS, None, []):
        request = replace(accepted.request.with_fields(stop=stop), legal=stop != [])
        other = accepted if request == accepted.request else probe.send(request)
        if request.legal and other is not accepted:
            probe.judge(matching.forms, accepted, other)
        if not stop:
            probe.judge(matching.near_miss, accepted, other)


@check([matching.excluded, matching.cut_at_match, matching.near_miss, matching.modes_agree, finish.finish_on_match])
def stop_sequences(probe: Probe) -> None:
    """Stops drawn from the endpoint's own output, in every mode: hits of each kind, and near misses."""
    probe.shared(_accepted_stop)
    if not probe.traits.repeatable:
        probe.inconclusive(_UNSTEADY, matching.cut_at_match, matching.near_miss, matching.modes_agree)
    samples = Samples(probe)
    modes = [mode for mode, _ in probe.legacy_crossed(parts=[False])]
    for mode in modes:
        _common_stops(probe, samples.get(LONG_ANSWER, mode))
    for kind, mode in _in_both_deliveries(probe, HITS, modes):
        _explore(probe, samples, mode, partial(hitting, kind), (DICTATION, LONG_ANSWER))
    for kind, mode in _in_both_deliveries(probe, MISSES, modes):
        _explore(probe, samples, mode, partial(missing, kind), (LONG_ANSWER, DICTATION))
    for mode in modes:
        # Held-back text has to be released both at the cap and at a natural end.
        for prompt in (LONG_ANSWER, DICTATION):
            _explore(probe, samples, mode, partial(missing, "held back at the end"), (prompt,))
    _stops_in_the_prompt(probe, samples)
    _overlap_in_both_modes(probe, samples)
    _a_list_of_prompts(probe)
    _choices_that_end_apart(probe)
    if not probe.traits.repeatable:
        try_common_pieces(probe)


def _in_both_deliveries(probe: Probe, kinds: Iterable[str], modes: list[Mode]) -> list[tuple[str, Mode]]:
    """Each kind streamed and not; the other dimensions take turns, or all meet when thorough."""
    if probe.thorough:
        return [(kind, mode) for kind in kinds for mode in modes]
    groups = [[mode for mode in modes if (mode.delivery == "whole") is whole] for whole in (True, False)]
    turns = [islice(cycle(group), probe.rng.randrange(len(group)), None) for group in groups if group]
    return [(kind, next(turn)) for kind in kinds for turn in turns]


def _explore(
    probe: Probe, samples: Samples, mode: Mode, stops_for: Callable[[str], Stops | None], prompts: Iterable[str]
) -> None:
    for prompt in prompts:
        sample = samples.get(prompt, mode)
        if len(sample.text) >= 8 and (stops := stops_for(sample.text)) is not None:
            # A single stop is sent as a bare string half of the time.
            spelt = st.builds(lambda drawn, bare: drawn[0] if bare and len(drawn) == 1 else drawn, stops, st.booleans())
            probe.explore(spelt, partial(_try, probe, sample.plain))
            return


def _try(probe: Probe, plain: Exchange, stop: str | list[str]) -> None:
    stopped = probe.send(plain.request.with_fields(stop=stop))
    for rule in (matching.cut_at_match, matching.near_miss, finish.finish_on_match):
        probe.judge(rule, plain, stopped)


def _common_stops(probe: Probe, sample: Sample) -> None:
    """Needs no repeatable model: whatever it writes, one of these must end it."""
    plain = sample.plain
    stopped = probe.send(plain.request.with_fields(stop=_COMMON))
    texts = [choice.text for choice in stopped.reply.choices]
    if stopped.answered and legal_cuts(plain.reply.text, _COMMON) and not legal_cuts("|".join(texts), _COMMON):
        probe.held(matching.excluded, stopped)
    probe.judge(finish.finish_on_match, plain, stopped)


def _stops_in_the_prompt(probe: Probe, samples: Samples) -> None:
    for route in probe.traits.routes:
        sample = samples.get(LONG_ANSWER, Mode(route))
        straddling = LONG_ANSWER[-4:] + sample.text[:2]
        stops = [stop for stop in (LONG_ANSWER[:12], LONG_ANSWER[-9:], straddling) if stop not in sample.text]
        if stops and len(sample.text) >= 8:
            _try(probe, sample.plain, stops)


def _overlap_in_both_modes(probe: Probe, samples: Samples) -> None:
    if "stream" not in probe.traits.deliveries:
        probe.unsupported("The endpoint does not stream.", matching.modes_agree)
        return

    def attempt(plain: Exchange, stops: list[str]) -> None:
        whole = plain.request.with_fields(stop=stops)
        probe.judge(matching.modes_agree, plain, probe.send(whole), probe.send(whole.with_fields(**STREAM.fields())))

    for prompt in (DICTATION, LONG_ANSWER):
        sample = samples.get(prompt, WHOLE)
        if (stops := hitting("overlapping", sample.text)) is not None:
            probe.explore(stops, partial(attempt, sample.plain))


def _a_list_of_prompts(probe: Probe) -> None:
    """Two different texts in one reply: a stop in one of them must leave the other alone."""
    if COMPLETIONS not in probe.traits.routes or not probe.traits.repeatable:
        return
    request = probe.request(LONG_ANSWER, Mode(COMPLETIONS), cap=20).with_fields(prompt=[DICTATION, LONG_ANSWER])
    plain = probe.send(request)
    if plain.answered and len(plain.reply.choices) == 2:
        first, second = (choice.text for choice in plain.reply.choices)
        if len(first) >= 8 and first[2:8] not in second:
            _try(probe, plain, first[2:8])
            if "stream" in probe.traits.deliveries:  # one choice ends long before the other
                probe.send(request.with_fields(stop=first[2:8], **STREAM.fields()))


def _choices_that_end_apart(probe: Probe) -> None:
    """Sampled choices meet a common letter at different times. The rules on streams judge how each one ends."""
    if 2 in probe.traits.choice_counts and "stream" in probe.traits.deliveries:
        mode = Mode(delivery=probe.traits.deliveries[-1], n=4)
        probe.send(probe.request(LONG_ANSWER, mode, cap=probe.room_for(8), greedy=False, stop=["s"]))


@check([matching.outside_reasoning])
def stops_in_reasoning(probe: Probe) -> None:
    """A stop taken from the model's reasoning, where it shows any."""
    plain = probe.send(probe.request(LONG_ANSWER, Mode(CHAT), cap=probe.room_for(8)))
    thought = plain.reply.choices[0].reasoning if plain.answered else ""
    if not thought:
        raise Unsupported("The model shows no reasoning.")
    probe.shared(_accepted_stop)
    for stop in (thought[2:10], thought[:4]):
        if stop and ABSENT not in stop and stop not in plain.reply.text:
            probe.judge(matching.outside_reasoning, plain, probe.send(plain.request.with_fields(stop=[stop])))
