"""The waterfall's bars and the tables that explain them."""

from typing import NamedTuple

from inferproof.report.table import Table
from inferproof.report.wording import ABSENT, measure, ms, number, percent
from inferproof.results.stages import Claim, Figure, Latency, Queueing, QueueStep, StageTime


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


def queueing_summary(queueing: Queueing) -> str:
    """The one answer to "at what load does latency rise", in the figures of its table."""
    if not queueing.steps:
        return queueing.summary
    alone, last, rise = queueing.steps[0], queueing.steps[-1], queueing.rise
    times = ", ".join(
        f"{ms(step.total_ms)} among {step.concurrency} ({_slower(step, alone)})"
        for step in ([rise, last] if rise and rise is not last else [last])
    )
    answer = f"rises from {rise.concurrency}" if rise else f"does not clearly rise up to {last.concurrency}"
    text = f"Latency {answer} calls at once: a call takes {ms(alone.total_ms)} alone, {times}."
    if queueing.queues_from:
        text += f" From {queueing.queues_from} on, part of that is a wait for a free slot."
    elif not rise and last.total_ms > 1.2 * alone.total_ms:
        text += " That may be the client's own time."
    return text + (f" Among {last.concurrency}, {last.failed} failed." if last.failed else "")


def _slower(step: QueueStep, alone: QueueStep) -> str:
    return f"{step.total_ms / alone.total_ms - 1:+.0%}" if alone.total_ms > 0 else ABSENT


def claim_words(claim: Claim, latency: Latency) -> str:
    """A rule of thumb that does not hold is no failure, and must not read as one."""
    first = latency.call.first_token
    if claim.verdict != "does not hold":
        return "true here" if claim.verdict == "holds" else claim.verdict
    if claim.id == "first-token" and first:
        return "faster here" if first.ms < 400 else "slower here"
    return "different here"


def latency_remarks(latency: Latency) -> dict[str, str]:
    call, check = latency.call, latency.cross_check
    counts = f"{call.prompt_tokens:,} tokens in and {call.output_tokens:,} out"
    remarks = {
        "The call": f"{counts}{'' if call.tokens_counted else ' (estimated)'}, timed {call.samples:,} times: "
        f"{ms(call.total.ms)} ({interval(call.total)}), of which {ms(call.unexplained_ms)} is unexplained.",
        "Tail": latency.tail.summary,
        "Modes": latency.modes.summary,
        "Cache": latency.cache.summary if latency.cache else "",
        "Queue": queueing_summary(latency.queueing) if latency.queueing else "",
        "The server's word": " ".join(check.disagreements) if check else "",
        "Limits": " ".join(latency.notes),
    }
    return {name: text for name, text in remarks.items() if text}


def latency_tables(latency: Latency) -> list[Table]:
    check, steps = latency.cross_check, latency.queueing.steps if latency.queueing else []
    tables = [
        Table(
            "Rules of thumb, measured here",
            ["It is often said", "On this endpoint", "Measured"],
            [[one.claim, claim_words(one, latency), one.evidence] for one in latency.claims],
            "These are not promises: an endpoint that differs has no defect.",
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
            ["Calls at once", "Whole call", "Against one alone", "Added TTFT", "95% interval", "Failed"],
            [
                [
                    *(number(one.concurrency), ms(one.total_ms), _slower(one, steps[0])),
                    *(ms(one.wait.ms), interval(one.wait), number(one.failed)),
                ]
                for one in steps
            ],
        ),
    ]
    return [table for table in tables if table]
