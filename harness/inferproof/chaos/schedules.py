"""Generated schedules of faults, and shrinking one to the shortest that still breaks the same invariant."""

import random
from collections.abc import Callable, Iterator
from typing import Any

from inferproof.chaos.faults import Fault
from inferproof.chaos.moment import Moment
from inferproof.chaos.scenario import Scenario
from inferproof.results.faults import FaultResult, LinkName
from inferproof.vocabulary import Verdict

_LONGEST = 5
_MOST_SHRINKS = 16
_UNDER_WAY = [Moment.AFTER_HEADERS, Moment.MID_STREAM]


def _draw_fault(chance: random.Random, links: list[LinkName], *, last: bool) -> dict[str, Any]:
    link = chance.choice(links)
    moment = Moment.BEFORE_CONNECT if link == "gateway-redis" else chance.choice(list(Moment))
    direction = chance.choice(["reply", "request"])
    slowing: list[dict[str, Any]] = [
        {"kind": "latency", "latency_ms": chance.choice([20, 60, 150]), "direction": direction},
        {"kind": "slice", "bytes": chance.choice([7, 19, 64]), "direction": direction},
        {"kind": "bandwidth", "kilobytes_per_s": chance.choice([16, 64])},
    ]
    if chance.random() < 0.35:
        return {"link": link, **chance.choice(slowing), "keep": not last and chance.random() < 0.7}
    cut_at = chance.randint(1, 8 if link == "gateway-redis" else 400)
    breaking: list[dict[str, Any]] = [
        {"kind": "reset", "when": moment},
        {"kind": "cut", "when": moment, "after_bytes": cut_at},
        {"kind": "down", "when": moment},
    ]
    if link == "gateway-engine":
        once = {"attempts": 1} if chance.random() < 0.5 else {}
        breaking += [
            {"kind": "status", "status": chance.choice([429, 500, 503]), **once},
            {"kind": "hang-up", "when": moment, **once},
            {"kind": chance.choice(["early-end", "error-event"]), "when": chance.choice(_UNDER_WAY), **once},
        ]
    return {"link": link, **chance.choice(breaking)}


def generated_scenarios(count: int, links: list[LinkName], seed: int) -> Iterator[Scenario]:
    for number in range(1, count + 1):
        chance = random.Random(f"{seed}/{number}")
        length = chance.randint(2, _LONGEST)
        faults = [_draw_fault(chance, links, last=position == length - 1) for position in range(length)]
        table = {"name": f"schedule-{number}", "description": f"Generated from seed {seed}.", "fault": faults}
        yield Scenario.model_validate(table)


def _simpler(faults: list[Fault]) -> Iterator[list[Fault]]:
    """One fault alone first, since that is the usual cause; then without one, and without an overlap."""
    if len(faults) > 1:
        yield from ([_lifted(fault)] for fault in faults)
    for position, fault in enumerate(faults):
        if len(faults) > 2:
            *rest, last = faults[:position] + faults[position + 1 :]
            yield [*rest, _lifted(last)]
        if fault.keep:
            yield [*faults[:position], _lifted(fault), *faults[position + 1 :]]


def _lifted(fault: Fault) -> Fault:
    return fault.model_copy(update={"keep": False}) if fault.keep else fault


def shrink(scenario: Scenario, result: FaultResult, run: Callable[[Scenario], FaultResult]) -> FaultResult:
    broken = next(finding.id for finding in result.findings if finding.verdict is Verdict.FAIL)
    tried: set[str] = set()
    candidates = _simpler(scenario.faults)
    while len(tried) < _MOST_SHRINKS and (faults := next(candidates, None)):
        candidate = scenario.model_copy(update={"faults": faults})
        if candidate.as_toml() in tried:
            continue
        tried.add(candidate.as_toml())
        outcome = run(candidate)
        if any(finding.id == broken for finding in outcome.findings):
            scenario, result, candidates = candidate, outcome, _simpler(faults)
    result.scenario_toml = scenario.as_toml()
    return result
