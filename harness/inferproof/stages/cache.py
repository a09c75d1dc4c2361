"""What a repeated prefix gains."""

import statistics

from inferproof.report.wording import ms
from inferproof.results.stages import CacheGain
from inferproof.stages.estimate import shift
from inferproof.stages.observations import LEAST_SAMPLES, Observations

_LEAST_MS, _LEAST_SHARE = 1.0, 0.05


def find_cache_gain(seen: Observations) -> CacheGain | None:
    if len(seen.repeated) < LEAST_SAMPLES:
        return None
    cold = [call.end_ms for call in seen.long]
    saved = shift([call.end_ms for call in seen.repeated], cold)
    counts = [call.cached_tokens for call in seen.repeated if call.cached_tokens is not None]
    gain = CacheGain(
        prompt_tokens=statistics.median_high(call.prompt_tokens for call in seen.long),
        cached_tokens=statistics.median_high(counts) if counts else None,
        cold_ms=round(statistics.median(cold), 3),
        saved=saved.figure(),
        summary="",
    )
    counted = "no cached tokens" if not gain.cached_tokens else f"{gain.cached_tokens:,} cached tokens"
    effect = {True: "saves", False: "saves nothing to speak of:", None: "has no clear effect: it saves"}
    gain.summary = (
        f"Repeating a prefix of {gain.prompt_tokens:,} tokens {effect[saves_time(gain)]} {saved} "
        f"of {ms(gain.cold_ms)}; the endpoint reports {counted}."
    )
    return gain


def saves_time(gain: CacheGain) -> bool | None:
    """None where the interval allows either."""
    noticeable_ms = max(_LEAST_MS, _LEAST_SHARE * gain.cold_ms)
    if gain.saved.low_ms > 0 and gain.saved.ms > noticeable_ms:
        return True
    return False if gain.saved.high_ms <= noticeable_ms else None
