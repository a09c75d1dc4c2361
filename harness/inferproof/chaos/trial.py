"""Running one scenario: steady state, each fault in turn, recovery, and what must have come back by then."""

from inferproof.chaos.background import under_load
from inferproof.chaos.burst import recount_slots
from inferproof.chaos.faults import Effect, Fault
from inferproof.chaos.faults.upstream import Backlog, Stall
from inferproof.chaos.history import History, Polling, Step
from inferproof.chaos.ledger_window import watching_ledger
from inferproof.chaos.polling import poll, steady_calls
from inferproof.chaos.rig import Rig
from inferproof.chaos.scenario import Scenario
from inferproof.chaos.striking import Striker

_PATIENCE_S = 30.0  # with a gateway that has declared no deadline
_PATIENCE_IN_SILENCE_S = 15.0
_PATIENCE_AFTER_A_HANG_S = 5.0
_GRACE_S = 1.0  # the gateway's clock starts after ours, and its error has to reach us
_OWN_TIMEOUT_S = 1.0  # when the client's own link is silent, only its own timeout can end the call
_SLOTS_WORTH_RECOUNTING = 40  # a larger burst is sent only where the scenario is about one


def run_trial(rig: Rig, scenario: Scenario, *, official: bool = True) -> History:
    history = History(steady=steady_calls(rig, scenario.traffic.max_tokens))
    if not rig.serving:
        return history
    steady_s = max(call.client.ended_s for call in history.steady)

    def await_service() -> Polling:
        return poll(
            rig,
            since_s=history.steps[-1].lifted_s,
            limit_s=scenario.expect.recover_within_s or rig.promises.recover_within_s,
            in_a_row=2,
            timeout_s=_timeout_s(rig, scenario, [], steady_s),
        )

    with watching_ledger(rig, history):
        with under_load(rig, scenario, history, _timeout_s(rig, scenario, [], steady_s)):
            kept: list[Fault] = []
            for position, stated in enumerate(scenario.faults, 1):
                fault = _completed(stated, rig)
                if history.steps and history.steps[-1].fault.link != fault.link:
                    await_service()  # while the last fault still turns calls away, none would reach this link
                step = Step(fault, list(kept), _timeout_s(rig, scenario, [*kept, fault], steady_s))
                history.steps.append(step)
                shown = official and position == len(scenario.faults) and scenario.traffic.key == "main"
                shown &= rig.job.capabilities().route.sdk == "openai"
                Striker(rig, scenario, step, steady_s).run(official=shown)
                kept += [fault] if fault.keep else []
            history.recovery = await_service()
        rig.serving = history.recovery.served_from_s is not None
        if rig.serving:
            _recount(rig, scenario, history)
    return history


def _completed(fault: Fault, rig: Rig) -> Fault:
    if isinstance(fault, Stall) and fault.stall_s is None:
        return fault.model_copy(update={"stall_s": rig.promises.keep_alive_within_s})
    return fault


def _timeout_s(rig: Rig, scenario: Scenario, faults: list[Fault], steady_s: float) -> float:
    """How long the client waits. Time that the faults themselves take up is not the gateway's."""
    imposed_s = sum(fault.imposed_s for fault in faults)
    silent = [fault for fault in faults if fault.effect is Effect.SILENCES and not fault.for_s]
    if any(fault.link == "client-gateway" for fault in silent):
        return _OWN_TIMEOUT_S + 2 * steady_s + (0 if rig.upstream else 1.5)
    undeclared_s = (_PATIENCE_IN_SILENCE_S if silent else _PATIENCE_S) + 3 * steady_s
    if rig.hung_in is not None:
        undeclared_s = _PATIENCE_AFTER_A_HANG_S + 3 * steady_s
    declared_s = rig.declared_deadline_s(scenario)
    return (undeclared_s if declared_s is None else declared_s + _GRACE_S + steady_s) + imposed_s


def _recount(rig: Rig, scenario: Scenario, history: History) -> None:
    if rig.slots is None:
        return
    disruptive = any(fault.effect is not Effect.SLOWS for fault in scenario.faults)
    if (disruptive and rig.slots <= _SLOTS_WORTH_RECOUNTING) or isinstance(scenario.faults[-1], Backlog):
        history.slots, history.recounts = rig.slots, recount_slots(rig, rig.slots)
        rig.slots = history.recounts[-1].admitted or None  # a leak is reported by the scenario that caused it
