"""Prompts that just fit. Each one is paid for, so there are few, and most share their opening."""

import contextlib
from dataclasses import replace

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.checks.areas.context_window import layouts
from inferproof.checks.areas.context_window.gauge import OverBudget, Trial
from inferproof.checks.areas.context_window.ruler import Ruler
from inferproof.checks.areas.context_window.survey import Survey, earlier, find_edge, publish, survey
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules import context_window as rules
from inferproof.rules.rule import Broken
from inferproof.wire.window import Window, listed_window

_ROOM = 12  # for output, behind the prompts that leave any
_OVERSHOOT = 40
_SHARE_OF_BUDGET = 0.3  # for what follows the first prompt at the edge
_KEPT_FROM_LATER_ROUTES = 0.35  # of the budget
_THOROUGH_LAYOUTS = (layouts.WIDE, layouts.HISTORY, layouts.SYSTEM, layouts.PARTS, layouts.TOOL)


@check(
    [
        *(rules.fits_served, rules.whole_cap, rules.stated_is_enforced, rules.cap_overshoot, rules.legacy_cap_refused),
        *(rules.no_truncation, rules.refused_before_stream, rules.default_cap_fits),
    ],
    Phase.COSTLY,
    each_route=True,
    alone=True,
)
def prompts_at_the_edge(probe: Probe) -> None:
    """Fill the window to its last token, then ask for more output than there is room for."""
    found, before = survey(probe), earlier(probe)
    gauge = found.gauge
    if not gauge.plain.counts:
        raise Inconclusive("The endpoint reports no usable token counts, so no prompt can be sized to the edge.")
    needed = found.window.tokens * (3 if before.edge_tried else 1)
    if not gauge.leaves(_KEPT_FROM_LATER_ROUTES * before.edge_tried, needed) or needed > probe.spare_tokens:
        raise gauge.over_budget(needed)
    before.edge_tried = True
    probe.inconclusive("The model ended its answer early, or its tokens are not counted.", rules.whole_cap)
    streamed = probe.fullest_mode
    # Where one prompt must do, it is the one that most can go wrong with.
    ruler, mode = (gauge.plain, WHOLE) if probe.deep else _usable(found, layouts.LONG_WORDS, streamed)
    if not (fitting := _confirm_window(probe, found, ruler, mode)):
        return
    require_refusals(probe)
    window, floor = found.window.tokens, gauge.spare - probe.budget.max_tokens * _SHARE_OF_BUDGET

    def affordable() -> bool:
        return probe.thorough or (gauge.spare - window >= floor and probe.spare_tokens >= 2 * window)

    steps = [(layouts.LONG_WORDS, streamed)]
    steps += [(layouts.PLAIN, Mode(n=n)) for n in (probe.capabilities.choice_counts[1:] if probe.deep else ())]
    steps += [(layout, WHOLE) for layout in _THOROUGH_LAYOUTS if probe.thorough and probe.has(*layout.needs)]
    with contextlib.suppress(OverBudget):
        if affordable() and not _overshoot(probe, found, fitting, gauge.plain, WHOLE):
            return
        if affordable() and probe.route in rules.default_cap_fits.routes:
            _without_a_cap(probe, found, fitting)
        for layout, mode in steps if probe.deep else ():
            if affordable() and gauge.spare > window:
                trial, _ = _fit(found, *_usable(found, layout, mode))
                if not trial.exchange.answered or trial.cut:
                    return
                if probe.thorough and not _overshoot(probe, found, trial, trial.ruler, replace(mode, n=1)):
                    return


def _usable(found: Survey, layout: layouts.Layout, mode: Mode) -> tuple[Ruler, Mode]:
    """The plain layout, and no stream, where the endpoint's counts cannot size these."""
    ruler = found.gauge.ruler(layout) or found.gauge.plain
    return ruler, mode if mode.delivery == "whole" or found.gauge.counts_alike(ruler.layout, mode) else WHOLE


def require_refusals(probe: Probe) -> None:
    """Where an overflowing prompt goes wrong, an overflowing cap would only show the same bug again, at a price."""
    for rule in (rules.no_truncation, rules.overflow_refused):
        if probe.broken(rule):
            raise Inconclusive(f"What goes wrong here would follow from {rule.id}. Fix that to settle it.")


def _confirm_window(probe: Probe, found: Survey, ruler: Ruler, mode: Mode) -> Trial | None:
    """A prompt at the edge that was served. None where the edge is not where the profile or the model list puts it."""
    trial, served = _fit(found, ruler, mode, accuse=found.declared)
    if served is None or trial.cut:
        return None
    refused = found.overflow if trial is served else trial
    least = served.tokens + served.output
    most = refused.tokens + refused.facts["slack"] + min(refused.output, served.output) - 1
    listed = listed_window(probe.preflight, probe.target.model)
    probe.judge(rules.stated_is_enforced, served.exchange, refused.exchange, least=least, most=most, listed=listed)
    probe.inconclusive("Neither a refusal nor the model list states a window.", rules.stated_is_enforced)
    if trial is not served and most - least <= 1:
        found.window, declared = Window(least, "search"), found.declared
        if probe.deep and not declared:
            publish(probe, found.window)
        return None if declared else served
    return served if trial is served else None


def _fit(found: Survey, ruler: Ruler, mode: Mode, *, accuse: bool = True) -> tuple[Trial, Trial | None]:
    """The trial that was judged, and the longest prompt that was served."""
    gauge, probe, window = found.gauge, found.gauge.probe, found.window.tokens
    cap = max(_ROOM, gauge.least_cap)
    longest = window - rules.END_MARKER - cap
    trial = gauge.fill(ruler, window - cap, mode, cap)
    if not trial.exchange.answered:  # the last token may be kept for an end marker
        probe.judge(rules.cap_overshoot, trial.exchange, window=None, speaks=False)
        trial = gauge.fill(ruler, longest, mode, cap)
    served: Trial | None = trial
    if not trial.exchange.answered:
        # The ruler may be a little off. A count from right beside the refusal leaves no doubt.
        served, trial = find_edge(gauge, trial, mode=mode)
        if served and trial.tokens + trial.facts["slack"] > longest:
            trial = served
    if trial.cut:
        probe.judge(rules.no_truncation, trial.exchange, **trial.facts)
        probe.inconclusive("Prompts are cut before they fill the window.", rules.fits_served)
    elif accuse or trial is served:
        probe.judge(rules.fits_served, trial.exchange, window=window, **trial.facts)
        if trial is served and found.window.source != "search":
            short = [probe.ask(LONG_ANSWER, mode, cap=cap)] if trial.output < cap else []
            probe.judge(rules.whole_cap, trial.exchange, *short, window=window)
    return trial, served


def _overshoot(probe: Probe, found: Survey, fitting: Trial, ruler: Ruler, mode: Mode) -> bool:
    """False where that goes wrong."""
    gauge, window = found.gauge, found.window.tokens
    bound = window if found.declared else None  # one that was searched for or quoted may bound the input alone
    speaks = bool(fitting.exchange.reply.text) and ruler is fitting.ruler
    cap = (fitting.exchange.request.cap or 0) + _OVERSHOOT
    cases = [(fitting.tokens, cap), (window, cap)] + [(fitting.tokens, window + 1)] * bool(bound and probe.thorough)
    for tokens, asked in cases if ruler is gauge.plain else cases[:1]:
        trial = gauge.fill(ruler, tokens, mode, asked)
        if trial.cut:
            probe.judge(rules.no_truncation, trial.exchange, **trial.facts)
        suspect = bound and tokens < window and rules.stops_at_the_edge(trial.exchange, window)
        others = [gauge.fill(ruler, tokens + less, mode, asked).exchange for less in (4, 8) if suspect]
        judgement = probe.judge(rules.cap_overshoot, trial.exchange, *others, window=bound, speaks=speaks)
        if trial.exchange.accepted:
            probe.judge(rules.refused_before_stream, trial.exchange)
        probe.judge(rules.legacy_cap_refused, trial.exchange)
        if trial.cut or isinstance(judgement, Broken):
            return False
        found.bounds_output |= trial.exchange.refused and tokens == window
    return True


def _without_a_cap(probe: Probe, found: Survey, fitting: Trial) -> None:
    if found.declared or found.bounds_output:  # the window ends the answer, so it needs no cap
        found.gauge.require(fitting.ruler, fitting.size, _ROOM)
        uncapped = found.gauge.send(fitting.ruler, fitting.size, fitting.exchange.request.changed(cap=None))
        probe.judge(rules.default_cap_fits, fitting.exchange, uncapped.exchange)
