"""Sends the checks' calls, has each one judged, and notices when the target is gone."""

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.checks.check import Inconclusive
from inferproof.checks.confirmation import confirm_failure
from inferproof.job import Job
from inferproof.results.tally import Case, Tally
from inferproof.rules.errors.requests import hung_in_silence, is_fault, legal_request, no_hang
from inferproof.wire.client import DEFAULT_TIMEOUT_S
from inferproof.wire.failure import Cause, failure_cause
from inferproof.wire.quota import out_of_credit
from inferproof.wire.retries import send_with_retries
from inferproof_base.errors import UnreachableError

_SHORTEST_DEADLINE_S = 15.0
_MOST_RUNAWAYS = 5  # calls that hung or never ended
_TROUBLE_BEFORE_ASKING = 3
_DEAREST_REPEAT_BYTES = 20_000
_OTHER_RULES_CAUSES = (Cause.CONTENT_FILTER, Cause.CONTEXT_WINDOW, Cause.RATE_LIMIT)


class Sender:
    def __init__(self, job: Job, tally: Tally) -> None:
        self._job, self._tally = job, tally
        self._slowest_s = job.preflight.baseline.ended_s
        self._runaways = self._trouble = 0
        self._quickest: dict[tuple[str, str], Exchange] = {}  # of the calls served on each route, by model
        self.activity = ""
        self.broken_ids: set[str] = set()  # universal rules broken since this was last cleared

    def once(self, request: Request, reserve: int | None = None) -> Exchange:
        job = self._job
        job.progress.status(f"{self.activity} ({job.budget.requests:,} calls, {job.budget.tokens:,} tokens)")
        exchange = job.client.send(request, timeout_s=self._deadline_s(request), reserve=reserve)
        if exchange.ending is Ending.COMPLETE:
            self._slowest_s = max(self._slowest_s, exchange.ended_s)
        if exchange.ok and request.legal and request.key == "main" and (request.generates or "input" in request.json):
            known = self._quickest.get(_place(request), exchange)
            self._quickest[_place(request)] = min(known, exchange, key=lambda one: one.ended_s)
        self.broken_ids |= {rule.id for rule in self._tally.observe(exchange)}
        return exchange

    def send_with_retries(self, request: Request, reserve: int | None = None) -> Exchange:
        attempts: list[Exchange] = []

        def attempt() -> Exchange:
            attempts.append(self.once(request, reserve))
            return attempts[-1]

        exchange = send_with_retries(attempt, self._job.progress)
        if request.legal and request.key == "main" and is_fault(exchange):
            exchange = self._pursue(list(filter(is_fault, attempts)), reserve)
        if out_of_credit(exchange) and request.key == "main":
            raise UnreachableError("The key's credit ran out.", got=exchange.summary(), fix="Add credit and run again.")
        if exchange.ending in (Ending.TIMEOUT, Ending.OVERRUN):
            exchange = self.retry_hang(exchange, reserve)
        troubled = exchange.status is None or exchange.status in (401, 429) or exchange.status >= 500
        self._trouble = self._trouble + 1 if troubled and request.key == "main" else 0
        if self._trouble >= _TROUBLE_BEFORE_ASKING or exchange.ending is Ending.NO_CONNECTION:
            self._require_alive()
        return exchange

    def _pursue(self, attempts: list[Exchange], reserve: int | None) -> Exchange:
        """Find out whether the fault belongs to this request, and return its last attempt."""
        request, known = attempts[0].request, self._tally.score(legal_request).smallest
        proven = known is not None and not known.tolerated
        if proven or len(request.body) > _DEAREST_REPEAT_BYTES or failure_cause(attempts[-1]) in _OTHER_RULES_CAUSES:
            return attempts[-1]
        plain = self._job.preflight.baseline.request
        history = confirm_failure(
            lambda one: self.once(one, reserve if one == request else None), attempts, plain, is_fault
        )
        self._tally.apply(legal_request, Case(tuple(history)))
        return next(one for one in reversed(history) if one.request == request)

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
        self._require_alive()
        request, control = exchange.request, self._quickest.get(_place(exchange.request))
        if control and hung_in_silence(exchange) and not self._tally.score(no_hang).broken:
            between, again = self.once(control.request), self.once(request, reserve)
            self._tally.apply(no_hang, Case((exchange, between, again)))
            if again.ending not in (Ending.TIMEOUT, Ending.OVERRUN):
                return again
        raise Inconclusive(f"A call did not end ({exchange.summary()}). If the endpoint is slow, raise --timeout.")

    def _require_alive(self) -> None:
        request = self._job.preflight.baseline.request
        again = send_with_retries(lambda: self.once(request), self._job.progress)
        if not (again.accepted and again.ending is Ending.COMPLETE):
            raise UnreachableError(
                "The target stopped answering the plain request that it had answered at the start.",
                got=again.summary(),
                fix="Look at the server's log, then run again.",
            )
        self._trouble = 0


def _place(request: Request) -> tuple[str, str]:
    return request.path, str(request.json.get("model"))
