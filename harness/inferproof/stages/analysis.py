"""From what the probes saw to the report's two sections."""

from collections.abc import Iterator

from inferproof.report.wording import ms
from inferproof.results import stages as results
from inferproof.stages.cache import find_cache_gain
from inferproof.stages.claims import Evidence, judge_claims
from inferproof.stages.cross_check import cross_check
from inferproof.stages.estimate import median
from inferproof.stages.inference import Inference, infer
from inferproof.stages.observations import Observations
from inferproof.stages.part import Part
from inferproof.stages.spread import find_modes, find_tail
from inferproof.target.profile import Prices
from inferproof.vocabulary import Stage
from inferproof.wire.timing import NETWORK


def analyse(seen: Observations, prices: Prices | None) -> tuple[list[results.StageTime], results.Latency]:
    inferred = infer(seen)
    checked = cross_check(seen, inferred)
    parts = checked.parts
    set_up = (part.time for part in parts if not part.stages and part.name != NETWORK)
    total = sum(set_up, median(inferred.generation.totals_ms))
    firsts = [call.first_ms for call in seen.usual if call.chunks_ms]
    first_token = median(firsts) if 2 * len(firsts) > len(seen.usual) else None
    call = results.TimedCall(
        prompt_tokens=inferred.prompt_tokens,
        output_tokens=inferred.generation.output_tokens,
        tokens_counted=seen.tokens_counted,
        streamed=seen.streamed,
        samples=len(seen.usual),
        first_token=first_token.figure() if first_token else None,
        total=total.figure(),
        unexplained_ms=round(total.value - sum(part.time.value for part in parts), 3),
    )
    tail, modes, cache = find_tail(seen, inferred, parts), find_modes(inferred), find_cache_gain(seen)
    latency = results.Latency(
        summary=_sentence(parts, call),
        call=call,
        ladder=[
            results.Rung(
                probe=rung.probe,
                status=rung.refusal.status or 0,
                samples=len(rung.times_ms),
                time=median(rung.times_ms).figure(),
            )
            for rung in seen.ladder
            if rung.times_ms
        ],
        cross_check=checked.section,
        tail=tail,
        modes=modes,
        cache=cache,
        queueing=seen.queueing,
        claims=judge_claims(Evidence(seen, inferred, parts, first_token, total, tail, modes, cache, prices)),
        notes=[*seen.notes, *_limits(seen, inferred, parts)],
    )
    return [part.entry() for part in parts], latency


def _sentence(parts: list[Part], call: results.TimedCall) -> str:
    largest = sorted(parts, key=lambda part: -part.time.value)
    whole_ms = max(call.total.ms, sum(part.time.value for part in parts))
    shown = largest[:1] + [part for part in largest[1:3] if part.time.value >= 0.1 * whole_ms]
    shares = ", ".join(f"{part.time.value / whole_ms:.0%} in {part.name} ({ms(part.time.value)})" for part in shown)
    size = f"{call.prompt_tokens:,} tokens in and {call.output_tokens:,} out"
    return f"A call with {size} takes {ms(call.total.ms)}: {shares}."


def _limits(seen: Observations, inferred: Inference, parts: list[Part]) -> Iterator[str]:
    if not seen.connections_ms:
        yield "No direct connection was timed, as through a proxy, so the network's time is in the first entry."
    if not seen.tokens_counted:
        yield "The endpoint's usage does not follow the prompt, so token counts are estimates."
    for rung in inferred.slow_rungs:
        yield f"The '{rung.probe}' probe takes longer than a deeper one, so it was not used."
    joined = {stage for part in parts if "prefill" in part.stages for stage in part.stages}
    if Stage.TOKENIZER in joined and not any(rung.stage is Stage.TOKENIZER for rung in seen.ladder):
        yield "No overflow was refused, so the tokenizer is not told apart. Give context_window, or a larger budget."
    if Stage.BILLING in joined:
        yield "No stream showed tokens as they were made, so what follows the last token is not told apart."
    if seen.throttled_ms and seen.queueing is None:
        yield "The rate limit left no room for the concurrency steps."
    if seen.failures:
        yield f"Failed calls were left out: {', '.join(f'{count} {cause}' for cause, count in seen.failures.items())}."
