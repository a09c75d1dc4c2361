"""A finding's curl lines, each labelled as the failure or as its control."""

import inspect
import re
from typing import NamedTuple

from inferproof.results.checks import Finding
from inferproof.rules.catalogue import all_rules
from inferproof.wire.recording import StoredExchange

# How the rules name the exchanges that they only compare with.
_CONTROLS = {
    *("plain", "control", "controls", "witness", "yardstick", "harmless", "accepted", "keyed", "stray", "twins"),
    *("whole", "short", "capped", "free", "forced", "greedy", "without", "lean", "png", "calling", "text"),
    *("alone", "singles", "fresh", "cold", "before", "enabled", "floats", "flat", "full", "written_out", "listing"),
}
_STATUS = re.compile(r"HTTP (\d{3})\b")


class Command(NamedTuple):
    label: str
    line: str


def commands(rule_id: str, finding: Finding, longest: int) -> list[Command]:
    """A comment takes the place of a line that is too long to show."""
    sent: dict[str, list[tuple[StoredExchange, bool]]] = {}
    for exchange, control in zip(finding.exchanges, _controls(rule_id, finding), strict=True):
        sent.setdefault(repr(exchange.request), []).append((exchange, control))
    controls = [all(control for _, control in times) for times in sent.values()]
    labels, failures = [], controls.count(False)
    for position, (times, control) in enumerate(zip(sent.values(), controls, strict=True)):
        step = f", request {controls[: position + 1].count(False)} of {failures}" if failures > 1 else ""
        answers = ", ".join(dict.fromkeys(f"HTTP {one.status}" if one.status else "no reply" for one, _ in times))
        repeats = f", sent {len(times):,} times" if len(times) > 1 else ""
        labels.append(f"{'The control' if control else 'The failure' + step} ({answers}{repeats})")
    labels += ["The failure"] * len(finding.curl)
    absent = "# A command of {:,} characters is left out here. inferproof replay sends its request."
    return [
        Command(label, line if len(line) <= longest else absent.format(len(line)))
        for label, line in zip(labels, finding.curl, strict=False)
    ]


def _controls(rule_id: str, finding: Finding) -> list[bool]:
    """By the status that the finding complains of or wishes for; else by the rule's own names for its evidence."""
    statuses, names = [one.status for one in finding.exchanges], _evidence_names(rule_id, finding)
    guesses = []
    if "history" not in names:  # there, every call leads up to the failure
        if got := _STATUS.search(finding.got):
            guesses.append([status != int(got[1]) for status in statuses])
        if expected := _STATUS.search(finding.expected):
            guesses.append([status == int(expected[1]) for status in statuses])
    guesses.append([name in _CONTROLS for name in names])
    return next((guess for guess in guesses if len(set(guess)) == 2), [False] * len(statuses))


def _evidence_names(rule_id: str, finding: Finding) -> list[str]:
    rule, count = None if finding.retired_rule else all_rules().get(rule_id), len(finding.exchanges)
    parameters = inspect.signature(rule.judge).parameters.values() if rule else ()
    names = [one.name for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.VAR_POSITIONAL)] or [""]
    return (names + names[-1:] * count)[:count]
