"""Running the checks in this process."""

from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.rules.catalogue import select_rules
from inferproof.target import Target
from inferproof.target.profile import Profile


def run_checks(profile, env=None, only=(), *, seed=0, budget=None, skip=(), routes=(), **settings):
    """The results by rule id."""
    with Job(Target(Profile(**profile), env or {}), seed=seed, budget=budget) as job:
        vars(job).update(settings, skipped=frozenset(skip))
        return {result.id: result for result in CheckRunner(job, select_rules(only, skip, routes)).settle_all()}


def accusations(results, verdicts=("fail", "warn", "error")):
    """One readable line for each result with such a verdict."""
    return [
        f"{one.verdict} {one.id}: "
        + (f"expected {one.finding.expected}; got {one.finding.got}; {one.finding.curl}" if one.finding else one.reason)
        for one in results.values()
        if one.verdict in verdicts
    ]


def missed(results):
    """The rules that a defect should have broken, and did not."""
    return [
        f"{one.id}: {one.verdict} ({one.reason or (one.finding and one.finding.got)})"
        for one in results.values()
        if one.verdict != ("fail" if one.level == "MUST" else "warn")
    ]
