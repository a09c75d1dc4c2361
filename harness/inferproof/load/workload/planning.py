"""Making the plan: the scenario's defaults, the target's calibration and the budget."""

import itertools
import os
import random
import time
from pathlib import Path

from inferproof.api.exchange import Ending, Exchange
from inferproof.job import Job
from inferproof.load.outcome import Outcome, outcome_of
from inferproof.load.workload.composing import Composer
from inferproof.load.workload.plan import Calibration, Plan
from inferproof.load.workload.probing import probe
from inferproof.load.workload.prompt_file import PromptFile, check_file
from inferproof.load.workload.scenario import EMBEDDINGS, Calls, Scenario
from inferproof.wire.budget import BudgetSpent
from inferproof_base.errors import ConfigError

DEFAULT_USERS = 8
DEFAULT_DURATION_S = 30.0
_STEPS_IN_A_DURATION = 10
_ROWS_BUILT_AHEAD = 200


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
    file = None
    if scenario.prompts:
        job.progress.status(f"Reading {scenario.prompts}")
        file = check_file(Path(os.path.expanduser(scenario.prompts)), scenario.prompts_format, scenario.block_tokens)
    made_up = file is None or file.made_up
    setup: list[Exchange] = []
    job.client.listeners.append(setup.append)
    try:
        mix, added = _kinds(scenario.calls, job.capabilities().route.name, file)
        scenario = scenario.model_copy(update={"calls": mix + added})
        calibrations = [probe(job, calls, file) for calls in scenario.calls]
    finally:
        job.client.listeners.pop()
    budget = job.budget
    plan = Plan(
        scenario=_with_defaults(scenario, file, endless, users),
        calibrations=calibrations,
        file=file,
        added_kinds=len(added),
        base_url=job.target.base_url,
        seed=job.seed,
        timeout_s=job.target.profile.timeout_s,
        setup=[_setup_outcome(job, exchange) for exchange in setup if _was_a_call(exchange)],
        # A server that ignored a cap may well write more the next time.
        excess=budget.excess._replace(uncapped_reply=2 * budget.excess.uncapped_reply),
        replies_asked=(made_up and any(calls.exact_length for calls in scenario.calls))
        or all(calibration.ignore_eos for calibration in calibrations),
    )
    plan.length_asked = bool(scenario.duration_s or scenario.requests or plan.replays_trace)
    # Loopback may be a gateway to a paid service, so only an end that the user chose lifts the default budget.
    lifted = budget.free or (job.target.is_loopback and (end_stated or plan.replays_trace))
    plan.max_requests = None if lifted and not budget.requests_stated else int(budget.requests_left * share)
    plan.max_tokens = None if lifted and not budget.tokens_stated else int(budget.tokens_left * share)
    if plan.max_requests == 0:
        raise BudgetSpent("The budget leaves no call for the load; raise --budget-requests.")
    for calls, calibration in zip(scenario.calls, calibrations, strict=True) if made_up else ():
        plan.notes += [note for note in _length_notes(calls, calibration) if note not in plan.notes]
    if file:
        plan.notes += file.notes(
            {calibration.model for calibration in calibrations}, scenario.calls[0].output_tokens.typical
        )
        _build_first_rows(plan, file)
    return plan


def _kinds(mix: list[Calls], default_route: str, file: PromptFile | None) -> tuple[list[Calls], list[Calls]]:
    """The scenario's kinds of call, each with its route, and one more for each other route that the file names."""
    mix = [calls.model_copy(update={"route": calls.route or default_route}) for calls in mix]
    if file is None:
        return mix, []
    if None not in file.routes:
        mix = [calls for calls in mix if calls.route in file.routes] or mix[:1]
    named = [route for route in file.routes if route and route not in (calls.route for calls in mix)]
    added = [
        mix[0].model_copy(update={"route": route, "name": None, "model": None if route == EMBEDDINGS else mix[0].model})
        for route in named
    ]
    return (mix, added) if None in file.routes or mix[0].route in file.routes else (added, [])


def _build_first_rows(plan: Plan, file: PromptFile) -> None:
    """So that a file which the route cannot express is refused before the load begins."""
    composer = Composer(plan, {}, random.Random(0))
    for row in itertools.islice(file.rows(), _ROWS_BUILT_AHEAD):
        for kind in range(plan.drawn_kinds) if row.messages else ():
            composer.compose(kind, row, None)


def _was_a_call(exchange: Exchange) -> bool:
    """One that met a kept-alive connection as it closed was sent again."""
    unread = exchange.ending is Ending.BROKEN and exchange.status is None and exchange.connected_s is None
    return exchange.request.method == "POST" and not unread


def _setup_outcome(job: Job, exchange: Exchange) -> Outcome:
    """Set-up calls count, as they do on the server. One that asked whether a field is taken cannot fail by a no."""
    outcome = outcome_of(exchange, 0, time.monotonic(), states_finish=False)
    if exchange.refused or exchange.status == 501:
        return outcome._replace(cause=None, input_tokens=0, example="")
    return outcome._replace(example=job.target.redactor.text(outcome.example))


def _with_defaults(scenario: Scenario, file: PromptFile | None, endless: bool, users: int) -> Scenario:
    changes: dict[str, object] = {}
    if search := scenario.capacity:
        if scenario.duration_s and "step_s" not in search.model_fields_set:
            steps = len(search.sweep) or _STEPS_IN_A_DURATION
            changes["capacity"] = search.model_copy(update={"step_s": scenario.duration_s / steps})
    elif scenario.users or scenario.rate or file is None or file.first_s is None:
        if not (scenario.users or scenario.rate):
            changes["users"] = users
        shaped = scenario.spike or scenario.ramp_from is not None
        if not scenario.duration_s and (shaped or not (scenario.requests or endless)):
            changes["duration_s"] = DEFAULT_DURATION_S
            if file and file.has_sessions and file.checked_whole and not shaped:
                changes["requests"] = file.calls
    return scenario.model_copy(update=changes)


def _length_notes(calls: Calls, calibration: Calibration) -> list[str]:
    notes, window = [], calibration.context_window
    output = 0 if calls.route == EMBEDDINGS else calls.output_tokens.largest
    if window and (shared := calls.shared_prefix_tokens + calibration.tool_tokens) > 0.75 * window:
        raise ConfigError(
            f"A shared prefix of {shared:,} tokens leaves no room in a window of {window:,}.",
            fix="Lower shared_prefix_tokens or tools in the scenario.",
        )
    if calls.tools and not calibration.takes_tools:
        notes.append(f"The {calibration.route} route takes no tools here, so they and their results were sent as text.")
    if output and calls.output_tokens.typical < calibration.least_cap:
        notes.append(f"max_tokens was raised to {calibration.least_cap}, the least that the target takes.")
    if calls.prompt_tokens.typical < calibration.frame_tokens:
        notes.append(
            f"Prompts had at least {calibration.frame_tokens:.0f} tokens: the template, canary and instruction."
        )
    if output and calls.exact_length and not calibration.ignore_eos:
        how = "fails calls that have" if calibration.fails_on_ignore_eos else "refuses"
        notes.append(f"The target {how} ignore_eos, so it was left out, and replies may be shorter than asked for.")
    return notes
