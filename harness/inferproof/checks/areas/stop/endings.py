"""Replies that end at the cap, and replies that end of themselves."""

from dataclasses import replace

from inferproof.api.exchange import CHAT
from inferproof.checks.check import Inconclusive, Phase, Unsupported, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER, SHORT_ANSWER
from inferproof.rules.stop import finish

_SLOW_CALL_S = 0.15


@check([finish.finish_at_cap], Phase.BASICS)
def endings_at_the_cap(probe: Probe) -> None:
    """A long answer under two small caps, in every mode."""
    probe.inconclusive("No reply ran into a cap of a few tokens.", finish.finish_at_cap)
    for mode, row in probe.legacy_crossed(parts=[False], cap=[3, 1]):
        shorter = probe.send(probe.request(LONG_ANSWER, mode, cap=row["cap"]))
        plainly_capped = all(choice.finish_reason == "length" for choice in shorter.reply.choices)
        longer = shorter if plainly_capped else probe.send(probe.request(LONG_ANSWER, mode, cap=row["cap"] + 4))
        probe.judge(finish.finish_at_cap, shorter, longer)


@check([finish.length_is_true], Phase.BASICS)
def natural_endings(probe: Probe) -> None:
    """A short answer under a roomy cap, streamed and not."""
    probe.inconclusive("No reply with usage ended before its cap.", finish.length_is_true)
    for route in probe.traits.routes:
        for delivery in {"whole": None, probe.traits.deliveries[-1]: None}:
            cap = probe.room_for(64 if route == CHAT else 24)
            probe.send(probe.request(SHORT_ANSWER, Mode(route, delivery), cap=cap))


@check([finish.no_default_cap])
def ending_without_a_cap(probe: Probe) -> None:
    """A long answer with no cap, which is left once it has outlasted the usual defaults."""
    if "stream" not in probe.traits.deliveries:
        raise Unsupported("The endpoint refuses `stream: true`, and only a stream can be left.")
    is_slow = probe.preflight.baseline.ended_s > _SLOW_CALL_S and not probe.thorough
    events = finish.SMALL_DEFAULT_CAP // (4 if is_slow else 1) + 8
    # The task has an end, in case the stream is held back and cannot be left.
    request = probe.request("Count from 1 to 240.", Mode(delivery=probe.traits.deliveries[-1]), cap=None)
    uncapped = probe.send(replace(request, leave_after_events=events))
    if probe.judge(finish.no_default_cap, uncapped) is None and uncapped.reply.finish_reason == "length":
        capped = request.with_fields(**{probe.preflight.cap_field: finish.SMALL_DEFAULT_CAP + 8})
        probe.judge(finish.no_default_cap, uncapped, probe.send(capped))
    raise Inconclusive("The answer ended by itself too soon.")
