"""The waterfall of a call, for the terminal."""

from collections.abc import Iterator

from rich.bar import Bar
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from inferproof.printable import printable
from inferproof.results.stages import Latency, StageTime

_COLOURS = {"measured": "cyan", "reported": "green", "inferred": "magenta"}
_VERDICT_STYLES = {"holds": "green", "does not hold": "yellow", "cannot tell": "dim"}
_THINNEST_BAR = 0.01  # of the call, so that every entry shows where it lies


def waterfall(stages: list[StageTime], latency: Latency, *, brief: bool = False) -> RenderableType:
    if brief:
        return Group(_text(latency.summary, "bold"), _bars(stages, latency))
    remarks = Table.grid(padding=(0, 2))
    remarks.add_column(style="dim", no_wrap=True)
    remarks.add_column()
    for label, text in _remarks(stages, latency):
        remarks.add_row(label, _text(text))
    return Group(_text(latency.summary, "bold"), "", _bars(stages, latency), "", remarks, "", _claims(latency))


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def _ms(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 1000 else 1 if abs(value) >= 10 else 2}f}"


def _rate(value: float) -> str:
    return _ms(value) if value >= 1 else f"{value:.4f}"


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
        interval = f"{_ms(stage.low_ms)}-{_ms(stage.high_ms)}"
        table.add_row(_text(stage.name), _ms(stage.ms), interval, Text(stage.basis, style=colour), bar)
        start = end
    total = latency.call.total
    table.add_row("unexplained", _ms(latency.call.unexplained_ms), style="dim")
    table.add_row("call", _ms(total.ms), f"{_ms(total.low_ms)}-{_ms(total.high_ms)}", "measured", style="bold")
    return table


def _remarks(stages: list[StageTime], latency: Latency) -> Iterator[tuple[str, str]]:
    for stage in stages:
        if stage.per_token_ms is not None:
            label, token = ("Prefill", "a prompt") if "prefill" in stage.name else ("Decode", "an output")
            interval = f"{_rate(stage.per_token_low_ms or 0)} to {_rate(stage.per_token_high_ms or 0)}"
            yield label, f"{_rate(stage.per_token_ms)} ms for {token} token ({interval})."
    if latency.ladder:
        yield "Checks", ", then ".join(f"{rung.probe} ({_ms(rung.time.ms)} ms)" for rung in latency.ladder) + "."
    if check := latency.cross_check:
        account = f"Its own figures leave {_ms(check.unexplained_ms)} of {_ms(check.client_ms)} ms unexplained."
        yield "Server", " ".join(check.disagreements) or account
    yield "Tail", latency.tail.summary
    yield "Modes", latency.modes.summary
    if latency.cache:
        yield "Cache", latency.cache.summary
    if latency.queueing:
        yield "Queue", latency.queueing.summary
    for note in latency.notes:
        yield "Note", note


def _claims(latency: Latency) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column()
    for claim in latency.claims:
        said = Text.assemble(_text(claim.claim), " ", _text(claim.evidence, "dim"))
        table.add_row(Text(claim.verdict, style=_VERDICT_STYLES[claim.verdict]), said)
    return table
