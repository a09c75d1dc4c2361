"""Finding the window: from what is stated, from a refusal's wording, or by search."""

import contextlib
from dataclasses import dataclass, replace

from inferproof.api.prompt import Feature
from inferproof.checks.areas.context_window.gauge import Gauge, OverBudget, Trial
from inferproof.checks.areas.context_window.layouts import PLAIN
from inferproof.checks.check import Inconclusive
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules import context_window as rules
from inferproof.rules.errors.requests import is_server_error
from inferproof.wire.window import Window, quoted_window

# Each is just over a common window. A refusal costs nothing, so the search comes from above.
_RUNGS = (18_000, 36_000, 70_000, 135_000, 270_000, 1_100_000)
_USABLE = 0.97  # of what can be spared; the rest covers the ruler's error
_STRIDES = 8
_TWIN_UNITS = (20, 28)
_STATE_IT = "Set context_window in the profile."


@dataclass
class Survey:
    gauge: Gauge
    window: Window
    overflow: Trial  # the shortest plain prompt that should have been refused
    bounds_output: bool = False  # a prompt that leaves no room for output was seen to be refused

    @property
    def declared(self) -> bool:
        return self.window.source in ("profile", "model list")


@dataclass
class Earlier:
    """What the routes before this one showed, so that nothing dear is paid for twice."""

    window: Window | None = None
    failed_search: str = ""
    overflow_served: bool = False
    edge_tried: bool = False


def earlier(probe: Probe) -> Earlier:
    return probe.shared_by_routes(_nothing_yet)


def _nothing_yet(_: Probe) -> Earlier:
    return Earlier()


def survey(probe: Probe) -> Survey:
    found = probe.shared(_make)
    if earlier(probe).window is None:
        publish(probe, found.window)
    earlier(probe).overflow_served |= found.overflow.exchange.answered
    return found


def publish(probe: Probe, window: Window) -> None:
    earlier(probe).window = window
    probe.job.report.traits["context_window"] = probe.tally.window = window.tokens


def just_over(gauge: Gauge, window: int) -> int:
    return window + 1 if gauge.plain.counts else 3 * window


def _make(probe: Probe) -> Survey:
    gauge, before = probe.shared(Gauge), earlier(probe)
    window, ceiling = before.window or gauge.stated, None
    if window and before.overflow_served and not gauge.leaves(0.5, window.tokens):
        raise Inconclusive(
            "Another route serves prompts that overflow, and each costs a window. Fix that to settle it."
        )
    if window is None:
        if before.failed_search:
            raise Inconclusive(before.failed_search)
        before.failed_search = f"The window was not found on {probe.route.path}. {_STATE_IT}"
        ceiling = _climb(gauge)
        quoted = quoted_window(ceiling.exchange.reply.error)
        if not quoted or quoted > ceiling.tokens:
            return _searched(gauge, ceiling)
        window = Window(quoted, "error message")
    trial = gauge.overflow(gauge.plain, just_over(gauge, window.tokens))
    if window.source != "profile" and (rules.counted(trial.exchange) or 0) > window.tokens:
        # The endpoint may only have understated its window.
        ceiling = ceiling or gauge.overflow(gauge.plain, window.tokens * 5 // 2)
        if not ceiling.exchange.answered:
            return _searched(gauge, ceiling, trial)
    return Survey(gauge, window, trial)


def _climb(gauge: Gauge) -> Trial:
    """A prompt that is too long, where nothing says how long that is."""
    probe, served = gauge.probe, 0
    rung: int | None = min(_RUNGS[0], gauge.spare // 2)
    ordinary = _RUNGS[3] / _USABLE
    if ordinary < gauge.spare < ordinary + _RUNGS[0]:
        rung = _RUNGS[3]  # paying for the first rung would put the commonest window out of reach
    while rung:
        trial = gauge.overflow(gauge.plain, rung)
        if not trial.exchange.answered:
            probe.judge(rules.overflow_refused, trial.exchange, window=None, **trial.facts)
            return trial
        if trial.cut:
            probe.judge(rules.no_truncation, trial.exchange, **trial.facts)
        if trial.cut or (not served and _reads_only_a_part(gauge, trial)):
            raise Inconclusive(f"Long prompts are cut, not refused, so the window does not show. {_STATE_IT}")
        served = rung
        rung = max((one for one in _RUNGS if served < one < gauge.spare * _USABLE), default=None)
    raise Inconclusive(f"A prompt of {served:,} tokens was served, and the budget allows no longer one. {_STATE_IT}")


def _reads_only_a_part(gauge: Gauge, long: Trial) -> bool:
    """However a repeating prompt is cut to a fixed size, a longer one is cut to the same text."""
    probe = gauge.probe
    if not probe.has(Feature.LOGPROBS):
        return False
    requests = [gauge.request(PLAIN, (units, 0), cap=4).changed(logprobs=5) for units in _TWIN_UNITS]
    short = [probe.send(request) for request in requests]
    if not all(map(rules.logprobs_of, short)) or rules.logprobs_of(short[0]) == rules.logprobs_of(short[1]):
        return False
    if 3 * long.tokens > gauge.spare:
        return False
    sizes = [(long.size[0] * tenths // 10, 0) for tenths in (8, 9)]
    first, second = (
        gauge.send(long.ruler, size, replace(gauge.request(PLAIN, size, cap=4).changed(logprobs=5), legal=False))
        for size in sizes
    )
    return probe.judge(rules.no_truncation, first.exchange, second.exchange, *short, **first.facts) is not None


def _searched(gauge: Gauge, refused: Trial, served: Trial | None = None) -> Survey:
    if not gauge.plain.counts:
        raise Inconclusive(f"The endpoint reports no usable token counts, so its window cannot be found. {_STATE_IT}")
    served, refused = find_edge(gauge, refused, served)
    if served is None or refused.tokens - served.tokens > gauge.plain.per_letter + 1:
        raise Inconclusive(f"The window is under {refused.tokens:,} tokens, and searching costs too much. {_STATE_IT}")
    window = Window(served.tokens + served.output, "search")
    return Survey(gauge, window, gauge.overflow(gauge.plain, window.tokens + 1))


def find_edge(
    gauge: Gauge, refused: Trial, served: Trial | None = None, mode: Mode = WHOLE
) -> tuple[Trial | None, Trial]:
    """The longest prompt that is served and the shortest that is not, as close together as the budget allows.

    Only served prompts cost tokens, so this walks down in small strides where a bisection would halve.
    """
    ruler, cap = refused.ruler, refused.exchange.request.cap or 0
    if is_server_error(refused.exchange):
        return served, refused  # each step of the search would draw another
    stride = 1
    with contextlib.suppress(OverBudget):
        while (gap := refused.tokens - (served.tokens if served else round(ruler.base))) > max(ruler.per_letter, 1):
            step = max(1, min(stride, gap // 2))
            trial = gauge.fill(ruler, refused.tokens - step, mode, cap)
            if trial.cut or (served and trial.size == served.size):
                break
            if trial.exchange.answered:
                served, stride = trial, max(1, (refused.tokens - trial.tokens) // _STRIDES)
            else:
                refused, stride = trial, stride if served else 4 * stride
    return served, refused
