"""Whether a run measured what it was asked to."""

from collections.abc import Iterator, Sequence

from inferproof.results.checks import CheckResult
from inferproof.results.gaps import HIGHER_PLAN, Gap
from inferproof.results.report import Report
from inferproof.vocabulary import Area, Verdict

JUDGED = (Verdict.PASS, Verdict.WARN, Verdict.FAIL)
# The other rules of these promises, about headers or the shape of an error, can hold while nothing is enforced.
_CORE_RULES = {
    Area.RATE_LIMIT: ("rate-limit.requests", "rate-limit.tokens", "rate-limit.concurrency"),
    Area.CONTEXT_WINDOW: ("context-window.overflow-refused",),
    Area.MODERATION: ("moderation.input-blocked", "moderation.output-blocked"),
}
_DECLARED_BY = {Area.RATE_LIMIT: "rate_limit", Area.MODERATION: "moderation"}


def core_rules(area: Area, results: Sequence[CheckResult]) -> list[CheckResult]:
    """Those of which one must have evidence for the area to count as tested."""
    inside = [result for result in results if result.area is area]
    return [result for result in inside if result.id in _CORE_RULES.get(area, ())] or inside


def stops(report: Report) -> list[Gap]:
    """Parts that could not run to their end, and rules that inferproof failed to apply."""
    found = [_from_message(f"{problem.part} could not finish: {problem.message}") for problem in report.problems]
    if crashed := [result for result in report.owed if result.verdict is Verdict.ERROR]:
        more = f" and {len(crashed) - 1:,} more" if len(crashed) > 1 else ""
        found.append(_from_message(f"{crashed[0].id}{more} could not be judged: {crashed[0].reason}"))
    return found


def shortfalls(report: Report) -> list[Gap]:
    """Where a part ran to its end without measuring what was asked."""
    found = [*report.gaps, *(report.load.gaps if report.load else []), *_silent_damage(report)]
    if not (report.gaps or report.problems or report.interrupted):  # each of these explains what else is missing
        found += [*_untested_promises(report), *_nothing_judged(report), *_unknown_clients(report)]
    return found


def gaps(report: Report) -> list[Gap]:
    return stops(report) + shortfalls(report)


def _from_message(message: str) -> Gap:
    """An error's last line is its way out."""
    lines = message.strip().splitlines()
    return Gap(cause=" ".join(lines[:-1] or lines), cure=lines[-1].strip() if len(lines) > 1 else "")


def _untested_promises(report: Report) -> Iterator[Gap]:
    """A profile may leave out limits and canaries. What it does declare, the user wants tested."""
    checks = report.checks or []
    for area, ids in _CORE_RULES.items():
        broken = any(result.breaches and result.verdict is Verdict.FAIL for result in checks if result.area is area)
        if broken or (area in _DECLARED_BY and not report.target.profile.get(_DECLARED_BY[area])):
            continue
        core = [result for result in checks if result.id in ids]
        open_ = [result for result in core if result.verdict is Verdict.INCONCLUSIVE and not result.masked]
        if not report.target.profile.get("context_window"):  # then a window that the key cannot reach is no promise
            open_ = [result for result in open_ if HIGHER_PLAN not in (result.reason or "")]
        over_budget = [result for result in open_ if "--budget" in (result.reason or "")]
        if over_budget or (open_ and not any(result.verdict in JUDGED or result.masked for result in core)):
            first = (over_budget or open_)[0]
            yield Gap(cause=f"{first.id} could not be tested.", cure=first.reason or "")


def _unknown_clients(report: Report) -> Iterator[Gap]:
    for one in report.clients:
        if one.required and one.verdict == "unknown":
            cause = f"The profile requires {one.id}, whose verdict on {one.route} is unknown."
            yield Gap(cause=cause, cure=one.reason or "")


def _nothing_judged(report: Report) -> Iterator[Gap]:
    """`unsupported` is an answer. A part that got no answer at all has not passed."""
    for name, results in (("rule", report.checks), ("fault scenario", report.faults)):
        if results and all(result.verdict is Verdict.INCONCLUSIVE for result in results):
            yield Gap(cause=f"No {name} could be judged.", cure=results[0].reason or "")


def _silent_damage(report: Report) -> Iterator[Gap]:
    """A proxy that only relays may be blameless. Yet nothing then shows that clients are safe behind it."""
    names = [f.id for f in report.faults or [] if f.misled_calls and not f.known_failure and f.verdict != Verdict.FAIL]
    if names:
        more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        yield Gap(
            cause=f"Under {names[0]}{more}, a damaged reply looked complete, and no rule could tell whose fault it is.",
            cure="Have the gateway end such a reply with an error, or accept the scenario with inferproof baseline.",
        )
