"""What a model answers to fixed prompts, twice each, and how much its own answers vary."""

from dataclasses import dataclass
from statistics import median

from pydantic import BaseModel, Field

from inferproof.rules.identity.samples import Sample, distance, parts_at


@dataclass(frozen=True)
class Noise:
    """Between a greedy call alone, and the same call with a warm cache beside others."""

    pairs: int  # that both had text
    parted: int  # those whose texts differ
    agreed_characters: int  # in all pairs, up to where each parted or ended
    usual_nats: float | None  # the median `distance`; None without log probabilities
    most_nats: float | None

    def chance_of_parting(self, characters: int) -> float:
        """That two greedy texts differ within so many characters. Never 0: a fingerprint cannot show that."""
        rate = (self.parted + 1) / (self.agreed_characters + self.parted + 1)
        return 1 - (1 - rate) ** characters


class Fingerprint(BaseModel):
    route: str
    greedy: bool = Field(description="False if `temperature: 0` was refused, so that the texts are sampled.")
    thinks: bool = False
    samples: dict[str, tuple[Sample, Sample]] = Field(
        max_length=256, description="By prompt: the call alone, then again beside others."
    )

    @property
    def noise(self) -> Noise:
        spoken = [pair for pair in self.samples.values() if all(one.text for one in pair)]
        places = [(parts_at(*pair), min(len(one.text) for one in pair)) for pair in spoken]
        nats = [found for pair in self.samples.values() if (found := distance(*pair)) is not None]
        return Noise(
            pairs=len(spoken),
            parted=sum(at is not None for at, _ in places),
            agreed_characters=sum(length if at is None else at for at, length in places),
            usual_nats=median(nats) if nats else None,
            most_nats=max(nats, default=None),
        )
