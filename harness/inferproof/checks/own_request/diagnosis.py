"""Send the request, name what is wrong, and find the least request for which the same is wrong."""

from dataclasses import dataclass, field, replace

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.routes import RESPONSES
from inferproof.api.values import dicts
from inferproof.checks.own_request.symptom import Judged, Symptom
from inferproof.checks.recovery import wait_for_recovery
from inferproof.checks.shrinking.search import StopShrinking, shrink
from inferproof.job import Job
from inferproof.results.tally import Tally
from inferproof.rules.errors.requests import is_server_error
from inferproof.wire.budget import BudgetSpent
from inferproof.wire.failure import Cause, failure_cause
from inferproof_base.errors import UnreachableError

TRIES = 3
MOST_CALLS = 200
_UNCAPPED_TOKENS = 8192  # a real answer is far longer than those that the checks ask for
_SMALL_CAP = 64
_MOST_HANGS = 12
_NOT_ABOUT_THE_BODY = (Cause.RATE_LIMIT, Cause.NO_CREDIT, Cause.NO_CONNECTION)
_ACTING_FIELDS = ("conversation", "mcp_servers", "background")


@dataclass
class Diagnosis:
    first: Judged
    tries: int = 1
    symptom: Symptom | None = None
    failures: list[Judged] = field(default_factory=list)  # each with a smaller request than the one before
    recurred: int | None = None  # of TRIES, for the smallest
    remarks: list[str] = field(default_factory=list)


class Diagnoser:
    """`diagnosis` holds what is known so far, so that an interrupted run keeps it."""

    def __init__(self, job: Job, *, warnings_fail: bool = False) -> None:
        self._job, self._warnings_fail = job, warnings_fail
        self._tally, self._hangs = Tally(job.target), 0
        self.diagnosis: Diagnosis | None = None
        job.budget.uncapped_tokens = _UNCAPPED_TOKENS

    def run(self, request: Request) -> Diagnosis:
        plain = self._job.preflight.baseline
        request = replace(request, key_header=plain.request.key_header).with_fields(model=self._job.target.model)
        self._job.progress.status(f"Sending {len(request.body):,} bytes to {request.path}")
        try:
            found = self.diagnosis = Diagnosis(self._send(request))
        except BudgetSpent as spent:
            needed = f"It may cost {self._job.budget.worst_case(request):,} tokens."
            raise UnreachableError("The request was not sent.", fix=f"{needed} {spent}") from None
        try:
            self._find_symptom(found, Judged.of(plain, self._tally))
            if found.symptom:
                self._shrink(found, found.symptom)
        except (BudgetSpent, UnreachableError) as obstacle:
            found.remarks.append(f"It stopped early. {obstacle}")
        return found

    def _send(self, request: Request) -> Judged:
        exchange = self._job.send_with_retries(request, faults=False)
        if failure_cause(exchange) in _NOT_ABOUT_THE_BODY or exchange.status == 401:
            raise UnreachableError(
                "The call failed for its key, its quota or its connection, which says nothing about its body.",
                got=exchange.summary(),
                fix="Run it again when the target serves this key.",
            )
        return Judged.of(exchange, self._tally)

    def _find_symptom(self, found: Diagnosis, plain: Judged) -> None:
        """What failed in production need not fail every time."""
        request, everywhere = found.first.exchange.request, [one.name for one in plain.violations]
        while True:
            exchange = found.first.exchange
            serious = [one for one in found.first.violations if one.fails or self._warnings_fail]
            violation = min(serious, key=lambda one: (not one.fails, one.name in everywhere), default=None)
            if failure_cause(exchange) or violation:
                found.symptom = Symptom(exchange, violation if exchange.ok else None)
                found.failures.append(found.first)
            over_budget = self._job.budget.worst_case(request) > self._job.budget.tokens_left
            if found.symptom or found.tries == TRIES or over_budget or _harmless(request) != request:
                return
            found.first, found.tries = self._send(request), found.tries + 1

    def _shrink(self, found: Diagnosis, symptom: Symptom) -> None:
        first, budget = symptom.first, self._job.budget
        if failure_cause(first) is Cause.CONTEXT_WINDOW or first.status == 413:
            found.remarks.append("It is refused for its size, so it was not shrunk.")
            return
        if first.ending is Ending.TIMEOUT:
            found.remarks.append("If the answer is only slow, raise --timeout.")
        self._guard(first)
        unaffordable = False

        def fails_alike(request: Request) -> bool:
            nonlocal unaffordable
            if budget.worst_case(request) > budget.tokens_left:  # a smaller one may still fit
                unaffordable = True
                return False
            smallest = len(found.failures[-1].exchange.request.body)
            self._job.progress.status(f"Shrinking: {smallest:,} bytes after {budget.requests:,} calls")
            judged = self._try(request)
            found.failures += [judged] if symptom.shows_in(judged) else []
            if self._hangs >= _MOST_HANGS:
                raise StopShrinking
            return found.failures[-1] is judged

        if (harmless := _harmless(first.request)) != first.request and not fails_alike(harmless):
            found.remarks.append("It needs its MCP server, conversation or background run, so it was not repeated.")
            return
        if harmless.route is RESPONSES and harmless.json.get("store") is not False:
            fails_alike(harmless.with_fields(store=False))  # or every try stays in the account
        small_cap = max(_SMALL_CAP, self._job.preflight.baseline.request.cap or 0)
        finished = shrink(found.failures[-1].exchange, fails_alike, most_calls=MOST_CALLS, small_cap=small_cap)
        if unaffordable or not finished:
            limit = "The budget is too small; raise --budget-tokens" if unaffordable else "Replay the result to go on"
            found.remarks.append(f"A smaller request may fail too. {limit}.")
        self._confirm(found, symptom)

    def _confirm(self, found: Diagnosis, symptom: Symptom) -> None:
        """A passing fault can look like the failure, and lead to a request that does not have the cause."""
        for step_back in (1, 2, 4, 8, 16, 0):
            request = found.failures[-1].exchange.request
            found.recurred = sum(symptom.shows_in(self._try(request)) for _ in range(TRIES))
            earlier = [one for one in found.failures[:-1] if _harmless(one.exchange.request) == one.exchange.request]
            if 2 * found.recurred > TRIES or not (earlier and step_back):
                return
            found.failures, found.recurred = earlier[: max(1, len(earlier) + 1 - step_back)], None

    def _try(self, request: Request) -> Judged:
        judged = self._send(request)
        self._guard(judged.exchange)
        return judged

    def _guard(self, exchange: Exchange) -> None:
        """A plain call follows each fault: it resets a circuit breaker, and shows whether the fault did harm."""
        self._hangs += exchange.ending is Ending.TIMEOUT
        if not (is_server_error(exchange) or exchange.ending is Ending.TIMEOUT):
            return
        job, plain = self._job, self._job.preflight.baseline.request
        *refusals, _ = wait_for_recovery(
            lambda: job.send_with_retries(plain, faults=False), job.progress, "the request"
        )
        if len(refusals) > 1:
            raise UnreachableError(
                "After this failure the target fails plain calls too, so more tries could harm it.",
                got=refusals[0].summary(),
            )


def _harmless(request: Request) -> Request:
    """Without what would act on other systems, or on stored state, each time it is sent."""
    tools = dicts(request.json.get("tools"))
    local = [tool for tool in tools if tool.get("type") not in ("mcp", "mcp_toolset")]
    if local != tools:
        request = request.with_fields(tools=local) if local else request.without("tools", "tool_choice")
    acting = [name for name in _ACTING_FIELDS if request.json.get(name)]
    return request.without(*acting) if acting else request
