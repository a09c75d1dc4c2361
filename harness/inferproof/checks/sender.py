"""Sends the checks' calls, has each one judged, and keeps a request that makes the target fail from harming it."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from weakref import WeakKeyDictionary

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.refusal import INCIDENTAL, Refusal
from inferproof.checks.obstacles import Inconclusive
from inferproof.checks.recovery import Onset, is_served, wait_for_recovery
from inferproof.checks.skipping import skipped_area
from inferproof.checks.slots import Slots
from inferproof.checks.suspects import Suspects
from inferproof.job import Job
from inferproof.results.tally import Case, Tally
from inferproof.rules.errors.requests import (
    CONTROLS_IN_PROOF,
    FAILURES_IN_PROOF,
    hung_in_silence,
    is_fault,
    is_server_error,
    legal_request,
    no_hang,
    not_retried,
)
from inferproof.rules.outcomes import too_long
from inferproof.rules.rule import AnyRule
from inferproof.wire.client import DEFAULT_TIMEOUT_S
from inferproof.wire.failure import Cause, failure_cause
from inferproof.wire.retries import LONGEST_WAIT_S, send_with_retries
from inferproof.wire.retry_after import retry_after_s
from inferproof_base.errors import UnreachableError

SPACING_S = 1.0  # before a flaw's second send, and twice this before its third
_SHORTEST_DEADLINE_S = 15.0
_MOST_RUNAWAYS = 5  # calls that hung or never ended
_TROUBLE_BEFORE_ASKING = 3
_MOST_NAMED = 8
_OUTAGE_CALLS = 4  # plain calls in a row that fail
# With this many, under 1% of runs of 1,000 calls hold a false proof, whatever share of calls fails at random.
_CONTROLS_WHEN_FLAKY = 60
_OTHER_RULES_CAUSES = (Cause.CONTENT_FILTER, Cause.CONTEXT_WINDOW, Cause.RATE_LIMIT)


class Sender:
    def __init__(self, job: Job, tally: Tally) -> None:
        self._job, self._tally = job, tally
        self._plain = job.preflight.baseline.request
        self._slowest_s = job.preflight.baseline.ended_s
        self._runaways = self._trouble = 0
        self._quickest: dict[tuple[str, str], Exchange] = {}  # of the calls served on each route, by model
        self._suspects = Suspects()
        self._suspects.answered(job.preflight.baseline)
        self._flaky = False  # some fault has passed by itself
        self._harmful: set[Exchange] = set()  # faults that an outage followed
        self._outage: list[Exchange] = []  # the plain calls of the last one, up to the first that was served
        self._onset = Onset()
        self._void: WeakKeyDictionary[Exchange, str] = WeakKeyDictionary()
        self._lock = threading.RLock()
        self.activity = ""
        self.slots = Slots(job.concurrency)
        self._of_thread = threading.local()

    @property
    def broken_ids(self) -> set[str]:
        """The rules that this thread's calls broke since it last cleared them."""
        found: set[str] = vars(self._of_thread).setdefault("broken_ids", set())
        return found

    def why_void(self, *exchanges: Exchange) -> str | None:
        """Why no rule may rest on these: one was not sent, or failed for what may be no fault of its own."""
        return next(filter(None, map(self._void.get, exchanges)), None)

    def once(
        self,
        request: Request,
        reserve: int | None = None,
        *,
        flaw: str | None = None,
        rule: AnyRule | None = None,
        repeat: bool = True,
    ) -> Exchange:
        """One call. Only a 5xx or a lost connection is tried again, and its last attempt returned.

        `flaw` names what may draw a 5xx, where no field shows it. `rule` is the one that a lasting 5xx breaks.
        """
        if request.key == "rate-limit":  # those checks overload the target on purpose, and time each call
            return self._observed(self._call(request, reserve))
        if withheld := self._withheld(request, flaw):
            return withheld
        exchange = self._attempt(request, reserve, flaw)
        if not (is_server_error(exchange) or exchange.ending is Ending.NO_CONNECTION):
            self._set_aside(exchange)
            return self._observed(exchange)
        return self.pursue(exchange, is_server_error, reserve, flaw=flaw, rule=rule, repeat=repeat)

    def send_with_retries(
        self,
        request: Request,
        reserve: int | None = None,
        *,
        flaw: str | None = None,
        rule: AnyRule | None = None,
        repeat: bool = True,
    ) -> Exchange:
        def attempt() -> Exchange:
            return self.once(request, reserve, flaw=flaw, rule=rule, repeat=repeat)

        exchange = attempt()
        if exchange.status == 429 and request.key == "main":
            self.slots.back_off()
        if exchange.status in (408, 409, 429):
            with self.slots.alone():  # the other checks wait too
                exchange = send_with_retries(attempt, self._job.progress, faults=False, first=exchange)
        if self.why_void(exchange):
            return exchange
        if request.legal and request.key == "main" and repeat and exchange.accepted and is_fault(exchange):
            exchange = self._pursue_broken_reply(exchange, reserve)
        if exchange.ending in (Ending.TIMEOUT, Ending.OVERRUN):
            exchange = self.retry_hang(exchange, reserve)
        self._trouble = self._trouble + 1 if exchange.status in (401, 429) and request.key == "main" else 0
        if self._trouble >= _TROUBLE_BEFORE_ASKING:
            self._await_service(exchange)
        return exchange

    def unjudged(self, request: Request) -> Exchange:
        """One attempt that no rule sees."""
        exchange = self._withheld(request, None) or self._attempt(request, None, None)
        if is_server_error(exchange):
            self._await_service(exchange)
        return exchange

    def timed(self, requests: Sequence[Request], waits_ms: Sequence[int | None]) -> list[Exchange]:
        """One attempt each, so long after the start of the one before, or with None after its end.

        Only what succeeds is judged: a failure may be owed to the company, and cannot be pursued alone.
        """

        def call(request: Request) -> Exchange:
            exchange = self._withheld(request, None) or self._call(request)
            return self._observed(exchange) if exchange.ok else exchange

        pool, calls = ThreadPoolExecutor(len(requests)), list[Future[Exchange]]()
        try:
            for request, wait_ms in zip(requests, waits_ms, strict=True):
                if calls and wait_ms is None:
                    calls[-1].result()
                elif calls and wait_ms:
                    time.sleep(wait_ms / 1000)
                calls.append(pool.submit(call, request))
            return [one.result() for one in calls]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def still_serves(self, fault: Exchange) -> bool:
        """Whether plain calls are served after it. If not, this waits until they are again."""
        return not _is_outage(self._await_service(fault))

    def _call(self, request: Request, reserve: int | None = None) -> Exchange:
        job = self._job
        job.progress.status(f"{self.activity} ({job.budget.requests:,} calls, {job.budget.tokens:,} tokens)")
        with self.slots.call():
            exchange = job.client.send(request, timeout_s=self._deadline_s(request), reserve=reserve)
            self._onset.note(exchange)  # in the slot, so that whoever is alone next knows of it
        if exchange.ending is Ending.COMPLETE:
            self._slowest_s = max(self._slowest_s, exchange.ended_s)
        if exchange.ok and request.legal and request.key == "main" and (request.generates or "input" in request.json):
            known = self._quickest.get(_place(request), exchange)
            self._quickest[_place(request)] = min(known, exchange, key=lambda one: one.ended_s)
        return exchange

    def _set_aside(self, exchange: Exchange) -> None:
        """No rule rests on a refusal that is beside the point. Only a plain call can show that all credit is gone."""
        cause = exchange.refusal
        if cause is None or cause not in INCIDENTAL or exchange.request.key != "main":
            return
        if exchange.status == 402 or cause is Refusal.CREDIT:
            plain = self._send_plain()
            if plain.status == 402 or plain.refusal is Refusal.CREDIT:
                problem = "The key's credit ran out."
                raise UnreachableError(problem, got=plain.summary(), fix="Add credit and run again.")
            cause = Refusal.PLAN
        if exchange.status != 429:  # which is waited out, or judged as a wrong status
            self._void[exchange] = f"A request was refused because {cause} ({exchange.summary()})."

    def _observed(self, exchange: Exchange) -> Exchange:
        self.broken_ids.update(rule.id for rule in self._tally.observe(exchange))
        return exchange

    def _attempt(self, request: Request, reserve: int | None, flaw: str | None) -> Exchange:
        with self._lock:
            drawn = [one for one in self._suspects.faults_like(request, flaw) if one.status != 501]
        if drawn:
            stated_s = retry_after_s(drawn[-1])
            gap_s = SPACING_S * len(drawn) if stated_s is None else min(stated_s, LONGEST_WAIT_S)
            time.sleep(max(0, drawn[-1].started_s + drawn[-1].ended_s + gap_s - time.monotonic()))
        exchange = self._call(request, reserve)
        with self._lock:
            if is_server_error(exchange):
                self._suspects.failed(exchange, flaw)
            elif exchange.accepted or exchange.final:
                self._suspects.answered(exchange)
        return exchange

    def _withheld(self, request: Request, flaw: str | None) -> Exchange | None:
        """What stands in for the reply to a request that must not be sent."""
        if request == self._plain:
            return None
        if area := skipped_area(request, self._job.skipped):
            return self._unsent(request, f"--skip leaves out {area}")
        with self._lock:
            drawn = self._suspects.faults_like(request, flaw)
        if len(drawn) < FAILURES_IN_PROOF and self._harmful.isdisjoint(drawn):
            return None
        last = drawn[-1]
        if last.request == request:
            return last
        unsent = self._unsent(request, f"it is like {_named(last)}, and more of that could harm the target")
        if last.status != 501:
            return unsent
        declined = replace(last, request=request)  # so that the check still learns that the feature is missing
        self._void[declined] = self._void[unsent]
        return declined

    def _unsent(self, request: Request, reason: str) -> Exchange:
        exchange = Exchange(request, time.monotonic(), 0.0, Ending.NO_CONNECTION, problem=f"not sent: {reason}")
        self._void[exchange] = f"A request was not sent: {reason}."
        return exchange

    def may_repeat(self, exchange: Exchange) -> bool:
        """Whether sending this again, or a part of it, is harmless."""
        return not is_server_error(exchange) and self._withheld(exchange.request, None) is None

    def _pursue_broken_reply(self, exchange: Exchange, reserve: int | None) -> Exchange:
        """A reply that broke after its 200. Other rules judge how it broke, so one proof is enough."""
        known = self._tally.score(legal_request).smallest
        return exchange if known and not known.tolerated else self.pursue(exchange, is_fault, reserve)

    def pursue(
        self,
        first: Exchange,
        failed: Callable[[Exchange], bool],
        reserve: int | None = None,
        *,
        flaw: str | None = None,
        rule: AnyRule | None = None,
        repeat: bool = True,
    ) -> Exchange:
        """Find out whether a failure belongs to its request, in three sends at most, and return the last attempt.

        Plain calls go in between, in runs of unlike length, so that neither a burst nor a rhythm of faults is blamed.
        """
        request, last = first.request, first
        rule = rule or (legal_request if request.legal else not_retried)
        with self.slots.alone(), self._lock:
            repeat &= self._job.skipped.isdisjoint((rule.id, rule.area)) or request.legal
            if first.status == 501:
                self._judge(rule, [self._observed(first)])
                return first
            earlier = [one for one in self._suspects.faults_like(request, flaw) if one is not first]
            attempts, controls, steady = [first], list[Exchange](), True
            while True:
                *refusals, control = tries = self._await_service(last)
                if outage := _is_outage(tries):
                    earlier = [one for one in earlier if one.status != refusals[0].status]  # these only met it
                spent = len(earlier) + len(attempts) >= FAILURES_IN_PROOF
                if outage:
                    self._void[last] = f"The target was failing for every request ({refusals[0].summary()})."
                    # A call that fails as all others do may only have met the outage, and gets one more try.
                    if last is not first or spent or last.status != refusals[0].status:
                        self._note_outage(last, refusals, control, rule)
                        if spent and steady and last.status != refusals[0].status:
                            del self._void[last]
                            self._judge(rule, [*attempts, *controls, *earlier])
                        return last
                elif last is not first or not first.accepted:
                    self._observed(last)
                if not repeat:
                    return last
                steady &= not refusals
                controls.append(control)
                owed = _CONTROLS_WHEN_FLAKY if self._flaky else CONTROLS_IN_PROOF
                next_is_last = spent or len(earlier) + len(attempts) + 1 >= FAILURES_IN_PROOF
                while steady and len(controls) < (owed if next_is_last else CONTROLS_IN_PROOF // 3):
                    controls.append(self._send_plain())
                    steady = is_served(controls[-1])
                self._flaky |= not steady
                if spent:
                    break
                attempts.append(last := self._attempt(request, reserve, flaw))
                if not steady and failed(last) and not next_is_last:  # no plain call first: faults may alternate
                    attempts.append(last := self._attempt(request, reserve, flaw))
                if not (failed(last) or last.ending is Ending.NO_CONNECTION):
                    self._observed(last)
                    if not request.legal and too_long(first):
                        self._tally.doubt(rule, f"{_named(first)}, and another status when it was sent again.")
                        return first  # a 5xx that names the overflow is no passing fault
                    self._flaky = True
                    self.slots.back_off()  # our own calls together may have been too many
                    return last
            if steady:
                self._judge(rule, [*attempts, *controls, *earlier])
            else:
                self._void[last] = f"{_named(last)}, but plain calls fail at random too, so that proves nothing."
                self._tally.doubt(rule, self._void[last])
            return last

    def _judge(self, rule: AnyRule, history: list[Exchange]) -> None:
        others = rule is legal_request and failure_cause(history[0]) in _OTHER_RULES_CAUSES
        if not others and self._tally.apply(rule, Case(tuple(history))) and history[0].status != 501:
            self.broken_ids.add(rule.id)

    def _note_outage(self, cause: Exchange, refusals: list[Exchange], served: Exchange, rule: AnyRule) -> None:
        self._harmful.add(cause)
        note = (
            f"After {_named(cause)}, the target failed plain calls too for "
            f"{served.started_s - refusals[0].started_s:.0f} s ({refusals[0].summary()}). It was not sent again."
        )
        self._job.progress.note(note)
        self._job.report.traits.setdefault("outage", note)
        self._tally.doubt(rule, note)

    def _send_plain(self) -> Exchange:
        """Not judged: what fails in an outage is held against no rule."""
        return send_with_retries(lambda: self._call(self._plain), self._job.progress, faults=False)

    def _await_service(self, after: Exchange) -> list[Exchange]:
        self._trouble = 0
        with self.slots.alone():
            if self._outage and after.started_s < self._outage[-1].started_s:
                return self._outage  # another check waited it out first
            tries = wait_for_recovery(self._send_plain, self._job.progress, _one_of(self._onset.calls() or [after]))
            if _is_outage(tries):
                self._outage = tries
            return tries

    def _deadline_s(self, request: Request) -> float:
        """Scaled to the endpoint's own pace, so that a hang on a fast one is noticed soon."""
        size_s = (len(request.body) / 100 + (request.cap or 0) * request.choice_count) / 10
        scaled = min(_SHORTEST_DEADLINE_S + 20 * self._slowest_s + size_s, 2 * DEFAULT_TIMEOUT_S)
        return self._job.target.profile.timeout_s or scaled

    def retry_hang(self, exchange: Exchange, reserve: int | None = None) -> Exchange:
        """A second try at a call that did not end, where that can show a hang. Else the check is given up."""
        self._runaways += exchange.ending is Ending.TIMEOUT
        if self._runaways >= _MOST_RUNAWAYS:
            raise UnreachableError(
                f"{self._runaways} calls never finished, so the run stopped.",
                got=exchange.summary(),
                fix="If the endpoint is only slow, raise --timeout.",
            )
        self._await_service(exchange)
        request, control = exchange.request, self._quickest.get(_place(exchange.request))
        if control and hung_in_silence(exchange) and not self._tally.score(no_hang).broken:
            with self.slots.alone():
                between, again = self.once(control.request), self.once(request, reserve)
            self._tally.apply(no_hang, Case((exchange, between, again)))
            if again.ending not in (Ending.TIMEOUT, Ending.OVERRUN):
                return again
        raise Inconclusive(f"A call did not end ({exchange.summary()}). If the endpoint is slow, raise --timeout.")


def _is_outage(tries: list[Exchange]) -> bool:
    """The last of these plain calls is the first that was served."""
    return len(tries) > _OUTAGE_CALLS


def _named(exchange: Exchange) -> str:
    request = exchange.request
    body = request.body.decode(errors="replace")
    shown = body if len(body) <= 300 else f"{body[:150]} ... {body[-150:]}"
    return f"{request.method} {request.path} {shown}".strip() + f" got {exchange.summary()}"


def _one_of(calls: list[Exchange]) -> str:
    shown = "".join(f"\n- {_named(one)}" for one in calls[:_MOST_NAMED])
    return _named(calls[0]) if len(calls) == 1 else f"one of {len(calls)} calls that were under way together:{shown}"


def _place(request: Request) -> tuple[str, str]:
    return request.path, str(request.json.get("model"))
