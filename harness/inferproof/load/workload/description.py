"""A plan in words: the load, and what it will spend."""

from typing import TYPE_CHECKING

from inferproof.load.cost import token_cost
from inferproof.load.workload.plan import Plan
from inferproof.results.load import Work
from inferproof.target import Target

if TYPE_CHECKING:  # Locust's process does without the report's models
    from inferproof.job import Job


def describe(plan: Plan, done: Work | None = None) -> str:
    """With the lengths that were sent and received, once there are any."""
    scenario, (inputs, outputs) = plan.scenario, (done.input_tokens, done.output_tokens) if done else plan.call_tokens
    if search := scenario.capacity:
        over = "users" if search.of == "users" else "requests per second"
        shape = f"A sweep over {', '.join(f'{step:g}' for step in search.sweep)} {over}" if search.sweep else ""
        shape = f"{shape or f'A capacity search over {over}'}, in steps of {search.step_s:.3g} s"
    elif plan.file and plan.replays_trace:
        more = "" if plan.file.checked_whole else "more than "
        shape = f"A trace of {more}{plan.file.calls:,} calls over {more}{plan.file.span_s:,.1f} s"
    elif scenario.rate:
        shape = f"{scenario.rate:g} {'Poisson ' if scenario.arrivals == 'poisson' else ''}requests per second"
        shape += f" with a spike to {scenario.rate * scenario.spike.times:g}" if scenario.spike else ""
        if scenario.ramp_from is not None:
            shape = f"A rise from {scenario.rate * scenario.ramp_from:g} to {shape}"
    else:
        counts = [f"{users:,}" for users in (*plan.earlier_users, scenario.users)]
        shape = f"{', then '.join(counts)} {'user' if counts == ['1'] else 'users'}"
        shape += f", joining over {plan.stagger_s:g} s," if scenario.ramp_s else ""
    ends = [f"{scenario.duration_s:g} s"] if scenario.duration_s and not scenario.capacity else []
    ends += [f"{scenario.requests:,} calls"] if scenario.requests else []
    length = f" for {' or '.join(ends)}" if ends else ""
    length += f", with {scenario.think_s:g} s of think time" if scenario.think_s and not scenario.rate else ""
    return f"{shape}{length}; about {inputs:,.0f} tokens in and {outputs:,.0f} out a call."


def announce(plan: Plan, job: "Job") -> None:
    job.progress.note(f"Load: {describe(plan)}")
    if not job.budget.free:
        job.progress.note(expected_spend(plan, job.target))


def expected_spend(plan: Plan, target: Target) -> str:
    """At the target's pace when idle. Users send fewer calls as it slows down."""
    scenario, (inputs, outputs) = plan.scenario, plan.call_tokens
    rate = plan.asked_rate or (scenario.users or 0) / (plan.call_s + scenario.think_s)
    wanted = rate * (scenario.duration_s or 0) or None
    if (file := plan.file) and plan.replays_trace and (file.checked_whole or scenario.duration_s):
        wanted = file.calls * (scenario.duration_s or 0) / file.span_s if file.span_s else 0
        wanted = min(wanted or file.calls, file.calls) if file.checked_whole else wanted
    if (search := scenario.capacity) and search.sweep:
        wanted = sum(search.sweep) * search.step_s / (plan.call_s + scenario.think_s if search.of == "users" else 1)
    allowed = [plan.max_requests, plan.max_tokens and plan.max_tokens / (inputs + outputs)]
    asked = min(filter(None, [wanted, scenario.requests]), default=float("inf"))
    calls = min([asked, *(limit for limit in allowed if limit is not None)])
    if calls == float("inf"):
        return "The spend depends on how much the target takes, and no budget limits it: --budget-tokens sets one."
    text = f"Expected spend: about {calls:,.0f} calls and {calls * (inputs + outputs):,.0f} tokens"
    prices = target.profile.prices
    if prices and (cost := token_cost(prices, calls * inputs, 0, calls * outputs)) is not None:
        text += f", {cost:,.4f} {prices.currency}"
    limits = {"calls": plan.max_requests, "tokens": plan.max_tokens}
    if not (ends := [f"{most:,} {unit}" for unit, most in limits.items() if most is not None]):
        return f"{text}. No budget limits it: --budget-tokens sets one."
    text += f". The budget ends the load at {' or '.join(ends)}"
    return text + (", which will come first: raise --budget-tokens or --budget-requests." if calls < asked else ".")
