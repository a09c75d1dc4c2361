"""Matching the ledger's rows to the calls and attempts of a scenario, as cases for the billing invariants."""

from collections.abc import Iterator

from inferproof.chaos.history import History, LedgerWindow
from inferproof.chaos.invariants import billing, resources
from inferproof.results.tally import Case
from inferproof.rules.rule import AnyRule

_EXAMPLES = 10


def billing_cases(history: History, window: LedgerWindow, loss_s: float) -> Iterator[tuple[AnyRule, Case]]:
    steps = history.steps
    endings = [step for step in steps if step.fault.link == "client-gateway" and step.fault.kind in ("kill", "restart")]

    def may_be_lost(ended_s: float) -> bool:
        kills = [step for step in endings if step.fault.kind == "kill" and step.struck_s]
        return any((kill.struck_s or 0) - loss_s < ended_s < kill.lifted_s for kill in kills)

    calls = [call for step in steps for call in step.calls if call.request_id]
    for call in calls:
        charges = [row for row in window.charges if row["request_id"] == call.request_id]
        lost = may_be_lost(call.client.started_s + call.client.ended_s)
        yield billing.ledger, Case(call.exchanges, {"charges": charges, "may_be_lost": lost})

    billed = [row for row in window.charges if not row["free"]]
    most = {request_id: billing.most_billable(attempts) for request_id, attempts in window.attempts.items()}
    excess = [row for row in billed if row["completion_tokens"] > most.get(row["request_id"], 0)]
    missing = [name for name, at_s in history.served.items() if name not in window.every_id and not may_be_lost(at_s)]
    billed_ids = {row["request_id"] for row in billed}
    twice = [call.request_id for call in calls if len(billed_ids & call.upstream_ids) > 1]
    faults = {"excess": excess[:_EXAMPLES], "missing": missing[:_EXAMPLES], "twice": twice[:_EXAMPLES]}
    yield billing.ledger_total, Case((window.after,), faults)

    # An estimate that could not be settled stands until its window passes, as the pipeline documents.
    if not endings and all(step.fault.link != "gateway-redis" for step in steps):
        worked = [row for row in window.charges if row["completion_tokens"] or not row["free"]]
        used = sum(row["prompt_tokens"] + row["completion_tokens"] for row in worked)
        yield resources.quota_returns, Case((window.before, window.after), {"used": used})
