"""Putting a scenario's history before the invariants, each with the calls that it is about."""

from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.chaos.billing_cases import billing_cases
from inferproof.chaos.caller import ObservedCall
from inferproof.chaos.faults import Effect
from inferproof.chaos.faults.process import ProcessFault
from inferproof.chaos.faults.upstream import Stall
from inferproof.chaos.history import History, Polling, Step
from inferproof.chaos.invariants import billing, failures, replies, resources, retries
from inferproof.chaos.invariants.delivery import Delivery, delivery, finished, is_whole, text_of
from inferproof.chaos.rig import Rig
from inferproof.chaos.scenario import Scenario
from inferproof.chaos.striking import BACKLOG_QUIET_S
from inferproof.results.tally import Case, Tally
from inferproof.rules.catalogue import universal_rules
from inferproof.rules.rule import AnyRule, Broken


class Judge:
    def __init__(self, rig: Rig, scenario: Scenario, history: History) -> None:
        self.tally = Tally(rig.job.target)
        self._rig, self._scenario, self._history = rig, scenario, history
        # A gateway may rewrite text or count tokens by itself. Then neither can be compared with the upstream's.
        steady = history.steady
        self.faithful = all(delivery(text_of(call.client), call.attempts) is Delivery.WHOLE for call in steady)
        self._relays_usage = all(
            call.attempts and billing.counts(call.client) == billing.counts(call.attempts[-1]) for call in steady
        )
        self.usual_attempts = {len(call.attempts) for call in steady} | {min(len(steady[0].attempts), 1)}
        without_fault = Tally(rig.job.target)
        rig.broken_anyway |= {rule.id for call in steady for rule in without_fault.observe(call.client)}

    def whole(self, call: ObservedCall) -> bool:
        return is_whole(call.client, call.attempts, faithful=self.faithful)

    def tolerates_cut(self, call: ObservedCall) -> bool:
        found = self.tally.evaluate(replies.cut_shows, Case(call.exchanges, {"faithful": self.faithful}))
        return isinstance(found, Broken) and found.tolerance in self._rig.job.target.profile.tolerances

    def judge_all(self) -> None:
        history = self._history
        for step in history.steps:
            for call in step.calls:
                self._judge_reply(call, step)
                self._judge_failure(call, step)
                if not step.burst:  # its replies are not the engine's
                    self._judge_format(call)
            self._judge_step(step)
        if history.recovery:
            self._judge_polling(failures.recovers, history.recovery)
        if history.recounts:
            last, counts = history.recounts[-1].calls, [burst.admitted for burst in history.recounts]
            witness = next((call for call in last if not call.client.answered), last[-1])
            self._apply(resources.slots_return, witness.client, before=history.slots, counts=counts)
        if history.ledger_window and self._rig.ledger:
            for rule, case in billing_cases(history, history.ledger_window, self._rig.ledger.loss_s):
                self.tally.apply(rule, case)

    def _apply(self, rule: AnyRule, *exchanges: Exchange, **facts: Any) -> None:
        self.tally.apply(rule, Case(exchanges, facts))

    def _judge_reply(self, call: ObservedCall, step: Step) -> None:
        for rule in (replies.cut_shows, replies.early_end_shows, replies.one_attempt, replies.text_intact):
            self._apply(rule, *call.exchanges, faithful=self.faithful)
        self._apply(billing.once_under_fault, *call.exchanges, relays_usage=self._relays_usage and self.faithful)
        fault = step.fault
        if isinstance(fault, Stall) and (fault.stall_s or 0) >= self._rig.promises.keep_alive_within_s:
            self._apply(replies.keep_alive, *call.exchanges, stall_s=fault.stall_s)

    def _judge_failure(self, call: ObservedCall, step: Step) -> None:
        expect, exchanges = self._scenario.expect, call.exchanges
        if not step.cuts_off_the_client:
            declared = self._rig.declared_deadline_s(self._scenario) is not None
            told = all(fault.effect is not Effect.SILENCES for fault in step.faults)
            self._apply(failures.deadline, *exchanges, declared=declared, gateway_was_told=told)
            if any(fault.link != "client-gateway" for fault in step.faults):
                self._apply(failures.fault_status, *exchanges, statuses=expect.statuses)
                self._apply(failures.fault_shape, *exchanges)
        elif not any(isinstance(fault, ProcessFault) for fault in step.faults):
            for rule in (resources.stops_when_left, resources.stops_unstreamed):
                self._apply(rule, *exchanges, within_s=expect.stop_within_s)
        if self._rig.upstream:
            self._apply(retries.bounded_retries, *exchanges, most=expect.max_attempts)
            self._apply(retries.gateway_waits, *exchanges, replicas=len(self._rig.upstream.addresses))
            self._apply(retries.wait_relayed, *exchanges)
        if expect.served:
            self._apply(failures.rides_out, *exchanges, faithful=self.faithful)

    def _judge_format(self, call: ObservedCall) -> None:
        """The rules of `check`, on replies that came through: a fault must not bend them."""
        if self.whole(call) and not self.tally.breached(call.client):
            delivered = [attempt for attempt in call.attempts if attempt.answered and finished(attempt)]
            for rule in universal_rules():
                upstreams_own = any(isinstance(self.tally.evaluate(rule, Case((one,))), Broken) for one in delivered)
                if rule.id not in self._rig.broken_anyway and not upstreams_own:
                    self._apply(rule, call.client)

    def _judge_step(self, step: Step) -> None:
        if step.failover:
            self._judge_polling(failures.fails_over, step.failover)
        if burst := step.burst:
            witness = (burst.unanswered or burst.calls)[0].client
            sizes = {"sent": len(burst.calls), "admitted": burst.admitted, "unanswered": len(burst.unanswered)}
            self._apply(resources.no_silent_queue, witness, waited_s=BACKLOG_QUIET_S, **sizes)
        limit = self._rig.job.target.profile.rate_limit
        if self._scenario.traffic.key == "rate-limit" and limit and limit.requests:
            calls = [call.client for call in step.calls]
            self._apply(resources.holds_under_fault, *calls, limit=limit.requests, window_s=limit.window_s)

    def _judge_polling(self, rule: AnyRule, polling: Polling) -> None:
        calls = [call.client for call in polling.calls]
        failed = [call for call in calls if not call.answered] or calls
        self._apply(rule, failed[-1], failed[0], served=polling.served_from_s is not None, limit_s=polling.limit_s)
