"""The waterfall of a call, for the terminal."""

from collections.abc import Iterator

from rich.bar import Bar
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from inferproof.report.screen import styled
from inferproof.report.stage_tables import claim_words, queueing_summary
from inferproof.report.wording import ms, number
from inferproof.results.stages import Latency, StageTime

_COLOURS = {"measured": "cyan", "reported": "green", "inferred": "magenta"}
_THINNEST_BAR = 0.01  # of the call, so that every entry shows where it lies


def waterfall(stages: list[StageTime], latency: Latency, *, brief: bool = False) -> RenderableType:
    if brief:
        return Group(styled(latency.summary, "title"), _bars(stages, latency))
    remarks = Table.grid(padding=(0, 2))
    remarks.add_column(style="dim", no_wrap=True)
    remarks.add_column()
    for label, text in _remarks(stages, latency):
        remarks.add_row(label, styled(text))
    return Group(styled(latency.summary, "title"), "", _bars(stages, latency), "", remarks, "", _claims(latency))


def _bars(stages: list[StageTime], latency: Latency) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("stage", overflow="fold")
    table.add_column("ms", justify="right", no_wrap=True)
    table.add_column("95% interval", justify="right", no_wrap=True, style="dim")
    table.add_column("basis", no_wrap=True)
    table.add_column()
    lengths = [stage.ms if 0 < stage.ms < 1e12 else 0.0 for stage in stages]  # a stored report may hold anything
    size, start = sum(lengths) or 1.0, 0.0
    for stage, length in zip(stages, lengths, strict=True):
        end, colour = start + length, _COLOURS[stage.basis]
        begin = min(start, size * (1 - _THINNEST_BAR))
        bar = Bar(size, begin, max(end, begin + size * _THINNEST_BAR), color=colour, width=22)
        interval = f"{number(stage.low_ms, 2)}-{number(stage.high_ms, 2)}"
        table.add_row(styled(stage.name), number(stage.ms, 2), interval, Text(stage.basis, style=colour), bar)
        start = end
    total = latency.call.total
    table.add_row("unexplained", number(latency.call.unexplained_ms, 2), style="dim")
    table.add_row(
        "call", number(total.ms, 2), f"{number(total.low_ms, 2)}-{number(total.high_ms, 2)}", "measured", style="bold"
    )
    return table


def _remarks(stages: list[StageTime], latency: Latency) -> Iterator[tuple[str, str]]:
    for stage in stages:
        if stage.per_token_ms is not None:
            label, token = ("Prefill", "a prompt") if "prefill" in stage.name else ("Decode", "an output")
            interval = f"{number(stage.per_token_low_ms or 0, 4)} to {number(stage.per_token_high_ms or 0, 4)}"
            yield label, f"{number(stage.per_token_ms, 4)} ms for {token} token ({interval})."
    if latency.ladder:
        yield "Checks", ", then ".join(f"{rung.probe} ({ms(rung.time.ms)})" for rung in latency.ladder) + "."
    if check := latency.cross_check:
        account = f"Its own figures leave {ms(check.unexplained_ms)} of {ms(check.client_ms)} unexplained."
        yield "Server", " ".join(check.disagreements) or account
    yield "Tail", latency.tail.summary
    yield "Modes", latency.modes.summary
    if latency.cache:
        yield "Cache", latency.cache.summary
    if latency.queueing:
        yield "Queue", queueing_summary(latency.queueing)
    for note in latency.notes:
        yield "Note", note


def _claims(latency: Latency) -> Group:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column()
    for claim in latency.claims:
        said = Text.assemble(styled(claim.claim), " ", styled(claim.evidence, "dim"))
        table.add_row(styled(claim_words(claim, latency)), said)
    return Group(styled("Rules of thumb, which are no promises", "title"), table)
