"""Replies that end at the cap, and replies that end of themselves."""

from dataclasses import replace

from inferproof.api.capabilities import LONG_ANSWER, SHORT_ANSWER
from inferproof.api.prompt import Feature
from inferproof.checks.check import Inconclusive, Phase, Unsupported, check
from inferproof.checks.probe import Probe
from inferproof.rules.stop import finish

_SLOW_CALL_S = 0.15
_FRAMING_EVENTS = 12  # that open and close a stream, and hold no token


@check([finish.finish_at_cap], Phase.BASICS, each_route=True)
def endings_at_the_cap(probe: Probe) -> None:
    """A long answer under two small caps, in every mode."""
    probe.inconclusive("No reply reached a max_tokens of a few tokens.", finish.finish_at_cap)
    for mode, row in probe.crossed(deep=probe.deep, parts=[False], cap=[3, 1]):
        shorter = longer = probe.ask(LONG_ANSWER, mode, cap=row["cap"])
        if any(choice.finish_reason != "length" for choice in shorter.reply.choices):
            longer = probe.ask(LONG_ANSWER, mode, cap=(shorter.request.cap or 0) + 4)
        probe.judge(finish.finish_at_cap, shorter, longer)


@check([finish.length_is_true], Phase.BASICS, each_route=True)
def natural_endings(probe: Probe) -> None:
    """A short answer under a roomy cap, streamed and not."""
    probe.inconclusive("No reply with usage ended before max_tokens.", finish.length_is_true)
    cap = probe.room_for(64 if probe.has(Feature.ROLES) else 24)
    for mode in probe.whole_and_fullest():
        probe.ask(SHORT_ANSWER, mode, cap=cap)


@check([finish.no_default_cap], each_route=True)
def ending_without_a_cap(probe: Probe) -> None:
    """A long answer with no cap, which is left once it has outlasted the usual defaults."""
    if not probe.capabilities.streams:
        raise Unsupported("The endpoint refuses `stream: true`, and only a stream can be left.")
    is_slow = probe.capabilities.baseline.ended_s > _SLOW_CALL_S and not probe.thorough
    events = finish.SMALL_DEFAULT_CAP // (4 if is_slow else 1) + _FRAMING_EVENTS
    # The task has an end, in case the stream is held back and cannot be left.
    task, mode = "Count from 1 to 240.", probe.fullest_mode
    uncapped = probe.send(replace(probe.build(task, mode, cap=None), leave_after_events=events))
    if probe.judge(finish.no_default_cap, uncapped) is None and uncapped.reply.finish_reason == "length":
        probe.judge(finish.no_default_cap, uncapped, probe.ask(task, mode, cap=finish.SMALL_DEFAULT_CAP + 8))
    raise Inconclusive("The answer ended by itself too soon.")
