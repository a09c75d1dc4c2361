"""The ways in which a load, as a whole, was not the one that was asked for."""

import itertools
from collections.abc import Iterator

from inferproof.load.stats.totals import Totals
from inferproof.load.workload.plan import Plan
from inferproof.results.gaps import Gap
from inferproof.results.load import LoadResult

_NEARLY_ALL = 0.9
_LEAST_CALLS = 20
_MOST_EMPTY_SHARE = 0.05
_OVERDUE_TIMES, _OVERDUE_LEAST_S = 5, 3.0  # a median call
_FROZEN_SHARE = 0.25  # of the run
_TRICKLE_SHARE = 0.2  # of the tokens a second in the rest of the run
_RAISE_BUDGET = "Raise --budget-tokens and --budget-requests, or ask for a smaller load."


def shortfalls(plan: Plan, totals: Totals, load: LoadResult, sending_s: float, users: int) -> Iterator[Gap]:
    """`sending_s` is how long new calls were begun, and `users` how many Locust started."""
    counts = totals.counts
    if load.ended_by == "budget" and (missing := _cut_by_the_budget(plan, counts["sent"], sending_s)):
        cause = f"The budget ended the load after {counts['sent']:,} calls in {sending_s:,.1f} s, {missing}."
        yield Gap(cause=cause, cure=_RAISE_BUDGET)
    if load.ended_by in ("duration", "stop") and users < _NEARLY_ALL * (load.users or 0):
        yield Gap(cause=f"Only {users:,} of {load.users:,} users had started.", cure="Ramp up faster, or run longer.")
    if load.generator.limiting and not plan.scenario.capacity:
        cause = "The load generator, not the target, was the limit."
        if unsent := load.generator.unsent:
            cause = f"The load generator could send only {counts['sent']:,} of {counts['sent'] + unsent:,} calls."
        yield Gap(cause=cause, cure=load.generator.advice or "")
    if counts["empty"] > max(_MOST_EMPTY_SHARE, plan.scenario.objectives.error_rate) * counts["succeeded"]:
        yield Gap(
            cause=f"{counts['empty']:,} of {counts['succeeded']:,} replies held no text, and stated no reasoning.",
            cure="If the model thinks unseen, raise --max-tokens; else the server is dropping its output.",
        )
    if totals.only_warm_up:
        yield Gap(cause="No call that began after the warm-up succeeded.", cure="Run for longer, or lower --warmup.")
    if not plan.scenario.capacity:  # a search overloads the target on purpose
        yield from _unanswered(totals, load, sending_s)


def _cut_by_the_budget(plan: Plan, sent: int, sending_s: float) -> str | None:
    scenario = plan.scenario
    if scenario.capacity:
        return "before the search was over"
    if not plan.length_asked:
        return "too few to measure it" if sent < max(_LEAST_CALLS, 2 * (scenario.users or 0)) else None
    calls = scenario.requests or (plan.file and plan.replays_trace and plan.file.checked_whole and plan.file.calls)
    shares = {f"{calls:,} calls": sent / calls} if calls else {}
    shares |= {f"{scenario.duration_s:g} s": sending_s / scenario.duration_s} if scenario.duration_s else {}
    if not shares:
        return "before the trace was over"
    return None if max(shares.values()) >= _NEARLY_ALL else f"of the {' or '.join(shares)} asked for"


def _unanswered(totals: Totals, load: LoadResult, sending_s: float) -> Iterator[Gap]:
    """Percentiles cover the calls that succeeded, so a frozen server barely shows in them."""
    overdue_s = max(_OVERDUE_LEAST_S, _OVERDUE_TIMES * load.e2e_ms.p50 / 1000 if load.e2e_ms else 0)
    cure = "The figures leave that wait out: look in the server's log for why it stopped, and run the load again."
    start_s, end_s = _longest_silence(load, sending_s)
    if end_s - start_s > max(overdue_s, _FROZEN_SHARE * sending_s) and load.e2e_ms:
        left = f", and {load.unfinished:,} never finished" if load.unfinished else ""
        cause = f"The target completed no call for {end_s - start_s:,.0f} s of {sending_s:,.0f}, from {start_s:,.0f} s"
        yield Gap(cause=f"{cause} on{left}.", cure=cure)
    elif (waits := totals.unfinished_ms.percentiles()) and waits.max / 1000 > overdue_s:
        cause = f"{load.unfinished:,} calls never finished, after waiting up to {waits.max / 1000:,.0f} s."
        yield Gap(cause=cause, cure=cure)


def _longest_silence(load: LoadResult, sending_s: float) -> tuple[float, float]:
    """The longest stretch in which calls were waiting, none succeeded, and tokens hardly came."""
    moments = [moment for moment in load.timeline if moment.at_s <= sending_s + load.timeline[0].at_s / 2]
    paces = [moment.output_tokens_per_s for moment in moments if moment.requests_per_s]
    trickle = _TRICKLE_SHARE * sum(paces) / max(len(paces), 1)
    longest, start_s = (0.0, 0.0), 0.0
    for silent, stretch in itertools.groupby(
        moments, lambda one: one.in_flight > 0 and not one.requests_per_s and one.output_tokens_per_s <= trickle
    ):
        end_s = list(stretch)[-1].at_s
        if silent and end_s - start_s > longest[1] - longest[0]:
            longest = start_s, end_s
        start_s = end_s
    return longest
