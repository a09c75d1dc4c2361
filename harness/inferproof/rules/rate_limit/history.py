"""Reading a history of calls on one key: what became of each, when, and what it can have been charged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.prompt import Text
from inferproof.api.refusal import speaks_of_rate
from inferproof.api.values import as_dict, as_str
from inferproof.rules.rate_limit.envelope import Charge, Envelope
from inferproof.wire.quota import Kind

CHARACTERS_PER_TOKEN = 4  # the usual guess of a limiter that does not tokenize
_LOWEST_ESTIMATE = 0.9
_ESTIMATE_SLACK = 1.2


def served(call: Exchange) -> bool:
    if not call.request.generates:
        return call.ok and bool(as_dict(call.reply.json).get("data"))
    return call.answered or (call.accepted and call.ending is Ending.LEFT and call.reply.error is None)


def limited(call: Exchange) -> bool:
    return call.status == 429 or speaks_of_rate(call.reply.error)


def decided_s(call: Exchange) -> float:
    """By when the limiter had surely ruled. Headers do not prove it: a server may send them and then queue."""
    return call.started_s + (call.reply.token_times_s[0] if call.reply.token_times_s else call.ended_s)


def finished_s(call: Exchange) -> float:
    return call.started_s + call.ended_s


def alone(history: Sequence[Exchange]) -> list[Exchange]:
    """The calls that overlapped no other, in order."""
    calls = sorted(history, key=lambda call: call.started_s)
    lone, busy_until_s = [], -math.inf
    for call, next_s in zip(calls, [*(call.started_s for call in calls[1:]), math.inf], strict=False):
        if busy_until_s <= call.started_s and finished_s(call) <= next_s:
            lone.append(call)
        busy_until_s = max(busy_until_s, finished_s(call))
    return lone


def mode_of(call: Exchange) -> str:
    return f"{'streamed' if call.request.streams else 'unstreamed'} {call.request.path}"


def characters(request: Request) -> int:
    if not request.generates:
        return len(as_str(request.json.get("input")))
    return sum(len(part.text) for part in request.prompt.all(Text))


@dataclass(frozen=True)
class Terms:
    """The declared limits, and what the endpoint counted for a sample prompt. Rules take these as facts."""

    requests: int | None
    tokens: int | None
    window_s: float
    density: float = 1 / CHARACTERS_PER_TOKEN  # tokens for each character
    overhead: int = 16  # tokens that the chat template adds
    counts_output: bool = True

    def limit(self, kind: Kind) -> int:
        return (self.requests if kind == "requests" else self.tokens) or 0

    @property
    def lag_s(self) -> float:
        """How long after a reply its tokens may still be unbooked."""
        return min(max(self.window_s / 60, 0.04), 2.0)

    def least(self, call: Exchange, kind: Kind) -> int:
        """The lowest fair charge for a served call: by count or by guess, without cached tokens, the larger side."""
        if kind == "requests":
            return 1
        counts, length = call.reply.counts, characters(call.request)
        prompt = length * min(self.density, 1 / CHARACTERS_PER_TOKEN)
        if counts.prompt:
            prompt = min(length / CHARACTERS_PER_TOKEN, counts.prompt - counts.cached)
        output = min(counts.completion, call.request.cap or 0)
        return int(_LOWEST_ESTIMATE * max(prompt, output * self.counts_output))

    def likely(self, request: Request, kind: Kind) -> int:
        """The prompt by count or by guess, whichever is larger, and the whole cap."""
        if kind == "requests":
            return 1
        prompt = self.overhead + characters(request) * max(self.density, 1 / CHARACTERS_PER_TOKEN)
        return math.ceil(prompt) + (request.cap or 0) * request.choice_count

    def most(self, request: Request, kind: Kind) -> int:
        """The highest fair charge: a limiter may guess from the length of the whole body."""
        by_body = len(request.body) // CHARACTERS_PER_TOKEN + (request.cap or 0) * request.choice_count
        return max(self.likely(request, kind), by_body if kind == "tokens" else 1)

    def underrated(self, call: Exchange) -> bool:
        """The endpoint counted far more tokens than the call was expected to take."""
        counted = call.reply.counts.prompt + call.reply.counts.completion if self.tokens else 0
        return counted > _ESTIMATE_SLACK * self.most(call.request, "tokens")

    def share(self, request: Request) -> float:
        """The most that a call takes of whichever quota it strains more."""
        requests = 1 / self.requests if self.requests else 0
        return max(requests, self.most(request, "tokens") / self.tokens if self.tokens else 0)

    def used(self, history: Sequence[Exchange], kind: Kind) -> float:
        """The share of one quota that the served calls may have taken."""
        return sum(self.most(call.request, kind) for call in history if served(call)) / (self.limit(kind) or math.inf)

    def envelope(self, kind: Kind) -> Envelope:
        return Envelope(self.limit(kind), self.window_s, late=kind == "tokens")

    def charges(self, history: Sequence[Exchange], kind: Kind) -> list[Charge]:
        calls = [call for call in history if served(call)]
        if kind == "requests":
            return [Charge(call.started_s, decided_s(call)) for call in calls]
        return [Charge(call.started_s, finished_s(call) + self.lag_s, self.least(call, kind)) for call in calls]

    def explains(self, history: Sequence[Exchange], kind: Kind) -> bool:
        """Whether some correct limiter could have served these calls."""
        envelope, charges = self.envelope(kind), self.charges(history, kind)
        if kind == "requests" and self._refused_with_a_bucket_refilled(history):
            return envelope.fits_windows(charges)
        return envelope.explains(charges)

    def _refused_with_a_bucket_refilled(self, history: Sequence[Exchange]) -> bool:
        """No bucket does that, not even one that began empty and counts refused calls."""
        lone, each = set(alone(history)), 1 / self.limit("requests")
        taken, since_s = 1.0, math.inf
        for call in sorted(history, key=finished_s):
            taken = max(0.0, taken - max(0.0, call.started_s - since_s) / self.window_s)
            for_requests = call in lone and limited(call) and taken < 0.9 - 2 * each
            if for_requests and self.used([one for one in history if one.started_s < call.started_s], "tokens") < 0.8:
                return True
            taken, since_s = min(taken + each, 1.0) if served(call) else taken + each, finished_s(call)
        return False

    def window_before(self, call: Exchange, history: Sequence[Exchange]) -> list[Exchange]:
        since_s = call.started_s - self.window_s
        return [other for other in history if since_s < finished_s(other) and other.started_s < call.started_s]
