"""Draws a few 429s, where the profile allows its quota to be used up."""

from contextlib import suppress
from dataclasses import replace

from inferproof.stages.observations import LEAST_SAMPLES
from inferproof.stages.plan import FEW_WORDS, ProbePlan
from inferproof.stages.sender import ProbeSender, TimeSpent
from inferproof.wire.budget import BudgetSpent
from inferproof_base.errors import ConfigError

_MOST_CALLS = 150
_LONGEST_S = 4.0


def draw_refusals(sender: ProbeSender, plan: ProbePlan) -> None:
    """They end up in `sender.throttled`."""
    limit = sender.job.target.profile.rate_limit
    if limit is None or limit.requests is None or limit.requests > _MOST_CALLS:
        return
    sender.job.progress.status("Timing a 429")
    until_s = sender.elapsed_s + _LONGEST_S
    # A low-quota key that is not set costs one claim, not the waterfall.
    with suppress(BudgetSpent, TimeSpent, ConfigError):
        for _ in range(2 * limit.requests + 2 * LEAST_SAMPLES):
            if len(sender.throttled) >= 2 * LEAST_SAMPLES or sender.elapsed_s > until_s:
                return
            sender.once(replace(plan.shortest_answer(FEW_WORDS), key="rate-limit"))
