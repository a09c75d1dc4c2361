"""The waterfall of a black box, from the client's clock alone.

The names of the entries depend on which probes the server refuses and in what order, not on their times, so
that two runs can be compared.
"""

import statistics
from dataclasses import dataclass

from inferproof.report.wording import ms
from inferproof.stages.depths import Mark, refusal_slope, spans, usable_marks
from inferproof.stages.estimate import ZERO, Estimate, median, slope
from inferproof.stages.generation import Generation, divide
from inferproof.stages.observations import Observations
from inferproof.stages.part import Part
from inferproof.stages.rung import Rung
from inferproof.vocabulary import Stage
from inferproof.wire.timing import NETWORK, joined

_SET_UP = {
    "dns": "Looking up the host; a resolver's cache counts.",
    "connect": "The TCP handshake, paid once for a connection.",
    "tls": "The TLS handshake, paid once for a connection.",
}
_NOTICEABLE_MS = 5.0
_MOST_OF_PREFILL = 0.8


@dataclass(frozen=True)
class Inference:
    parts: list[Part]
    generation: Generation
    prompt_tokens: int
    prompt_slope: Estimate | None  # of the time to the first token
    prefill_slope: Estimate | None  # the same, less what the stages up to the window check take for a token
    round_trip: Estimate
    marks: list[Mark]
    spans: list[Estimate]  # for each mark
    holders: list[str]  # for each mark, the part that its span went to
    slow_rungs: list[Rung]
    late_overflow: bool  # an overflow costs as much for each token as a prompt that is served

    def holder(self, stage: str) -> Part:
        return next(part for part in self.parts if stage in part.stages)

    def depth(self, stage: Stage) -> Estimate | None:
        """The server's time up to that stage's last check."""
        found = [index for index, mark in enumerate(self.marks) if mark.rung and mark.rung.stage is stage]
        return sum(self.spans[: found[-1] + 1], ZERO) if found else None


def infer(seen: Observations) -> Inference:
    generation = divide(seen)
    prompt_tokens = statistics.median_high(call.prompt_tokens for call in seen.usual)
    prompt_slope, counting = _prompt_slope(seen), refusal_slope(seen)
    late_overflow = (
        prompt_slope is not None
        and counting.value > _MOST_OF_PREFILL * prompt_slope.value
        and counting.value * seen.long[0].prompt_tokens > _NOTICEABLE_MS
    )
    ladder = [rung for rung in seen.ladder if not (late_overflow and rung.stage is Stage.TOKENIZER)]
    first_token = Mark(None, generation.before_ms, generation.before_error)
    marks, slow_rungs = usable_marks(ladder, first_token, prompt_tokens, counting)
    prefill_slope = prompt_slope and (prompt_slope - (ZERO if late_overflow else counting)).at_least(0)

    parts = [Part(name, median(times), "measured", _SET_UP[name]) for name, times in seen.connections_ms.items()]
    round_trip = median(seen.connections_ms["connect"]) if parts else ZERO
    if parts:
        parts.append(Part(NETWORK, round_trip, "measured", "One round trip, as long as the TCP handshake's."))
    times, holders = spans(marks, round_trip), _holders(marks, generation)
    for name in sorted(set(holders), key=lambda name: (name == holders[-1], holders.index(name))):
        held = [index for index, holder in enumerate(holders) if holder == name]
        how = " ".join(_describe(marks, index, times[index] if len(held) > 1 else None) for index in held)
        per_token = prefill_slope if name == holders[-1] else None
        parts.append(Part(name, sum((times[index] for index in held), ZERO), "inferred", how, per_token))
    if generation.per_token:
        parts.append(Part("decode", generation.decode, "inferred", generation.how, generation.per_token))
    if generation.after_ms:
        how = "From the last token to the end of the stream."
        parts.append(Part("postprocess+billing", median(generation.after_ms), "inferred", how))
    return Inference(
        parts,
        generation,
        prompt_tokens,
        prompt_slope,
        prefill_slope,
        round_trip,
        marks,
        times,
        holders,
        slow_rungs,
        late_overflow,
    )


def _prompt_slope(seen: Observations) -> Estimate | None:
    shown = all(call.chunks_ms for call in seen.one_token + seen.long)
    short, long = (
        [(call.prompt_tokens, call.first_ms if shown else call.end_ms) for call in group]
        for group in (seen.one_token, seen.long)
    )
    return slope(short, long)


def _holders(marks: list[Mark], generation: Generation) -> list[str]:
    """A span belongs to the stage whose check ends it, with two exceptions.

    The router looks the model up early but makes a call wait for a slot after every check, where nothing tells it
    from prefill. The balancer refuses nothing, and goes with whatever is checked first after the gateway.
    """
    checked = [mark.rung.stage for mark in marks if mark.rung]
    after_gateway = [stage for stage in checked if stage is not Stage.GATEWAY]
    groups: dict[str, set[str]] = {stage: {stage} for stage in checked if stage is not Stage.ROUTER}
    if after_gateway[:1] == [Stage.TOKENIZER]:
        groups[Stage.TOKENIZER].add(Stage.BALANCER)
    rest = set(map(str, Stage)).difference(*groups.values())
    if generation.per_token:
        rest.remove(Stage.DECODE)
    if generation.after_ms:
        rest -= {Stage.POSTPROCESS, Stage.BILLING}
    return [*(joined(groups.get(stage, rest)) for stage in checked), joined(rest)]


def _describe(marks: list[Mark], index: int, time: Estimate | None) -> str:
    def moment(mark: Mark) -> str:
        return f"the '{mark.rung.probe}' probe" if mark.rung else "the first token"

    start = moment(marks[index - 1]) if index else "the round trip"
    return f"From {start} to {moment(marks[index])}" + (f": {ms(time.value)}." if time else ".")
