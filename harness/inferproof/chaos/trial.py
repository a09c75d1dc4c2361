"""Running one scenario: steady state, each fault in turn, recovery, and what must have come back by then."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator

from inferproof.chaos.crowd import recount_slots
from inferproof.chaos.faults import Effect, Fault
from inferproof.chaos.faults.upstream import Backlog, Stall
from inferproof.chaos.history import Books, History, Step
from inferproof.chaos.polling import poll, steady_calls
from inferproof.chaos.rig import Rig
from inferproof.chaos.scenario import Scenario
from inferproof.chaos.striking import Striker
from inferproof.chaos.upstream import new_marker
from inferproof.chaos.waiting import wait_for
from inferproof.job import Job
from inferproof.target import Target
from inferproof.wire.exchange import Exchange

_PATIENCE_S = 30.0  # with a gateway that has declared no deadline
_PATIENCE_IN_SILENCE_S = 15.0
_PATIENCE_AFTER_A_HANG_S = 5.0
_OWN_TIMEOUT_S = 1.0  # when the client's own link is silent, only its own timeout can end the call
_SLOTS_WORTH_RECOUNTING = 40  # a larger crowd is sent only where the scenario is about one


def run_trial(rig: Rig, scenario: Scenario, *, official: bool = True) -> History:
    history = History(steady=steady_calls(rig, scenario.traffic.max_tokens))
    if not rig.serving:
        return history
    steady_s = max(call.client.ended_s for call in history.steady)
    with _books_kept(rig, history):
        with _background_load(rig, scenario, history, _timeout_s(rig, scenario, [], steady_s)):
            kept: list[Fault] = []
            for position, stated in enumerate(scenario.faults, 1):
                fault = _completed(stated, rig)
                step = Step(fault, list(kept), _timeout_s(rig, scenario, [*kept, fault], steady_s))
                history.steps.append(step)
                shown = official and position == len(scenario.faults) and scenario.traffic.key == "main"
                Striker(rig, scenario, step, steady_s).run(official=shown)
                kept += [fault] if fault.keep else []
            history.recovery = poll(
                rig,
                since_s=history.steps[-1].lifted_s,
                limit_s=scenario.expect.recover_within_s or rig.promises.recover_within_s,
                in_a_row=2,
                timeout_s=_timeout_s(rig, scenario, [], steady_s),
            )
        rig.serving = history.recovery.served_from_s is not None
        if rig.serving:
            _recount(rig, scenario, history)
    return history


def _completed(fault: Fault, rig: Rig) -> Fault:
    if isinstance(fault, Stall) and fault.stall_s is None:
        return fault.model_copy(update={"stall_s": rig.promises.keep_alive_within_s})
    return fault


def declared_deadline_s(rig: Rig, scenario: Scenario) -> float | None:
    return scenario.expect.deadline_s or rig.promises.deadline_s


def _timeout_s(rig: Rig, scenario: Scenario, faults: list[Fault], steady_s: float) -> float:
    """How long the client waits. Time that the faults themselves take up is not the gateway's."""
    imposed_s = sum(fault.imposed_s for fault in faults)
    silent = [fault for fault in faults if fault.effect is Effect.SILENCES and not fault.for_s]
    if any(fault.link == "client-gateway" for fault in silent):
        return _OWN_TIMEOUT_S + 2 * steady_s + (0 if rig.upstream else 1.5)
    undeclared_s = (_PATIENCE_IN_SILENCE_S if silent else _PATIENCE_S) + 3 * steady_s
    if rig.hung_in is not None:
        undeclared_s = _PATIENCE_AFTER_A_HANG_S + 3 * steady_s
    return (declared_deadline_s(rig, scenario) or undeclared_s) + imposed_s


def _recount(rig: Rig, scenario: Scenario, history: History) -> None:
    if rig.slots is None:
        return
    disruptive = any(fault.effect is not Effect.SLOWS for fault in scenario.faults)
    if (disruptive and rig.slots <= _SLOTS_WORTH_RECOUNTING) or isinstance(scenario.faults[-1], Backlog):
        history.slots, history.recounts = rig.slots, recount_slots(rig, rig.slots)
        rig.slots = history.recounts[-1].admitted or None  # a leak is reported by the scenario that caused it


@contextlib.contextmanager
def _background_load(rig: Rig, scenario: Scenario, history: History, timeout_s: float) -> Iterator[None]:
    if not scenario.traffic.users:
        yield
        return
    from inferproof.load import background_load

    target = rig.job.target
    base_url = target.profile.base_url
    if target.is_loopback and target.base_url.startswith("http://"):  # elsewhere Locust would send the wrong Host
        base_url = base_url.replace(target.base_url.split("/")[2], str(rig.links["client-gateway"].routes[0].listen), 1)
    profile = target.profile.model_copy(update={"base_url": base_url, "model": target.model})
    longest_s = 60 + 3 * timeout_s + sum(fault.for_s or timeout_s for fault in scenario.faults)
    with Job(Target(profile, target.env), budget=rig.job.budget, seed=rig.job.seed) as job:
        users = scenario.traffic.users
        with background_load(job, users=users, max_tokens=16, timeout_s=timeout_s, longest_s=longest_s) as traffic:
            yield
        history.load = traffic.result


@contextlib.contextmanager
def _books_kept(rig: Rig, history: History) -> Iterator[None]:
    ledger, upstream, marker = rig.ledger, rig.upstream, new_marker()
    if ledger is None or upstream is None:
        yield
        return

    def probe() -> Exchange:
        # The same prompt each time, so that both reserve the same part of the quota.
        upstream.script.canned = True
        try:
            return rig.caller.start(stream=True, max_tokens=1, timeout_s=_PATIENCE_S, marker=marker).exchange.result()
        finally:
            upstream.script.canned = False

    def positions() -> dict[str | None, int]:
        return {charge["request_id"]: position for position, charge in enumerate(ledger.charges())}

    first_attempt, before = len(upstream.attempts), probe()
    wait_for(lambda: before.request_id in positions(), 5 * ledger.loss_s)
    yield
    if not rig.serving:
        return
    time.sleep(0.05)  # the last call is settled just after its reply
    after = probe()
    # Charges are written in order, so the last probe's row closes the list.
    if wait_for(lambda: {before.request_id, after.request_id} <= positions().keys(), 5 * ledger.loss_s):
        attempts = defaultdict(list)
        for attempt in upstream.attempts[first_attempt:]:
            attempts[attempt.request_id].append(attempt.exchange())
        between = ledger.charges()[positions()[before.request_id] : positions()[after.request_id]]
        history.books = Books(before, after, between, dict(attempts))
