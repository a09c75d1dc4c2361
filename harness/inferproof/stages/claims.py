"""What is commonly said about LLM calls, tested on this target. Each `evidence` states its own criterion."""

from dataclasses import dataclass

from inferproof.report.wording import measure, ms, number
from inferproof.results.stages import CacheGain, Claim, ClaimVerdict, Modes, Tail
from inferproof.stages.cache import saves_time
from inferproof.stages.estimate import ZERO, Estimate, median, shift
from inferproof.stages.inference import Inference
from inferproof.stages.observations import LEAST_SAMPLES, Observations
from inferproof.stages.part import ENGINE_STAGES, Part
from inferproof.target.profile import Prices
from inferproof.vocabulary import Stage

_VERDICTS: dict[bool | None, ClaimVerdict] = {True: "holds", False: "does not hold", None: "cannot tell"}
_NOTICEABLE_MS = 2.0

Answer = tuple[bool | None, str]


@dataclass(frozen=True)
class Evidence:
    seen: Observations
    inferred: Inference
    parts: list[Part]
    first_token: Estimate | None
    total: Estimate
    tail: Tail
    modes: Modes
    cache: CacheGain | None
    prices: Prices | None

    @property
    def engine(self) -> tuple[Estimate, Estimate]:
        """The least and the most that inference can be, given that prefill may share its entry."""
        least = most = ZERO
        for part in self.parts:
            if part.stages & ENGINE_STAGES:
                most += part.time
                by_prompt = ((part.per_token or ZERO) * self.inferred.prompt_tokens).at_most(part.time)
                least += part.time if part.stages <= ENGINE_STAGES else by_prompt
        return least, most


def judge_claims(evidence: Evidence) -> list[Claim]:
    answers = ((name, claim, *judge(evidence)) for name, claim, judge in _CLAIMS)
    return [Claim(id=name, claim=claim, verdict=_VERDICTS[held], evidence=why) for name, claim, held, why in answers]


def _decided(*, yes: bool, no: bool) -> bool | None:
    """None where the evidence allows either."""
    return True if yes else False if no else None


def _within(low: float, high: float, least: float, most: float) -> bool | None:
    return _decided(yes=least <= low and high <= most, no=high < least or low > most)


def _first_token(evidence: Evidence) -> Answer:
    time = evidence.first_token
    if time is None:
        return None, "No stream showed a token."
    size = f"{evidence.inferred.prompt_tokens:,} prompt tokens"
    return _within(time.low, time.high, 270, 600), f"{time} for {size}; 270 to 600 ms would count."


def _inference_share(evidence: Evidence) -> Answer:
    shortest, longest = evidence.engine
    least, most = (min(time_ms / evidence.total.value, 1) for time_ms in (shortest.low, longest.high))
    return _within(least, most, 0.9, 1), f"Prefill and decode are {least:.0%} to {most:.0%}; 90% or more would count."


def _overhead(evidence: Evidence) -> Answer:
    least, most = evidence.engine
    others = sum((part.time for part in evidence.parts if not part.stages & ENGINE_STAGES), ZERO)
    unexplained_ms = max(evidence.total.value - most.value - others.value, 0)
    low, high = others.low, (others + most - least).high + unexplained_ms
    return _within(low, high, 10, 40), f"All else takes {number(low, 2)} to {ms(high)}; 10 to 40 ms would count."


def _longer_prompts(evidence: Evidence) -> Answer:
    if evidence.inferred.prompt_slope is None:
        return None, "The window or the budget left no room for a longer prompt."
    cost = evidence.inferred.prompt_slope * 1000
    held = _decided(yes=cost.low > 0 and cost.value > 1, no=cost.high < _NOTICEABLE_MS)
    return held, f"Each 1,000 prompt tokens add {cost}."


def _streaming(evidence: Evidence) -> Answer:
    generation, whole = evidence.inferred.generation, evidence.seen.whole
    if len(whole) < LEAST_SAMPLES:
        return None, "The same call was not timed both streamed and whole."
    pace = generation.per_token.value if generation.per_token else 0
    totals = [call.end_ms + pace * (generation.output_tokens - call.output_tokens) for call in whole]
    saved, noticeable_ms = shift(generation.totals_ms, totals), max(_NOTICEABLE_MS, 0.05 * evidence.total.value)
    held = _decided(yes=saved.high <= noticeable_ms, no=saved.low > noticeable_ms)
    return held, f"Streaming saves {saved}; up to {ms(noticeable_ms)} would count as nothing."


def _variation(evidence: Evidence) -> Answer:
    tail, queueing, groups = evidence.tail, evidence.seen.queueing, len(evidence.modes.groups)
    text = f"Like calls: p50 {ms(tail.p50_ms)}, p99 {ms(tail.p99_ms)}, in {groups} group{'s' * (groups > 1)}."
    if queueing is None:
        return groups > 1 or None, f"{text} They were not timed under load."
    alone, loaded = queueing.steps[0], queueing.steps[-1]
    text += f" A short call takes {ms(alone.total_ms)} alone and {ms(loaded.total_ms)} among {loaded.concurrency}."
    return _decided(yes=queueing.rise is not None or groups > 1, no=not tail.stage), text


def _caching(evidence: Evidence) -> Answer:
    cache, prices = evidence.cache, evidence.prices
    if cache is None:
        return None, "No prefix was repeated often enough."
    quicker = saves_time(cache)
    if prices and prices.input is not None and prices.cached_input is not None:
        saved = (cache.cached_tokens or 0) * (prices.input - prices.cached_input)
        share = saved / (cache.prompt_tokens * prices.input) if prices.input else 0
        return share > 0 and quicker, f"{cache.summary} That takes {share:.0%} off the prompt's price."
    if prices and prices.gpu_hour is not None:
        return quicker, f"{cache.summary} At a price by the hour, time is cost."
    return None if quicker else quicker, f"{cache.summary} To judge the cost, give prices.input and .cached_input."


def _output_cost(evidence: Evidence) -> Answer:
    inferred, prices = evidence.inferred, evidence.prices
    criterion = "twice or more would count"
    if prices and prices.input is not None and prices.output:
        if not prices.input:
            return True, "Only output tokens have a price."
        ratio = float(prices.output / prices.input)
        share = ratio / (ratio + inferred.prompt_tokens / inferred.generation.output_tokens)
        text = f"An output token costs {number(ratio)} times a prompt token ({criterion})"
        return ratio >= 2, f"{text}; output is {share:.0%} of this call's price."
    prefill, decode = inferred.prefill_slope, inferred.generation.per_token
    if prefill is None or decode is None:
        return None, "Give prices.input and .output in the profile."
    text = f"An output token takes {ms(decode.value)} and a prompt token {measure(prefill.value, 'ms', 4)}"
    if not prices or prices.gpu_hour is None:
        return None, f"{text}. To judge the cost, give prices in the profile."
    margin = decode - prefill * 2
    return _decided(yes=margin.low > 0, no=margin.high < 0), f"{text}; {criterion}."


def _early_refusal(evidence: Evidence) -> Answer:
    inferred = evidence.inferred
    if inferred.late_overflow:
        return False, "For each prompt token, an overflow takes about as long to refuse as a prompt takes to serve."
    answer = median(inferred.generation.before_ms)
    refusals = {}
    if counted := inferred.depth(Stage.TOKENIZER):
        refusals["an overflow"] = counted + inferred.round_trip
    elif slow := [rung for rung in inferred.slow_rungs if rung.stage is Stage.TOKENIZER]:
        return None, f"An overflow takes {ms(median(slow[0].times_ms).value)} to refuse, longer than a first token."
    if len(evidence.seen.throttled_ms) >= LEAST_SAMPLES:
        refusals["a 429"] = median(evidence.seen.throttled_ms)
    if not refusals:
        return None, "Neither was seen. Give context_window or [rate_limit] in the profile."
    text = " and ".join(f"{name} comes after {ms(time.value)}" for name, time in refusals.items())
    text = f"The first token takes {ms(answer.value)}; {text}."
    if len(refusals) == 1:
        text += " The other was not seen."
    prefill_ms = (inferred.prefill_slope or ZERO).value * inferred.prompt_tokens
    leads = [answer - time for time in refusals.values()]
    late = prefill_ms > _NOTICEABLE_MS and any(lead.high < prefill_ms / 2 for lead in leads)
    return _decided(yes=all(lead.low > prefill_ms / 2 for lead in leads), no=late), text


_CLAIMS = (
    ("first-token", "The first token takes about 400 ms.", _first_token),
    ("inference-share", "Inference is 95% of the wait.", _inference_share),
    ("overhead", "Everything else is about 20 ms.", _overhead),
    ("prompt-length", "Longer prompts raise TTFT.", _longer_prompts),
    ("streaming", "Streaming does not shorten the total.", _streaming),
    ("variation", "Identical calls vary with routing and load.", _variation),
    ("caching", "Prompt caching cuts time and cost.", _caching),
    ("output-cost", "Output tokens dominate cost.", _output_cost),
    ("early-refusal", "A 429 or an overflow is refused before any inference.", _early_refusal),
)
