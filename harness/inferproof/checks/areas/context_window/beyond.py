"""Prompts that do not fit. A correct endpoint refuses them all, so they cost requests but no tokens."""

import contextlib
from dataclasses import replace

from inferproof.api.exchange import CAP_FIELDS, Exchange
from inferproof.checks.areas.context_window import layouts
from inferproof.checks.areas.context_window.gauge import OverBudget, Trial
from inferproof.checks.areas.context_window.survey import Survey, just_over, survey
from inferproof.checks.check import Phase, check
from inferproof.checks.modes import STREAM, STREAM_WITH_USAGE, Mode, pairwise
from inferproof.checks.probe import Probe
from inferproof.checks.traits import SHORT_ANSWER
from inferproof.rules import context_window as rules
from inferproof.rules.rule import Broken
from inferproof.wire.window import speaks_of_overflow, stated_window

_LAYOUTS = (layouts.PLAIN, layouts.HISTORY, layouts.LEGACY, layouts.SYSTEM, layouts.WIDE, layouts.PARTS, layouts.TOOL)
_RULES = (rules.no_truncation, rules.overflow_refused, rules.refused_before_stream, rules.error_code, rules.error_sizes)
_LARGE_WINDOW = 32_768


@check(_RULES, Phase.FREE, alone=True)
def overflow_of_a_large_window(probe: Probe) -> None:
    """Where a large window is stated, overflow it first, while the budget could still pay for a prompt that is cut."""
    stated = stated_window(probe.target, probe.preflight)
    if stated and stated.tokens >= _LARGE_WINDOW:
        with probe.budget.overflow_allowance(stated.tokens * 11 // 10):
            probe.shared(_overflow)


@check(_RULES, Phase.COSTLY)
def overflowing_prompts(probe: Probe) -> None:
    """Send prompts just over and far over the window, in every layout and mode."""
    probe.shared(_overflow)


def _overflow(probe: Probe) -> None:
    found = survey(probe)
    gauge, window = found.gauge, found.window.tokens
    if _judge(probe, found, found.overflow):
        reason = "Overflowing prompts are served, so there is no refusal to judge."
        probe.inconclusive(reason, rules.refused_before_stream, rules.error_code, rules.error_sizes)
        return
    rulers = [ruler for layout in _LAYOUTS if (ruler := gauge.ruler(layout))] or [gauge.plain]
    least = just_over(gauge, window)
    sizes = [least, least + 24 + window // 16, min(2 * least, max(least, gauge.spare * 9 // 10))]
    spent = probe.budget.tokens
    # An overflow with several choices is known to bring a real server down, so that is tried only when asked for.
    choice_counts = probe.traits.choice_counts if probe.thorough else (1,)
    rows = pairwise(probe.rng, ruler=rulers, tokens=sizes, delivery=probe.traits.deliveries, n=choice_counts)
    for row in rows:
        try:
            trial = gauge.overflow(row["ruler"], row["tokens"], Mode(delivery=row["delivery"], n=row["n"]))
        except OverBudget:
            continue
        if _judge(probe, found, trial) or probe.budget.tokens - spent > _LARGE_WINDOW:
            return
    with contextlib.suppress(OverBudget):
        if (uncapped := _without_a_cap(probe, found)) and _judge(probe, found, uncapped):
            return
    if (legacy := gauge.ruler(layouts.LEGACY)) and sizes[1] * 1.02 < gauge.spare:
        size = legacy.size_for(sizes[1])
        request = gauge.request(legacy.layout, size, fresh=True)
        second_of_two = replace(request.with_fields(prompt=["Hi", request.json["prompt"]]), legal=False)
        if (trial := gauge.send(legacy, size, second_of_two)).exchange.accepted:
            _judge(probe, found, trial)


def _without_a_cap(probe: Probe, found: Survey) -> Trial | None:
    """A server may then work a cap out from the room that is left, and complain of that. None if it requires one."""
    capped = found.overflow
    if not capped.exchange.refused or "stream" not in probe.traits.deliveries:
        return None
    trial = found.gauge.send(capped.ruler, capped.size, capped.exchange.request.without(*CAP_FIELDS))
    if speaks_of_overflow(trial.exchange.reply.error) or trial.exchange.answered:
        return trial
    short = replace(probe.request(SHORT_ANSWER, STREAM, cap=None, legal=False), leave_after_events=2)
    return trial if probe.send(short).accepted else None


def _judge(probe: Probe, found: Survey, trial: Trial) -> bool:
    """True once an overflow is known to be served: each further one would be paid for."""
    exchange, window = trial.exchange, found.window.tokens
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
    if "stream+usage" not in probe.traits.deliveries or 2 * trial.tokens > found.gauge.spare:
        return trial.exchange
    again = found.gauge.overflow(trial.ruler, trial.tokens, STREAM_WITH_USAGE)
    return again.exchange if again.cut else trial.exchange
