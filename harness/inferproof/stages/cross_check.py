"""Holds what the server reports against the client's clock, and puts what survives into the waterfall."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from inferproof.report.wording import ms
from inferproof.results.stages import CrossCheck, ReportedTime
from inferproof.stages.estimate import ZERO, Estimate, median, slope
from inferproof.stages.inference import Inference
from inferproof.stages.observations import Observations
from inferproof.stages.part import ENGINE_STAGES, Part
from inferproof.stages.sample import Sample
from inferproof.wire.timing import SERVER_TIMING, STAGES, joined, stages_in

_SLACK_MS, _SLACK_SHARE = 3.0, 0.1
_MOST_CALLS = 0.8
_LEAST_OF_SLOPE = 0.33  # prefill grows faster than the prompt, so a slope overstates a short one
_MIDDLE = {"balancer", "tokenizer", "router", "prefill"}


@dataclass(frozen=True)
class Checked:
    parts: list[Part]
    section: CrossCheck | None


def cross_check(seen: Observations, inferred: Inference) -> Checked:
    said, sources = _reported_parts(seen, inferred)
    totals = [call.said for call in seen.usual + seen.whole if call.said.total_ms is not None]
    if not said and not totals:
        return Checked(inferred.parts, None)
    client = median(inferred.generation.totals_ms) - inferred.round_trip
    rows = [ReportedTime(name=part.name, source=sources[part.name], time=part.time.figure()) for part in said]
    explained = _sum(said)
    if totals:
        total = median([one.total_ms or 0 for one in totals])
        rows.append(ReportedTime(name="total", source=totals[0].sources["total"], time=total.figure()))
        explained = explained.at_least(total)

    if _exceeds(explained, client):
        parts = inferred.parts
        disagreements = [f"It reports {ms(explained.value)} in all, but the call takes {ms(client.value)}."]
    else:
        # An engine's queue or a proxy's overhead is only a piece of its stage.
        usable = [part for part in said if sources[part.name] == SERVER_TIMING or part.stages <= ENGINE_STAGES]
        parts, disagreements = _reconcile(usable, inferred, adds_up=not _exceeds(client, _sum(said)))
    section = CrossCheck(
        reported=rows,
        client_ms=round(client.value, 3),
        unexplained_ms=round(client.value - explained.value, 3),
        disagreements=disagreements,
    )
    return Checked(parts, section)


def _reported_parts(seen: Observations, inferred: Inference) -> tuple[list[Part], dict[str, str]]:
    """From the streams; a stage that only unstreamed replies report is taken from those."""
    parts: list[Part] = []
    sources = {}
    for calls in (seen.usual, seen.whole):
        for name, source in {name: call.said.sources[name] for call in calls for name in call.said.ms}.items():
            telling = [call for call in calls if name in call.said.ms]
            if len(telling) >= _MOST_CALLS * len(calls) and not stages_in(name) & _held(parts):
                parts.append(_reported_part(name, source, telling, seen, inferred))
                sources[name] = source
    return sorted(parts, key=_place), sources


def _reported_part(name: str, source: str, calls: list[Sample], seen: Observations, inferred: Inference) -> Part:
    part = Part(name, median([call.said.ms[name] for call in calls]), "reported", f"The server's {source}.")
    paces = [call.said.ms[name] / (call.output_tokens - 1) for call in calls if call.output_tokens > 1]
    if name == "decode" and paces:
        return replace(part, time=median(paces) * (inferred.generation.output_tokens - 1), per_token=median(paces))
    if "prefill" in part.stages:
        short, long = (
            [(call.prompt_tokens, call.said.ms[name]) for call in group if name in call.said.ms]
            for group in (seen.one_token, seen.long)
        )
        rate = slope(short, long) or inferred.prefill_slope
        return replace(part, per_token=rate and rate.at_least(0))
    return part


def _reconcile(said: list[Part], inferred: Inference, *, adds_up: bool) -> tuple[list[Part], list[str]]:
    """Figures that add up to the call may differ from the probes: post-processing can also look at the prompt."""
    objections = list(_impossible(said, inferred))
    doubted = {stage for stages, _ in objections for stage in stages}
    disagreements = [text for _, text in objections]
    parts: list[Part] = []
    for group in _groups(inferred.parts):
        inside = [] if doubted & _held(group) else [part for part in said if part.stages <= _held(group)]
        if (doubted or not adds_up) and _held(inside) == _held(group) and _exceeds(_sum(group), _sum(inside)):
            disagreements.append(f"{_statement(inside)}, but probes show {ms(_sum(group).value)}.")
            inside = []
        parts += _merged(group, inside)
    return [part for part in inferred.parts if not part.stages] + sorted(parts, key=_place), disagreements


def _impossible(said: list[Part], inferred: Inference) -> Iterator[tuple[frozenset[str], str]]:
    generation = inferred.generation
    after = median(generation.after_ms) if generation.after_ms else None
    limits = [
        (STAGES[:5], sum(inferred.spans, ZERO), "the first token is made after"),
        (["decode"], after and generation.decode + after, "all that follows the first token takes"),
        (["billing"], after, "all that follows the last token takes"),
    ]
    for stages, limit, moment in limits:
        inside = [part for part in said if part.stages.issubset(stages)]
        if limit and _exceeds(_sum(inside), limit):
            yield _held(inside), f"{_statement(inside)}, but {moment} {ms(limit.value)}."
    reading = [part for part in said if part.stages & {"tokenizer", "prefill"}]
    if "prefill" in _held(reading) and inferred.prefill_slope:
        by_prompt = inferred.prefill_slope * inferred.prompt_tokens
        if _exceeds(by_prompt * _LEAST_OF_SLOPE, _sum(reading)):
            yield _held(reading), f"{_statement(reading)}, but the prompt's length costs {ms(by_prompt.value)}."


def _statement(said: list[Part]) -> str:
    return f"It reports {ms(_sum(said).value)} for {joined(_held(said))}"


def _groups(parts: list[Part]) -> list[list[Part]]:
    """The inferred parts, with those between the gateway and the first token as one: their names are less sure."""
    middle = [part for part in parts if part.stages & _MIDDLE]
    others = [[part] for part in parts if part.stages - _MIDDLE and part not in middle]
    return sorted([middle, *others], key=lambda group: _place(group[0]))


def _merged(group: list[Part], said: list[Part]) -> list[Part]:
    if not said:
        return group
    untouched = [part for part in group if not part.stages & _held(said)]
    rest = _held(group) - _held(said) - _held(untouched)
    if not rest:
        return sorted(said + untouched, key=_place)
    time = (_sum(group) - _sum(said) - _sum(untouched)).at_least(0)
    how = f"What probes show for {joined(_held(group) - _held(untouched))}, less what the server reports."
    per_token = group[-1].per_token if "prefill" in rest else None
    return sorted([*said, *untouched, Part(joined(rest), time, "inferred", how, per_token)], key=_place)


def _exceeds(larger: Estimate, smaller: Estimate) -> bool:
    return (larger - smaller).low > _SLACK_MS + _SLACK_SHARE * smaller.value


def _sum(parts: Iterable[Part]) -> Estimate:
    return sum((part.time for part in parts), ZERO)


def _held(parts: Iterable[Part]) -> frozenset[str]:
    return frozenset().union(*(part.stages for part in parts))


def _place(part: Part) -> int:
    return STAGES.index("prefill") if "prefill" in part.stages else max(map(STAGES.index, part.stages))
