"""What the rate-limit checks will need, for the checks that run before them."""

from inferproof.target import Target
from inferproof.target.profile import RateLimit
from inferproof_base.errors import ConfigError

SMALL_CALL_TOKENS = 40
_QUOTAS = 7  # about how many times a run uses the quota up


def tokens_needed(limit: RateLimit | None) -> int:
    if limit is None:
        return 0
    return _QUOTAS * ((limit.tokens or 0) + SMALL_CALL_TOKENS * ((limit.requests or 0) + 4 * (limit.concurrent or 0)))


def shares_main_key(target: Target) -> bool:
    try:
        return target.api_key("rate-limit") == target.api_key("main")
    except ConfigError:
        return False
