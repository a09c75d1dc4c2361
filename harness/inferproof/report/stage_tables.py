"""The waterfall's bars and the tables that explain them."""

from typing import NamedTuple

from inferproof.report.table import Table
from inferproof.report.wording import measure, ms, number, percent
from inferproof.results.stages import Figure, Latency, StageTime


class Bar(NamedTuple):
    stage: StageTime
    start: float  # like `share`, a part of the call from 0 to 1
    share: float


def bars(stages: list[StageTime], latency: Latency) -> list[Bar]:
    whole = max(latency.call.total.ms, sum(max(stage.ms, 0) for stage in stages)) or 1.0
    start, laid = 0.0, []
    for stage in stages:
        laid.append(Bar(stage, start, max(stage.ms, 0) / whole))
        start += laid[-1].share
    return laid


def interval(figure: Figure | StageTime) -> str:
    return f"{number(figure.low_ms, 2)} to {ms(figure.high_ms)}"


def waterfall_table(stages: list[StageTime], latency: Latency) -> Table:
    rows = [
        [one.name, ms(one.ms), percent(share), interval(one), measure(one.per_token_ms, "ms"), one.basis, one.how]
        for one, _, share in bars(stages, latency)
    ]
    return Table("Each figure", ["Stage", "Time", "Share", "95% interval", "A token", "Basis", "How"], rows)


def latency_remarks(latency: Latency) -> dict[str, str]:
    call, check = latency.call, latency.cross_check
    counts = f"{call.prompt_tokens:,} tokens in and {call.output_tokens:,} out"
    remarks = {
        "The call": f"{counts}{'' if call.tokens_counted else ' (estimated)'}, timed {call.samples:,} times: "
        f"{ms(call.total.ms)} ({interval(call.total)}), of which {ms(call.unexplained_ms)} is unexplained.",
        "Tail": latency.tail.summary,
        "Modes": latency.modes.summary,
        "Cache": latency.cache.summary if latency.cache else "",
        "Queue": latency.queueing.summary if latency.queueing else "",
        "The server's word": " ".join(check.disagreements) if check else "",
        "Limits": " ".join(latency.notes),
    }
    return {name: text for name, text in remarks.items() if text}


def latency_tables(latency: Latency) -> list[Table]:
    check = latency.cross_check
    tables = [
        Table(
            "Commonly quoted claims",
            ["Claim", "Here", "Evidence"],
            [[one.claim, one.verdict, one.evidence] for one in latency.claims],
            "These are rules of thumb, not promises: one that does not hold here is no defect.",
        ),
        Table(
            "Requests that the server ends early",
            ["Probe", "Status", "Time", "95% interval"],
            [[one.probe, number(one.status), ms(one.time.ms), interval(one.time)] for one in latency.ladder],
            "In the order in which it makes its checks.",
        ),
        Table(
            "What the server reports",
            ["Stage", "Time", "95% interval", "Source"],
            [[one.name, ms(one.time.ms), interval(one.time), one.source] for one in (check.reported if check else [])],
            f"That leaves {ms(check.unexplained_ms)} of {ms(check.client_ms)} unexplained." if check else "",
        ),
        Table(
            "Queueing",
            ["Calls at once", "Added wait", "95% interval", "Whole call", "Failed"],
            [
                [number(one.concurrency), ms(one.wait.ms), interval(one.wait), ms(one.total_ms), number(one.failed)]
                for one in (latency.queueing.steps if latency.queueing else [])
            ],
        ),
    ]
    return [table for table in tables if table]
