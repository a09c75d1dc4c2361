"""Making the plan: the scenario's defaults, the target's manner, the budget, and what the load will spend."""

import time
from pathlib import Path

from inferproof.api.exchange import Exchange
from inferproof.job import Job
from inferproof.load.outcome import Outcome, outcome_of
from inferproof.load.stats.cost import token_cost
from inferproof.load.workload.plan import Manner, Plan
from inferproof.load.workload.probing import probe
from inferproof.load.workload.prompt_file import Row, read_rows
from inferproof.load.workload.scenario import Calls, Scenario
from inferproof.target import Target
from inferproof.wire.budget import BudgetSpent
from inferproof_base.errors import ConfigError

DEFAULT_USERS = 8
DEFAULT_DURATION_S = 30.0
_STEPS_IN_A_DURATION = 10


def require_an_end(job: Job, stated: bool) -> None:
    if not (stated or job.target.is_loopback or job.budget.tokens_stated or job.budget.requests_stated):
        raise ConfigError(
            f"Load on {job.target.host} may cost money, so it needs an explicit end.",
            fix="Give a duration, a number of requests, --budget-tokens or --budget-requests.",
        )


def make_plan(
    job: Job,
    scenario: Scenario,
    *,
    end_stated: bool = False,
    share: float = 1.0,
    endless: bool = False,
    users: int = DEFAULT_USERS,
) -> Plan:
    """`share` is the part of the remaining budget that the load may use.

    `end_stated`: the user gave a duration or a count.
    `endless` and `users` apply where the scenario gives no end, and no shape.
    """
    rows = read_rows(Path(scenario.prompts).expanduser()) if scenario.prompts else []
    made_up = not rows or any(row.messages is None for row in rows)
    setup: list[Exchange] = []
    job.client.listeners.append(setup.append)
    try:
        _ = job.preflight
        manners = [probe(job, calls, made_up_prompts=made_up) for calls in scenario.calls]
    finally:
        job.client.listeners.pop()
    budget = job.budget
    plan = Plan(
        scenario=_with_defaults(scenario, rows, endless, users),
        manners=manners,
        rows=rows,
        base_url=job.target.base_url,
        seed=job.seed,
        timeout_s=job.target.profile.timeout_s,
        setup=[_setup_outcome(job, exchange) for exchange in setup if exchange.request.method == "POST"],
        # A server that ignored a cap may well write more the next time.
        excess=budget.excess._replace(uncapped_reply=2 * budget.excess.uncapped_reply),
        replies_asked=made_up or all(manner.ignore_eos for manner in manners),
    )
    plan.length_asked = bool(scenario.duration_s or scenario.requests or plan.replays_trace)
    # Loopback may be a gateway to a paid service, so only an end that the user chose lifts the default budget.
    lifted = budget.free or (job.target.is_loopback and (end_stated or plan.replays_trace))
    plan.max_requests = None if lifted and not budget.requests_stated else int(budget.requests_left * share)
    plan.max_tokens = None if lifted and not budget.tokens_stated else int(budget.tokens_left * share)
    if plan.max_requests == 0:
        raise BudgetSpent("The budget leaves no call for the load; raise --budget-requests.")
    for calls, manner in zip(scenario.calls, manners, strict=True) if made_up else ():
        plan.notes += [note for note in _length_notes(calls, manner) if note not in plan.notes]
    return plan


def _setup_outcome(job: Job, exchange: Exchange) -> Outcome:
    """Set-up calls count, as they do on the server. One that asked whether a field is taken cannot fail by a no."""
    outcome = outcome_of(exchange, 0, time.monotonic(), states_finish=False)
    if exchange.refused or exchange.status == 501:
        return outcome._replace(cause=None, input_tokens=0, example="")
    return outcome._replace(example=job.target.redactor.text(outcome.example))


def _with_defaults(scenario: Scenario, rows: list[Row], endless: bool, users: int) -> Scenario:
    changes: dict[str, object] = {}
    if search := scenario.capacity:
        if scenario.duration_s and "step_s" not in search.model_fields_set:
            steps = len(search.sweep) or _STEPS_IN_A_DURATION
            changes["capacity"] = search.model_copy(update={"step_s": scenario.duration_s / steps})
    elif scenario.users or scenario.rate or not rows or rows[0].at_s is None:
        if not (scenario.users or scenario.rate):
            changes["users"] = users
        shaped = scenario.spike or scenario.ramp_from is not None
        if not scenario.duration_s and (shaped or not (scenario.requests or endless)):
            changes["duration_s"] = DEFAULT_DURATION_S
    return scenario.model_copy(update=changes)


def _length_notes(calls: Calls, manner: Manner) -> list[str]:
    notes, window = [], manner.context_window
    output = 0 if calls.route == "embeddings" else calls.output_tokens.largest
    if window and calls.shared_prefix_tokens > 0.75 * window:
        raise ConfigError(
            f"A shared prefix of {calls.shared_prefix_tokens:,} tokens leaves no room in a window of {window:,}.",
            fix="Lower shared_prefix_tokens in the scenario.",
        )
    if window and calls.shared_prefix_tokens + calls.prompt_tokens.largest + output > window:
        notes.append(f"Calls too long for {manner.model}'s window of {window:,} tokens were scaled down to fit it.")
    if calls.prompt_tokens.typical < manner.frame_tokens:
        notes.append(f"Prompts had at least {manner.frame_tokens:.0f} tokens: the template, canary and instruction.")
    if output and calls.exact_length and not manner.ignore_eos:
        notes.append("The target refuses ignore_eos, so replies may be shorter than asked for.")
    return notes


def describe(plan: Plan) -> str:
    scenario, (inputs, outputs) = plan.scenario, plan.call_tokens
    if search := scenario.capacity:
        over = "users" if search.of == "users" else "arrivals a second"
        shape = f"A sweep over {', '.join(f'{step:g}' for step in search.sweep)} {over}" if search.sweep else ""
        shape = f"{shape or f'A capacity search over {over}'}, in steps of {search.step_s:.3g} s"
    elif plan.replays_trace:
        shape = f"A trace of {len(plan.rows):,} calls over {plan.rows[-1].at_s:,.1f} s"
    elif scenario.rate:
        shape = f"{scenario.rate:g} {'Poisson ' if scenario.arrivals == 'poisson' else ''}arrivals a second"
        shape += f" with a spike to {scenario.rate * scenario.spike.times:g}" if scenario.spike else ""
        shape = (
            shape if scenario.ramp_from is None else f"A rise from {scenario.rate * scenario.ramp_from:g} to {shape}"
        )
    else:
        counts = [f"{users:,}" for users in (*plan.earlier_users, scenario.users)]
        shape = f"{', then '.join(counts)} {'user' if counts == ['1'] else 'users'}"
        shape += f", joining over {plan.stagger_s:g} s," if scenario.ramp_s else ""
    ends = [f"{scenario.duration_s:g} s"] if scenario.duration_s and not scenario.capacity else []
    ends += [f"{scenario.requests:,} calls"] if scenario.requests else []
    length = f" for {' or '.join(ends)}" if ends else ""
    length += f", with {scenario.think_s:g} s of think time" if scenario.think_s and not scenario.rate else ""
    return f"{shape}{length}; about {inputs:,.0f} tokens in and {outputs:,.0f} out a call."


def announce(plan: Plan, job: Job) -> None:
    job.progress.note(f"Load: {describe(plan)}")
    if not job.budget.free:
        job.progress.note(expected_spend(plan, job.target))


def expected_spend(plan: Plan, target: Target) -> str:
    """At the target's pace when idle. Users send fewer calls as it slows down."""
    scenario, (inputs, outputs) = plan.scenario, plan.call_tokens
    rate = plan.asked_rate or (scenario.users or 0) / (plan.call_s + scenario.think_s)
    wanted = len(plan.rows) if plan.replays_trace else rate * (scenario.duration_s or 0) or None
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
