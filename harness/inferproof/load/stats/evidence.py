"""Whether a load's figures can be trusted: which were measured, and for the work that was asked."""

from inferproof.load.stats.totals import Totals
from inferproof.load.workload.plan import Plan
from inferproof.load.workload.scenario import EMBEDDINGS
from inferproof.results.gaps import Gap
from inferproof.results.load import Generator, Objective, Work

_LEAST_OUTPUT_SHARE = 0.25  # of the cap: a model may end early, but not by this much
_LEAST_FITTED_SHARE = 0.5  # of a call that was scaled down to the window
_PACE = ("itl_ms", "steady_itl_ms", "stall_ms")
_RATES = ("requests_per_s", "output_tokens_per_s")


def work_done(plan: Plan, totals: Totals) -> Work | None:
    counts = totals.counts
    if not counts["succeeded"]:
        return None
    replies = counts["capped"] or counts["succeeded"]
    return Work(
        input_tokens=round(counts["done_input_tokens"] / counts["succeeded"], 1),
        output_tokens=round(counts["done_output_tokens"] / replies, 1),
        input_lengths=totals.input_lengths.percentiles(),
        output_lengths=totals.output_lengths.percentiles(),
        scaled=counts["scaled"],
        asked_input_tokens=round(plan.call_tokens[0], 1),
        asked_output_tokens=round(counts["caps"] / replies, 1) if plan.replies_asked else None,
    )


def lighter_work(plan: Plan, totals: Totals) -> dict[str, Gap]:
    """The figures that were measured on much less work than was asked, which flatters every latency."""
    work = work_done(plan, totals)
    found: dict[str, Gap] = {}
    window = plan.smallest_window
    if work and window and plan.replies_asked and window < _LEAST_FITTED_SHARE * sum(plan.call_tokens):
        gap = Gap(
            cause=f"calls of {sum(plan.call_tokens):,.0f} tokens were scaled down to the window of {window:,}",
            cure="Lower --prompt-tokens or --max-tokens, or serve a larger window.",
        )
        found |= dict.fromkeys(("ttft_ms", "e2e_ms", *_PACE, *_RATES), gap)
    if work and work.output_tokens < _LEAST_OUTPUT_SHARE * (work.asked_output_tokens or 0):
        gap = Gap(
            cause=f"replies had {work.output_tokens:,.4g} of the {work.asked_output_tokens:,.0f} tokens asked for",
            cure="Use a server that honours ignore_eos, a lower --max-tokens, or your own --prompts.",
        )
        found |= dict.fromkeys(("e2e_ms", *_PACE, *_RATES), gap)
    return found


def absent_figures(plan: Plan, totals: Totals) -> dict[str, Gap]:
    """The figures that no call gave, or too few to speak for the rest."""
    counts, latencies = totals.counts, totals.latencies
    if not counts["succeeded"]:
        gap = Gap(cause="no call succeeded", cure="See the failed and unfinished calls.")
        return dict.fromkeys(("ttft_ms", "e2e_ms", *_PACE), gap)
    if not any(calls.stream and calls.route != EMBEDDINGS for calls in plan.scenario.calls):
        gap = Gap(cause="the calls are not streamed", cure="Set an objective on e2e_ms instead.")
        return dict.fromkeys(("ttft_ms", *_PACE), gap)
    if "ttft_ms" not in latencies:
        cure = "Raise --max-tokens if the model thinks first, or set an objective on e2e_ms instead."
        return dict.fromkeys(("ttft_ms", *_PACE), Gap(cause="no reply streamed any text", cure=cure))
    if counts["buffered"] > counts["paced"]:
        gap = Gap(
            cause=f"{counts['buffered']:,} of {counts['succeeded']:,} streams arrived all at once",
            cure="Turn off response buffering in the server or its proxy, or set an objective on e2e_ms instead.",
        )
        return dict.fromkeys(_PACE, gap)
    if "itl_ms" not in latencies:
        return dict.fromkeys(_PACE, Gap(cause="no reply streamed a second token", cure="Ask for longer replies."))
    return {}


def judged_objectives(
    plan: Plan, totals: Totals, window_s: float, generator: Generator
) -> tuple[list[Objective], list[Gap]]:
    """An objective keeps its verdict only where better evidence could not turn it."""
    absent, lighter, gaps = absent_figures(plan, totals), lighter_work(plan, totals), []
    objectives = totals.objectives(window_s)
    for objective in objectives:
        name, doubt = objective.name, None
        # Less work lowers a latency, and also the tokens a second.
        if name in lighter and (objective.measured is None or objective.met == (objective.bound == "at most")):
            doubt = lighter[name]
        elif objective.measured is None or (name in absent and objective.met):
            doubt = absent.get(name, Gap(cause="no call ended", cure="Let the load run for longer."))
        elif not objective.met and _may_be_our_delay(objective, generator):
            doubt = Gap(cause="the load generator's own delay could explain the miss", cure=generator.advice or "")
        if doubt:
            objective.met, objective.unjudged = False, doubt.cause
            gaps.append(Gap(cause=f"The objective on {name} could not be judged: {doubt.cause}.", cure=doubt.cure))
    return objectives, gaps


def _may_be_our_delay(objective: Objective, generator: Generator) -> bool:
    if not generator.saturated or objective.name == "error_rate":
        return False
    if objective.bound == "at least":
        return generator.limiting
    # A late read joins tokens together, which moves the pace of a call by far less than its ends.
    delay_ms = generator.lag_ms.max if generator.lag_ms and objective.name != "itl_ms" else 0.0
    return (objective.measured or 0) - delay_ms <= objective.limit
