"""Prompts that do not fit. A correct endpoint refuses them all, so they cost requests but no tokens."""

import contextlib
from dataclasses import replace

from inferproof.api.capabilities import SHORT_ANSWER
from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.api.routes import COMPLETIONS
from inferproof.checks.areas.context_window import layouts
from inferproof.checks.areas.context_window.gauge import Gauge, OverBudget, Trial
from inferproof.checks.areas.context_window.ruler import Ruler
from inferproof.checks.areas.context_window.survey import Survey, earlier, just_over, survey
from inferproof.checks.check import Phase, check
from inferproof.checks.modes import STREAM, STREAM_WITH_USAGE, WHOLE, Mode, pairwise
from inferproof.checks.probe import Probe
from inferproof.rules import context_window as rules
from inferproof.rules.outcomes import too_long
from inferproof.rules.rule import Broken
from inferproof.wire.window import stated_window

_LAYOUTS = (layouts.HISTORY, layouts.SYSTEM, layouts.WIDE, layouts.PARTS, layouts.TOOL)
_RULES = (rules.no_truncation, rules.overflow_refused, rules.refused_before_stream, rules.error_code, rules.error_sizes)
_LARGE_WINDOW = 32_768


@check(_RULES, Phase.FREE, each_route=True, alone=True)
def overflow_of_a_large_window(probe: Probe) -> None:
    """Where a large window is stated, overflow it first, while the budget could still pay for a prompt that is cut."""
    if (window := _large_window(probe)) and not earlier(probe).overflow_served:
        with probe.budget.overflow_allowance(window * 11 // 10):
            probe.shared(_overflow)


@check(_RULES, each_route=True)
def sample_prompts(probe: Probe) -> None:
    """Count the tokens of short prompts in each layout, from which the long ones are sized."""
    gauge = probe.shared(Gauge)
    if gauge.spare > _LARGE_WINDOW and not _large_window(probe):  # else it may never come to a long one
        for layout in _LAYOUTS:
            gauge.ruler(layout)


@check(_RULES, Phase.COSTLY, each_route=True, alone=True)
def overflowing_prompts(probe: Probe) -> None:
    """Send prompts just over and far over the window, in every layout and mode."""
    probe.shared(_overflow)


def _large_window(probe: Probe) -> int | None:
    stated = stated_window(probe.target, probe.preflight)
    return stated.tokens if stated and stated.tokens >= _LARGE_WINDOW else None


def _overflow(probe: Probe) -> None:
    found = survey(probe)
    gauge, window = found.gauge, found.window.tokens
    if _judge(probe, found, found.overflow):
        reason = "Overflowing prompts are served, so there is no refusal to judge."
        probe.inconclusive(reason, rules.refused_before_stream, rules.error_code, rules.error_sizes)
        return
    least = just_over(gauge, window)
    sizes = [least, least + 24 + window // 16, min(2 * least, max(least, gauge.spare * 9 // 10))]
    spent = probe.budget.tokens
    for ruler, tokens, mode in _cases(gauge, sizes):
        try:
            trial = gauge.overflow(ruler, tokens, mode)
        except OverBudget:
            continue
        if _judge(probe, found, trial) or probe.budget.tokens - spent > _LARGE_WINDOW:
            return
    with contextlib.suppress(OverBudget):
        if (uncapped := _without_a_cap(probe, found)) and _judge(probe, found, uncapped):
            return
    if probe.route is COMPLETIONS and gauge.plain.counts and sizes[1] * 1.02 < gauge.spare:
        size = gauge.plain.size_for(sizes[1])
        request = gauge.request(layouts.PLAIN, size, fresh=True)
        second_of_two = replace(request.with_fields(prompt=["Hi", request.prompt.text]), legal=False)
        if (trial := gauge.send(gauge.plain, size, second_of_two)).exchange.accepted:
            _judge(probe, found, trial)


def _cases(gauge: Gauge, sizes: list[int]) -> list[tuple[Ruler, int, Mode]]:
    probe, modes = gauge.probe, gauge.probe.delivery_modes()
    others = [ruler for layout in _LAYOUTS if (ruler := gauge.ruler(layout))]
    if not probe.deep:
        return [(gauge.plain, sizes[0], modes[-1]), *((ruler, sizes[1], WHOLE) for ruler in others)]
    # An overflow with several choices is known to bring a real server down, so that is tried only when asked for.
    counts = probe.capabilities.choice_counts if probe.thorough else (1,)
    rows = pairwise(probe.rng, ruler=[gauge.plain, *others], tokens=sizes, mode=modes, n=counts)
    return [(row["ruler"], row["tokens"], replace(row["mode"], n=row["n"])) for row in rows]


def _without_a_cap(probe: Probe, found: Survey) -> Trial | None:
    """A server may then work a cap out from the room that is left, and complain of that. None if it requires one."""
    capped = found.overflow
    if not (capped.exchange.refused and probe.capabilities.streams and probe.has(Feature.NO_CAP)):
        return None
    trial = found.gauge.send(capped.ruler, capped.size, capped.exchange.request.changed(cap=None))
    if too_long(trial.exchange) or trial.exchange.answered:
        return trial
    short = replace(probe.build(SHORT_ANSWER, STREAM, cap=None, legal=False), leave_after_events=2)
    return trial if probe.send(short).accepted else None


def _judge(probe: Probe, found: Survey, trial: Trial) -> bool:
    """True once an overflow is known to be served: each further one would be paid for."""
    exchange, window = trial.exchange, found.window.tokens
    earlier(probe).overflow_served |= exchange.answered
    if exchange.answered and exchange.request.streams and not exchange.request.includes_usage:
        exchange = _with_usage(probe, found, trial)
    miscounted = _miscounted_stream(found, trial, exchange)
    if miscounted and trial.tokens - trial.facts["slack"] <= window:
        return False  # the prompt may have fitted, and its count cannot tell
    telling = exchange.refused or (trial.ruler.counts and not miscounted)
    cut = probe.judge(rules.no_truncation, exchange, **trial.facts) if telling else None
    served = probe.judge(rules.overflow_refused, exchange, window=window, **trial.facts)
    probe.judge(rules.refused_before_stream, exchange)
    probe.judge(rules.error_code, exchange)
    probe.judge(rules.error_sizes, exchange, tokens=trial.tokens, window=window)
    return exchange.answered and any(isinstance(one, Broken) for one in (cut, served))


def _miscounted_stream(found: Survey, trial: Trial, exchange: Exchange) -> bool:
    if not (exchange.answered and exchange.request.streams and exchange.reply.usage and trial.ruler.counts):
        return False
    mode = STREAM_WITH_USAGE if exchange.request.includes_usage else STREAM
    return not found.gauge.counts_alike(trial.ruler.layout, mode)


def _with_usage(probe: Probe, found: Survey, trial: Trial) -> Exchange:
    """Only a count can tell a prompt that was cut from a window that is not enforced."""
    if not probe.capabilities.streams_usage or 2 * trial.tokens > found.gauge.spare:
        return trial.exchange
    again = found.gauge.overflow(trial.ruler, trial.tokens, STREAM_WITH_USAGE)
    return again.exchange if again.cut else trial.exchange
