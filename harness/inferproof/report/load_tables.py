"""The tables of the load and cost sections."""

from collections.abc import Sequence

from pydantic import ValidationError

from inferproof.report.table import Cell, Table
from inferproof.report.wording import ABSENT, clipped, measure, ms, number, percent
from inferproof.results.load import CapacityStep, FailureClass, Figures, LoadResult, Objective, Percentiles, Work
from inferproof.results.report import Report, TextSize
from inferproof.target.profile import Prices
from inferproof.wire.timing import stage_order

_SPREAD = ("p50", "p90", "p95", "p99", "max")
_FIGURES = (
    *("Calls", "Failed", "Calls/s", "Output tokens/s"),
    *("First token p50", "First token p99", "Between tokens p50", "Whole call p50"),
)


def load_tables(load: LoadResult) -> list[Table]:
    times = {
        "First token": load.ttft_ms,
        "Between tokens": load.itl_ms,
        "Between tokens, after the first chunk": load.steady_itl_ms,
        "Longest stall": load.stall_ms,
        "Whole call": load.e2e_ms,
    }
    stages = sorted(load.stages, key=lambda stage: stage_order(stage.name))
    steps = load.capacity.steps if load.capacity else []
    goodput = f"{percent(load.goodput.share)} of calls met every latency objective." if load.goodput else ""
    tables = [
        Table("Latency", ["", *_SPREAD, "Calls"], [[name, *_spread(one)] for name, one in times.items() if one]),
        Table("Tokens in a call", ["", "Mean", "min", *_SPREAD], _lengths(load.work)),
        Table("Objectives", ["Objective", "Verdict"], [[str(one), _verdict(one)] for one in load.objectives], goodput),
        Table(
            "Failed calls", ["Cause", "Stage", "Status", "Calls", "First at", "Example"], map(_failure, load.failures)
        ),
        Table(
            "Stages under load",
            ["Stage", *_SPREAD, "Calls", "When calm", "When busy"],
            [[one.name, *_spread(one.ms), ms(one.calm_ms), ms(one.busy_ms)] for one in stages],
        ),
        Table("Kinds of call", ["Kind", *_FIGURES], [[kind.name, *_figures(kind)] for kind in load.kinds]),
        Table(
            "Latency and throughput at each step",
            [_level_title(steps), *_FIGURES, "Objectives"],
            [[number(step.level), *_figures(step), _step_verdict(step)] for step in steps],
        ),
    ]
    return [table for table in tables if table]


def curve_table(steps: Sequence[CapacityStep]) -> Table:
    """The steps, narrow enough for a terminal."""
    title = _level_title(steps)
    rows: list[list[str | Cell]] = [
        [
            *map(number, (step.level, step.requests_per_s, step.output_tokens_per_s)),
            *(_percentile(times, "p99") for times in (step.ttft_ms, step.itl_ms, step.e2e_ms)),
            Cell("missed", "fail") if step.missed else _step_verdict(step),
        ]
        for step in steps
    ]
    return Table(title, [title, "Calls/s", "Tokens/s", "TTFT p99", "ITL p99", "Call p99", "Objectives"], rows)


def _level_title(steps: Sequence[CapacityStep]) -> str:
    return "Users" if steps and steps[0].users else "Arrivals/s"


def _percentile(times: Percentiles | None, name: str) -> str:
    return ms(getattr(times, name)) if times else ABSENT


def _failure(one: FailureClass) -> Sequence[str]:
    first = measure(one.first_s, "s")
    return [one.cause, one.stage, number(one.status), number(one.count), first, clipped(one.example, 300)]


def _lengths(work: Work | None) -> list[list[str | Cell]]:
    sides = {"Sent": work.input_lengths, "Received": work.output_lengths} if work else {}
    return [
        [side, *(number(round(getattr(tokens, name))) for name in ("mean", "min", *_SPREAD))]
        for side, tokens in sides.items()
        if tokens
    ]


def _verdict(objective: Objective) -> Cell:
    if objective.unjudged:
        return Cell("not judged", "warn")
    return Cell("met", "pass") if objective.met else Cell("missed", "fail")


def _step_verdict(step: CapacityStep) -> Cell | str:
    return Cell("met", "pass") if step.met else "; ".join(step.missed) or Cell("not judged", "warn")


def _spread(times: Percentiles) -> Sequence[str]:
    return [*(ms(getattr(times, name)) for name in _SPREAD), number(times.count)]


def _figures(part: Figures) -> Sequence[str]:
    times = (part.ttft_ms, "p50"), (part.ttft_ms, "p99"), (part.itl_ms, "p50"), (part.e2e_ms, "p50")
    counts = map(number, (part.requests, part.errors, part.requests_per_s, part.output_tokens_per_s))
    return [*counts, *(_percentile(*one) for one in times)]


def cost_tables(report: Report) -> list[Table]:
    tables = [
        Table(
            "Cost of the load",
            ["Priced by", "In all", "A call", "A million tokens", "A million output tokens"],
            [
                [cost.basis, *(measure(amount, cost.currency) for amount in amounts)]
                for cost in (report.load.cost if report.load else [])
                for amounts in [(cost.total, cost.per_request, cost.per_million_tokens, cost.per_million_output_tokens)]
            ],
        ),
        Table(
            "Tokens in fixed texts",
            ["Text", "Characters", "Tokens", "A million characters as input"],
            [[one.name, number(one.characters), number(one.tokens), text_price(report, one)] for one in report.texts],
            "By the endpoint's own usage, without the chat template. Every report counts the same texts.",
        ),
    ]
    return [table for table in tables if table]


def text_price(report: Report, text: TextSize) -> str:
    """Of a million characters of such text, by the profile's input price."""
    try:
        prices = Prices.model_validate(report.target.profile.get("prices"))
    except ValidationError:
        return ABSENT
    if prices.input is None:
        return ABSENT
    return measure(float(prices.input) * text.tokens / text.characters, prices.currency)
