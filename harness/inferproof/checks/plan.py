"""What a check would do, for --dry-run. Nothing is sent."""

from inferproof.checks.check import Phase
from inferproof.checks.schedule import checks_for
from inferproof.job import Job
from inferproof.report.wording import counted
from inferproof.rules.catalogue import Selection
from inferproof.vocabulary import Area
from inferproof.wire.budget import MOST_OVERFLOW_TOKENS


def describe_plan(job: Job, rules: Selection) -> str:
    checks, profile, budget = checks_for(rules), job.target.profile, job.budget
    model = job.target.model or "the only one served"
    lines = [f"Would check {job.target.base_url} (model: {model}) against {counted(len(rules), 'rule')}:"]
    lines += [f"  {check.name}: {check.description}" for check in checks]
    limit = f"It would spend at most {budget.max_tokens:,} tokens and {budget.max_requests:,} requests"
    if profile.prices and (highest_price := max(profile.prices.input or 0, profile.prices.output or 0)):
        limit += f", which is at most {highest_price * budget.max_tokens / 1_000_000:.2f} {profile.prices.currency}"
    lines.append(f"{limit}.")
    areas = {rule.area for rule in rules}
    if Area.CONTEXT_WINDOW in areas and not budget.tokens_stated:
        lines.append(
            f"A stated window beyond that gets a prompt of up to {MOST_OVERFLOW_TOKENS:,} tokens on top, which is "
            "billed only if it is wrongly served. --budget-tokens rules that out."
        )
    if Area.RATE_LIMIT in areas and not profile.rate_limit:
        lines.append("Without [rate_limit] in a profile, no limit would be provoked.")
    if Area.MODERATION in areas and not profile.moderation:
        lines.append("Without [moderation] in a profile, no filter would be provoked.")
    if profile.rate_limit and any(check.phase is Phase.EXHAUSTING for check in checks):
        variable = profile.rate_limit.api_key_env or job.target.key_variable
        lines.append(f"It would use up the quota of the key in {variable} for a few windows.")
    return "\n".join([*lines, "Nothing was sent."])
