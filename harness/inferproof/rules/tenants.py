"""What one tenant sent must not show in another's bill."""

from inferproof.api.exchange import Exchange
from inferproof.rules import sources
from inferproof.rules.rule import HELD, SHOULD, Broken, Judgement, Repeat, rule
from inferproof.vocabulary import Stage


def _was_cached(exchange: Exchange, words: int) -> bool:
    """Most of the prompt's own words, and not only what a template puts before them."""
    counts = exchange.reply.counts
    return bool(exchange.ok and counts.cached and counts.prompt and counts.prompt - counts.cached < words / 2)


@rule(
    "auth.own-cache",
    SHOULD,
    "A prompt that only one tenant has sent is not in the prompt cache for another.",
    why="From cached tokens or TTFT, one tenant can tell what another has sent, piece by piece.",
    source=sources.reported("https://github.com/OWASP/AISVS/pull/210"),
    stage=Stage.PREFILL,
    repeat=Repeat.NOTHING,
    optional=True,
)
def own_cache(own: Exchange, other: Exchange, *, words: int) -> Judgement:
    """Both begin with the same new `words`, which the first one's tenant had sent before."""
    if (usage := other.reply.usage) and _was_cached(other, words):
        return Broken("no cached tokens from another tenant's prompt", f"{usage.cached} of {usage.prompt} cached")
    return HELD if usage and other.ok and _was_cached(own, words) else None
