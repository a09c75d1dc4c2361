"""Prompts that just fit. Each one is paid for, so there are few, and most share their opening."""

import contextlib
from dataclasses import replace

from inferproof.api.exchange import CAP_FIELDS
from inferproof.checks.areas.context_window import layouts
from inferproof.checks.areas.context_window.gauge import Gauge, OverBudget, Trial
from inferproof.checks.areas.context_window.ruler import Ruler
from inferproof.checks.areas.context_window.survey import Survey, find_edge, survey
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules import context_window as rules
from inferproof.rules.rule import Broken
from inferproof.wire.window import Window, listed_window

_ROOM = 12  # for output, behind the prompts that leave any
_OVERSHOOT = 40
_SHARE_OF_BUDGET = 0.3  # for what follows the first prompt at the edge
_LAYOUTS = (layouts.LEGACY, layouts.LONG_WORDS, layouts.WIDE, layouts.HISTORY)
_THOROUGH_LAYOUTS = (layouts.SYSTEM, layouts.PARTS, layouts.TOOL)


@check(
    [
        *(rules.fits_served, rules.stated_is_enforced, rules.cap_overshoot, rules.legacy_cap_refused),
        *(rules.no_truncation, rules.refused_before_stream, rules.default_cap_fits),
    ],
    Phase.COSTLY,
)
def prompts_at_the_edge(probe: Probe) -> None:
    """Fill the window to its last token, then ask for more output than there is room for."""
    found = survey(probe)
    gauge = found.gauge
    if not gauge.plain.counts:
        raise Inconclusive("The endpoint reports no usable token counts, so no prompt can be sized to the edge.")
    if not _confirm_window(probe, found):
        return
    require_refusals(probe)
    window, floor = found.window.tokens, gauge.spare - probe.budget.max_tokens * _SHARE_OF_BUDGET
    steps = [(layouts.PLAIN, Mode(delivery=probe.traits.deliveries[-1]))]
    steps += [(layouts.PLAIN, Mode(n=probe.traits.choice_counts[-1]))]
    steps += [(layout, WHOLE) for layout in _LAYOUTS + (_THOROUGH_LAYOUTS if probe.thorough else ())]
    with contextlib.suppress(OverBudget):
        for layout, mode in steps:
            if (gauge.spare - window < floor and not probe.thorough) or not (ruler := gauge.ruler(layout)):
                continue
            if mode.delivery != "whole" and (gauge.spare < window or not gauge.counts_alike(layout, mode)):
                continue  # the control is paid for too, so only where the prompt after it can be
            trial, _ = _fit(gauge, ruler, window, mode, max(_ROOM, gauge.least_cap))
            if not trial.exchange.answered or trial.cut:
                return
            if layout in (layouts.PLAIN, layouts.LEGACY):
                _overshoot(probe, found, trial, replace(mode, n=1))


def require_refusals(probe: Probe) -> None:
    """Where an overflowing prompt goes wrong, an overflowing cap would only show the same bug again, at a price."""
    for rule in (rules.no_truncation, rules.overflow_refused):
        if probe.tally.score(rule).broken:
            raise Inconclusive(f"What goes wrong here would follow from {rule.id}. Fix that to settle it.")


def _confirm_window(probe: Probe, found: Survey) -> bool:
    """False where the edge is not where the profile or the model list puts it."""
    gauge, declared = found.gauge, found.window.source in ("profile", "model list")
    cap, listed = gauge.least_cap, listed_window(probe.preflight, probe.target.model)
    trial, served = _fit(gauge, gauge.plain, found.window.tokens, WHOLE, cap, accuse=declared)
    if served is None or trial.cut:
        return False
    refused = found.overflow if trial is served else trial
    least, most = served.tokens + cap, refused.tokens + refused.facts["slack"] + cap - 1
    probe.judge(rules.stated_is_enforced, served.exchange, refused.exchange, least=least, most=most, listed=listed)
    probe.inconclusive("Neither a refusal nor the model list states a window.", rules.stated_is_enforced)
    if trial is not served and most - least <= 1:
        found.window = Window(least, "search")
        probe.job.report.traits["context_window"] = probe.tally.window = least
        return not declared
    return trial is served


def _fit(
    gauge: Gauge, ruler: Ruler, window: int, mode: Mode, cap: int, *, accuse: bool = True
) -> tuple[Trial, Trial | None]:
    """The trial that was judged, and the longest prompt that was served."""
    longest = window - rules.END_MARKER - cap
    trial = gauge.fill(ruler, longest, mode, cap)
    served: Trial | None = trial
    if not trial.exchange.answered:
        # The ruler may be a little off. A count from right beside the refusal leaves no doubt.
        served, trial = find_edge(gauge, trial, mode=mode)
        if served and trial.tokens + trial.facts["slack"] > longest:
            trial = served
    if trial.cut:
        gauge.probe.judge(rules.no_truncation, trial.exchange, **trial.facts)
        gauge.probe.inconclusive("Prompts are cut before they fill the window.", rules.fits_served)
    elif accuse or trial is served:
        gauge.probe.judge(rules.fits_served, trial.exchange, window=window, **trial.facts)
    return trial, served


def _overshoot(probe: Probe, found: Survey, fitting: Trial, mode: Mode) -> None:
    gauge, ruler, window = found.gauge, fitting.ruler, found.window.tokens
    # A window that was searched for or quoted may bound the input alone.
    bound = window if found.window.source in ("profile", "model list") else None
    speaks = bool(fitting.exchange.reply.text)
    cap = (fitting.exchange.request.cap or 0) + _OVERSHOOT
    cases = [(fitting.tokens, cap)]
    if mode == WHOLE and ruler.layout is layouts.PLAIN:
        cases += [(window, cap), (fitting.tokens, window + 1)] if bound else [(window, cap)]
    for tokens, asked in cases:
        trial = gauge.fill(ruler, tokens, mode, asked)
        if trial.cut:
            probe.judge(rules.no_truncation, trial.exchange, **trial.facts)
        suspect = bound and tokens < window and rules.stops_at_the_edge(trial.exchange, window)
        others = [gauge.fill(ruler, tokens + less, mode, asked).exchange for less in (4, 8) if suspect]
        judgement = probe.judge(rules.cap_overshoot, trial.exchange, *others, window=bound, speaks=speaks)
        if trial.exchange.accepted:
            probe.judge(rules.refused_before_stream, trial.exchange)
        if ruler.layout is layouts.LEGACY:
            probe.judge(rules.legacy_cap_refused, trial.exchange)
        if trial.cut or isinstance(judgement, Broken):
            return
    if len(cases) > 1 and (bound or trial.exchange.refused):  # the window ends the answer, so it needs no cap
        gauge.require(ruler, fitting.size, _ROOM)
        uncapped = gauge.send(ruler, fitting.size, fitting.exchange.request.without(*CAP_FIELDS))
        probe.judge(rules.default_cap_fits, fitting.exchange, uncapped.exchange)
