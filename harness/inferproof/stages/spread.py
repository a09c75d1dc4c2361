"""How like calls differ: the tail, and several modes."""

import statistics
from itertools import pairwise

import numpy as np

from inferproof.report.wording import ms
from inferproof.results.growth import grown_stage
from inferproof.results.stages import Mode, Modes, Tail
from inferproof.stages.inference import Inference
from inferproof.stages.observations import Observations
from inferproof.stages.part import Part
from inferproof.wire.timing import UNREPORTED, joined, stages_in

_P99_SAMPLES = 100
_LEAST_IN_A_MODE, _LEAST_SHARE = 4, 0.15
_APART_IN_WIDTHS, _APART_MS = 2.0, 5.0
_LEAST_SWITCHES = 3
_LEAST_EXPECTED = 2  # slow samples that a rung should have had, for it to matter that it had none
_BEFORE = "before the first token"


def find_tail(seen: Observations, inferred: Inference, parts: list[Part]) -> Tail:
    totals = inferred.generation.totals_ms
    p50, p99 = (float(value) for value in np.percentile(totals, [50, 99]))
    calls = list(zip(totals, _divisions(seen, inferred, parts), strict=True))
    slow = [times for total, times in calls if total > (p50 + p99) / 2]
    growth = grown_stage((times for total, times in calls if total <= (p50 + p99) / 2), slow)
    tail = Tail(samples=len(totals), p50_ms=round(p50, 3), p99_ms=round(p99, 3), summary="")
    tail.summary = f"p50 is {ms(p50)} and p99 {ms(p99)}"
    if growth is None:
        tail.summary += ": there is no tail to speak of."
    else:
        tail.stage, tail.share = growth.stage, growth.share
        if growth.stage == _BEFORE:
            tail.stage = _locate(inferred, growth.after_ms - growth.before_ms, len(slow) / len(totals))
        tail.summary += f"; {tail.stage} accounts for {growth.share:.0%} of the gap."
    if len(totals) < _P99_SAMPLES:
        tail.summary += f" From only {len(totals)} calls, so that p99 is close to the slowest one."
    return tail


def _divisions(seen: Observations, inferred: Inference, parts: list[Part]) -> list[dict[str, float]]:
    """Each usual call's time: by the server's word where that was accepted for every stage."""
    generation = inferred.generation
    names = {part.name for part in parts if part.stages}
    by_server = all(part.basis == "reported" for part in parts if part.stages)
    if by_server and all(set(call.said.ms) == names for call in seen.usual):
        return [call.said.ms | {UNREPORTED: call.end_ms - sum(call.said.ms.values())} for call in seen.usual]
    afters = generation.after_ms or [0.0] * len(seen.usual)
    return [
        {_BEFORE: before, "decode": total - before - after, "postprocess+billing": after}
        for total, before, after in zip(generation.totals_ms, generation.before_ms, afters, strict=True)
    ]


def _locate(inferred: Inference, excess_ms: float, share: float) -> str:
    """Where a delay arises that hits this share of calls: at the shallowest probe that it hits as well."""
    unseen: set[str] = set()
    for mark, holder in zip(inferred.marks, inferred.holders, strict=True):
        unseen |= stages_in(holder)
        expected, floor_ms = share * len(mark.times_ms), np.percentile(mark.times_ms, 50 * (1 - share))
        hit = sum(time_ms > floor_ms + excess_ms / 2 for time_ms in mark.times_ms)
        if mark.rung is None or hit >= max(1, expected / 3):
            break
        if expected >= _LEAST_EXPECTED:
            unseen.clear()
    return joined(unseen)


def find_modes(inferred: Inference) -> Modes:
    times = inferred.generation.before_ms
    groups = _split(sorted(times))
    modes = [Mode(ms=round(statistics.median(group), 3), share=round(len(group) / len(times), 3)) for group in groups]
    if len(times) < 2 * _LEAST_IN_A_MODE:
        return Modes(groups=modes, summary=f"{len(times)} calls are too few to show whether they fall into groups.")
    if len(groups) == 1:
        return Modes(groups=modes, summary="Like calls form one group: nothing points to several clusters.")
    listed = ", ".join(f"{mode.share:.0%} at {ms(mode.ms)}" for mode in modes)
    switches = sum((one <= groups[0][-1]) != (other <= groups[0][-1]) for one, other in pairwise(times))
    if switches < _LEAST_SWITCHES:
        reading = "They follow each other in time, which suggests a change of load rather than several clusters."
    else:
        where = _locate(inferred, modes[1].ms - modes[0].ms, 1 - modes[0].share)
        reading = f"That suggests several clusters or replicas; they differ in {where}."
    return Modes(groups=modes, summary=f"First-token times fall into {len(modes)} groups ({listed}). {reading}")


def _split(times: list[float]) -> list[list[float]]:
    """Cut sorted times at each valley: a step far wider than the run of times on either side of it."""
    least = max(_LEAST_IN_A_MODE, round(_LEAST_SHARE * len(times)))
    strays = len(times) // 25  # a few calls may lie in the valley
    groups, start = [], 0
    for cut in range(least, len(times) - least - strays + 1):
        below, above = times[cut - least : cut], times[cut + strays : cut + strays + least]
        width = max(below[-1] - below[0], above[-1] - above[0])
        if cut - start >= least and above[0] - below[-1] > max(_APART_IN_WIDTHS * width, _APART_MS, 0.1 * below[-1]):
            end = max(range(cut, cut + strays + 1), key=lambda index: times[index] - times[index - 1])
            groups.append(times[start:end])
            start = end
    return [*groups, times[start:]]
