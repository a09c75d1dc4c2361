"""The matrix of fault by link, and what each scenario did."""

from collections import defaultdict

from inferproof.report.findings import anchor
from inferproof.report.table import Cell, Table
from inferproof.report.wording import ABSENT, counted, ms, number, percent
from inferproof.results.faults import FaultResult

LINKS = {
    "client-gateway": "Client to gateway",
    "gateway-engine": "Gateway to engine",
    "gateway-redis": "Gateway to Redis",
}


def fault_matrix(faults: list[FaultResult]) -> tuple[list[str], dict[str, list[list[Cell]]]]:
    """The links, and for each kind of fault its scenarios on each of them."""
    links = [link for link in LINKS if any(fault.link == link for fault in faults)]
    rows: defaultdict[str, list[list[Cell]]] = defaultdict(lambda: [[] for _ in links])
    for fault in faults:
        kind = "several" if "+" in fault.fault else fault.fault
        rows[kind][links.index(fault.link)].append(Cell(fault.id, fault.verdict, anchor("fault", fault.id)))
    return [LINKS[link] for link in links], dict(sorted(rows.items()))


def fault_table(faults: list[FaultResult]) -> Table:
    header = ["Scenario", "Link", "Verdict", "The client saw", "Recovery"]
    rows: list[list[str | Cell]] = [
        [fault.id, fault.link, Cell(fault.verdict, fault.verdict), _seen(fault), ms(fault.recovery_ms)]
        for fault in faults
    ]
    return Table("Scenarios", header, rows)


def _seen(fault: FaultResult) -> str:
    return "; ".join(f"{one.saw} ({one.calls:,})" for one in fault.client_saw[:4])


def fault_facts(fault: FaultResult) -> dict[str, str]:
    facts = {
        "Strikes": f"{fault.fault}, {fault.when}",
        "No verdict": fault.reason,
        "Known failure": "The profile accepts it." if fault.known_failure else None,
        "The client saw": _seen(fault),
        "Failed calls": percent(fault.error_rate) if fault.error_rate else None,
        "Failures arose at": fault.stage,
        "A failure took": ms(fault.failed_after_ms),
        "Added latency": ms(fault.added_latency_ms),
        "Recovery": ms(fault.recovery_ms),
    }
    if client := fault.official_client:
        misled = ", although the reply was cut" if client.misled else ""
        facts[f"openai {client.version}"] = f"{client.outcome}{misled}, in {counted(client.attempts, 'attempt')}"
    if upstream := fault.upstream:
        facts["Upstream attempts"] = f"{upstream.attempts:,}, at most {upstream.amplification:g} for one call"
        facts["Output tokens"] = f"{upstream.generated_tokens:,} generated, {upstream.billed_tokens:,} billed"
        facts["Generation ended after"] = ms(upstream.stopped_after_ms)
    if load := fault.load:
        facts["Other traffic"] = f"{counted(load.users, 'user')}: {number(load.errors)} of {load.requests:,} failed"
    facts["Held"] = ", ".join(fault.held)
    return {name: text for name, text in facts.items() if text and text != ABSENT}
