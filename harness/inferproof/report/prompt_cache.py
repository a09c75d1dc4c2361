"""What a load says of the target's prompt cache."""

from inferproof.report.wording import measure, percent
from inferproof.results.load import PromptCache


def cache_lines(cache: PromptCache | None) -> list[str]:
    if cache is None:
        return []
    claimed = "states no cached tokens" if cache.cached_share is None else f"claims {percent(cache.cached_share)}"
    engine = "" if cache.engine_share is None else f", and its metrics count {percent(cache.engine_share)}"
    lines = [
        f"Prompt cache: {percent(cache.reusable_share)} of the input could be cached; the target {claimed}{engine}."
    ]

    def worth(time_s: float | None, cost: float | None) -> str:
        amounts = [] if time_s is None else [f"{measure(time_s, 's')} of prefill"]
        return " and ".join(amounts if cost is None else [*amounts, measure(cost, cache.currency or "")])

    saved, lost = worth(cache.saved_s, cache.saved_cost), worth(cache.lost_s, cache.lost_cost)
    return [*lines, f"Its hits saved {saved}; its misses lost {lost}."] if saved and cache.reusable_tokens else lines
