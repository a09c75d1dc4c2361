"""The load charts, as inline SVG that the page's style sheet colours."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from inferproof.results.load import CapacityStep, LoadResult

Points = Sequence[tuple[float, float | None]]
_WIDTH, _HEIGHT = 440, 220
_MOST_POINTS = 240
_LARGEST = 1e12
_LAYOUT = {"width": _WIDTH, "height": _HEIGHT, "margin": 6, "margin_right": 16, "min_scale": 3, "max_scale": 6}
_LAYOUT |= {"show_legend": False, "show_dots": False, "truncate_label": -1}
_TIMELINES = {
    "Time to the first token, ms": {"p50": "ttft_p50_ms", "p99": "ttft_p99_ms"},
    "Time between tokens, ms": {"p50": "itl_p50_ms", "p99": "itl_p99_ms"},
    "Output tokens a second": {"tokens": "output_tokens_per_s"},
    "Calls a second": {"succeeded": "requests_per_s", "failed": "errors_per_s"},
    "Calls in flight": {"client": "in_flight", "engine running": "engine_running", "engine waiting": "engine_waiting"},
    "Share of the KV cache in use": {"cache": "engine_kv_cache_use"},
}
_CURVES = {"ttft_ms": "Time to the first token", "e2e_ms": "Whole call"}


class Chart(NamedTuple):
    title: str
    series: list[str]
    svg: Markup


def load_charts(load: LoadResult) -> list[Chart]:
    charts = [
        _chart(
            title,
            {name: [(one.at_s, getattr(one, field)) for one in load.timeline] for name, field in fields.items()},
            " s",
        )
        for title, fields in _TIMELINES.items()
    ]
    slowest = sorted(load.stages, key=lambda stage: -stage.ms.mean)[:3]
    by_stage = {one.name: [(at.at_s, at.stage_ms.get(one.name)) for at in load.timeline] for one in slowest}
    charts.append(_chart("The slowest stages, ms", by_stage, " s"))
    steps = load.capacity.steps if load.capacity else []
    charts[:0] = [_curve(f"{title} against throughput, ms", steps, field) for field, title in _CURVES.items()]
    return [chart for chart in charts if chart]


def _curve(title: str, steps: Sequence[CapacityStep], field: str) -> Chart | None:
    times = [(step.requests_per_s, figure) for step in steps if (figure := getattr(step, field))]
    series = {name: [(rate, getattr(figure, name)) for rate, figure in times] for name in ("p50", "p99")}
    return _chart(title, series, " calls/s")


def _chart(title: str, series: Mapping[str, Points], unit: str) -> Chart | None:
    lines = {name: line for name, points in series.items() if len(line := _drawable(points)) > 1}
    if not any(y >= 0.01 for line in lines.values() for _, y in line):
        return None
    import pygal  # only a report with a load pays for it

    across, up = zip(*(point for line in lines.values() for point in line), strict=True)
    chart = pygal.XY(
        **_LAYOUT,
        xrange=(0, max(*across, 1)),
        range=(0, max(*up, 1)),
        x_value_formatter=lambda value: _tick(value) + unit,
        value_formatter=_tick,
        style=pygal.style.Style(label_font_size=14, major_label_font_size=14),
    )
    for name, line in lines.items():
        chart.add(name, line)
    # The drawing alone: beside it pygal puts a script, and styles that know no dark mode.
    drawing = pygal.etree.etree.tostring(chart.render_tree().find("g"), encoding="unicode")
    return Chart(
        title, list(lines), Markup(f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" aria-hidden="true">{drawing}</svg>')
    )


def _drawable(points: Points) -> list[tuple[float, float]]:
    """A long line keeps the peak of each stretch."""
    real = [(x, y) for x, y in points if y is not None and 0 <= x < _LARGEST and 0 <= y < _LARGEST]
    stretch = len(real) // _MOST_POINTS + 1
    return [max(real[n : n + stretch], key=lambda point: point[1]) for n in range(0, len(real), stretch)]


def _tick(value: float) -> str:
    return f"{value:,.10g}"
