"""Stops that match, stops that nearly do, and the ways to write them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

from hypothesis import strategies as st

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.api.exchange import Exchange
from inferproof.api.route import Route
from inferproof.api.routes import COMPLETIONS
from inferproof.checks.areas.stop.samples import DICTATION, Samples, with_stop
from inferproof.checks.areas.stop.strategies import (
    ABSENT,
    DECOYS,
    HITS,
    MISSES,
    TELLING,
    Stops,
    common_stops,
    hitting,
    is_legal,
    missing,
)
from inferproof.checks.areas.stop.unforeseen import try_common_pieces
from inferproof.checks.check import Unsupported, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import send_invalid
from inferproof.rules.stop import finish, matching
from inferproof.rules.stop.matching import legal_cuts

_HELD_BACK = "held back at the end"
_UNSTEADY = "The model did not write the same text twice, even when told to copy it. Try a repeatable model."


def _accepted_stop(probe: Probe) -> Exchange:
    for request in dict.fromkeys(with_stop(probe.build(LONG_ANSWER, cap=2), one) for one in (DECOYS[:1], DECOYS[0])):
        exchange = probe.send(request)
        if not (exchange.refused or exchange.status == 501):
            return exchange
    raise Unsupported(f"The endpoint refuses `{probe.route.stop_field}`: {exchange.summary()}")


@check([matching.forms, matching.near_miss], each_route=True)
def stop_forms(probe: Probe) -> None:
    """Each legal way to write the stops, and the odd values that may be refused but must not crash."""
    accepted, field = probe.shared(_accepted_stop), probe.route.stop_field
    forms: list[object] = [DECOYS[0], DECOYS[:1], DECOYS, None] if probe.route in matching.forms.routes else []
    for stop in [*forms, list[str]()]:
        request = replace(accepted.request.with_fields(**{field: stop}), legal=stop != [])
        other = accepted if request == accepted.request else probe.send(request)
        if request.legal and other is not accepted:
            probe.judge(matching.forms, accepted, other)
        if not stop:
            probe.judge(matching.near_miss, accepted, other)
    for odd in ("", [*DECOYS, " "]) if probe.deep else ():
        send_invalid(probe, probe.build(LONG_ANSWER, cap=6, extra={field: odd}))


@check(
    [matching.excluded, matching.cut_at_match, matching.near_miss, matching.modes_agree, finish.finish_on_match],
    each_route=True,
)
def stop_sequences(probe: Probe) -> None:
    """Stops drawn from the endpoint's own output, in every mode: hits of each kind, and near misses."""
    probe.shared(_accepted_stop)
    if not probe.capabilities.repeatable:
        probe.inconclusive(_UNSTEADY, matching.cut_at_match, matching.near_miss, matching.modes_agree)
    samples, deep = Samples(probe), probe.deep
    modes = [mode for mode, _ in probe.crossed(deep=deep, parts=[False], n=() if deep else [1])]
    _common_stops(probe, samples, modes)
    if not deep:
        modes = modes[1:2] or modes  # a matcher has the most to get wrong in a stream
    for kind, mode in _in_both_deliveries(probe, HITS, modes):
        _explore(probe, samples, mode, partial(hitting, kind), (DICTATION, LONG_ANSWER))
    for kind, mode in _in_both_deliveries(probe, [kind for kind in MISSES if kind != _HELD_BACK], modes):
        _explore(probe, samples, mode, partial(missing, kind), (LONG_ANSWER, DICTATION))
    for mode in modes:
        # Held-back text has to be released both at the cap and at a natural end.
        for prompt in (LONG_ANSWER, DICTATION):
            _explore(probe, samples, mode, partial(missing, _HELD_BACK), (prompt,))
    _stops_in_the_prompt(probe, samples)
    _overlap_in_both_modes(probe, samples, (DICTATION, LONG_ANSWER) if deep else (LONG_ANSWER,))
    _a_list_of_prompts(probe)
    _choices_that_end_apart(probe)
    if not probe.capabilities.repeatable:
        try_common_pieces(probe)


def _in_both_deliveries(probe: Probe, kinds: Iterable[str], modes: list[Mode]) -> list[tuple[str, Mode]]:
    """Each kind streamed and not; the kinds of stream take turns, or all modes meet when thorough."""
    if probe.thorough:
        return [(kind, mode) for kind in kinds for mode in modes]
    single = [mode for mode in modes if mode.n == 1]
    groups = [[mode for mode in single if (mode.delivery == "whole") is whole] for whole in (True, False)]
    turns = [islice(cycle(group), probe.rng.randrange(len(group)), None) for group in groups if group]
    return [(kind, next(turn)) for kind in kinds if probe.deep or kind in TELLING for turn in turns]


def _explore(
    probe: Probe, samples: Samples, mode: Mode, stops_for: Callable[[Route, str], Stops | None], prompts: Iterable[str]
) -> None:
    for prompt in prompts:
        sample = samples.get(prompt, mode)
        if len(sample.text) >= 8 and (stops := stops_for(probe.route, sample.text)) is not None:
            # A single stop is sent as a bare string half of the time.
            spelt = st.builds(lambda drawn, bare: drawn[0] if bare and len(drawn) == 1 else drawn, stops, st.booleans())
            probe.explore(spelt, partial(_try, probe, sample.plain))
            return


def _try(probe: Probe, plain: Exchange, stop: str | list[str]) -> None:
    stopped = probe.send(with_stop(plain.request, stop))
    for rule in (matching.cut_at_match, matching.near_miss, finish.finish_on_match):
        probe.judge(rule, plain, stopped)


def _common_stops(probe: Probe, samples: Samples, modes: list[Mode]) -> None:
    """Needs no repeatable model: whatever it writes, these must end it. The ways to write them take turns."""
    common = common_stops(probe.route)
    spellings: list[str | list[str]] = [common, [*DECOYS[:3], common[0]], common[0]]
    for mode, stop in zip(modes, cycle(spellings)):
        plain = samples.get(LONG_ANSWER, mode).plain
        stopped = probe.send(with_stop(plain.request, stop))
        stops, texts = stopped.request.stops, [choice.text for choice in stopped.reply.choices]
        if stopped.answered and legal_cuts(plain.reply.text, stops) and not legal_cuts("|".join(texts), stops):
            probe.held(matching.excluded, stopped)
        probe.judge(finish.finish_on_match, plain, stopped)


def _stops_in_the_prompt(probe: Probe, samples: Samples) -> None:
    sample = samples.get(LONG_ANSWER, WHOLE)
    straddling = LONG_ANSWER[-4:] + sample.text[:2]
    stops = [stop for stop in (LONG_ANSWER[:12], LONG_ANSWER[-9:], straddling) if stop not in sample.text]
    if stops and len(sample.text) >= 8:
        _try(probe, sample.plain, stops)


def _overlap_in_both_modes(probe: Probe, samples: Samples, prompts: Iterable[str]) -> None:
    if not probe.capabilities.streams:
        probe.unsupported("The endpoint does not stream.", matching.modes_agree)
        return

    def attempt(plain: Exchange, stops: list[str]) -> None:
        whole = plain.request.changed(stops=stops)
        probe.judge(matching.modes_agree, plain, probe.send(whole), probe.send(whole.changed(stream=True)))

    for prompt in prompts:
        sample = samples.get(prompt, WHOLE)
        if (stops := hitting("overlapping", probe.route, sample.text)) is not None:
            probe.explore(stops, partial(attempt, sample.plain))


def _a_list_of_prompts(probe: Probe) -> None:
    """Two different texts in one reply: a stop in one of them must leave the other alone."""
    if probe.route is not COMPLETIONS or not probe.capabilities.repeatable:
        return
    request = probe.build(LONG_ANSWER, cap=20).with_fields(prompt=[DICTATION, LONG_ANSWER])
    plain = probe.send(request)
    if plain.answered and len(plain.reply.choices) == 2:
        first, second = (choice.text for choice in plain.reply.choices)
        if len(first) >= 8 and first[2:8] not in second:
            _try(probe, plain, first[2:8])
            if probe.capabilities.streams:  # one choice ends long before the other
                probe.send(request.with_fields(stop=first[2:8], stream=True))


def _choices_that_end_apart(probe: Probe) -> None:
    """Sampled choices meet a common letter at different times. The rules on streams judge how each one ends."""
    if 2 in probe.capabilities.choice_counts and probe.capabilities.streams:
        mode = replace(probe.fullest_mode, n=4)
        probe.ask(LONG_ANSWER, mode, cap=probe.room_for(8), greedy=False, stops=["s"])


@check([matching.outside_reasoning], each_route=True)
def stops_in_reasoning(probe: Probe) -> None:
    """A stop taken from the model's reasoning, where it shows any."""
    plain = probe.ask(LONG_ANSWER, cap=probe.room_for(8))
    thought = plain.reply.choices[0].reasoning if plain.answered else ""
    if not thought:
        raise Unsupported("The model shows no reasoning.")
    probe.shared(_accepted_stop)
    for stop in (thought[2:10], thought[:4]):
        if is_legal(stop, probe.route) and ABSENT not in stop and stop not in plain.reply.text:
            probe.judge(matching.outside_reasoning, plain, probe.send(plain.request.changed(stops=[stop])))
