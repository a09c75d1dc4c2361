"""Sampling parameters, each against a call that shows what it would be without."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, count
from typing import Any

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.checks.check import Unsupported, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules.rule import AnyRule
from inferproof.rules.sampling import chance, effects
from inferproof.rules.sampling.effects import PROMPTS_IN_PROOF, STEADY_IN_PROOF, VARIED_IN_PROOF, alike, differ, output

OPEN_PROMPTS = (LONG_ANSWER, "Invent a long list of odd names for boats.", "Write a long poem on any subject.")
_SPARE_PROMPTS = ("Describe a dream at length.", "Make up a long legend.")  # an answer can be too short to compare
_SeedTrial = tuple[list[Exchange], list[Exchange]]  # calls with one seed, and greedy ones
_CAP, _LONG_CAP = 10, 64
_DRAWS_FOR_TEXT = 4
_NO_CHOICE = "The answers were too short, or only an echo or a set phrase, so sampling had nothing to vary."
_NOT_REPEATABLE = "No setting gave the same text every time while a high temperature varied it."


def _heat(probe: Probe) -> float:
    hottest = next(high for name, _, high in probe.route.ranges if name == "temperature")
    for heat in dict.fromkeys((min(1.5, hottest), 1.0)):
        exchange = probe.ask(LONG_ANSWER, cap=1, greedy=False, temperature=heat)
        if exchange.accepted:
            return heat
    raise Unsupported(f"`temperature` is refused ({exchange.summary()}).")


@check(
    [
        *(effects.temperature, effects.zero_temperature, effects.top_p, effects.top_k, effects.independent_choices),
        *(chance.seed, chance.fresh_draws),
    ],
    each_route=True,
)
def temperature_and_truncation(probe: Probe) -> None:
    """Compare greedy settings with each other and with a high temperature, seeded and not."""
    heat, modes = _heat(probe), probe.plain_modes()
    settings = _Settings(probe, heat)
    for mode in modes:
        settings.judge_temperature(mode)
    if not probe.broken(effects.temperature):
        settings.judge_chance(modes)
    _judge_seeds(probe, settings.seed_trials, heat)
    # A route hands its options on in one place, and only the engine's side differs between the modes.
    for mode in modes if probe.deep else modes[-1:]:
        for rule, options in settings.greedy.items():
            settings.judge_greedy(mode, rule, options)
    settings.judge_greedy(WHOLE, effects.top_p, {"temperature": heat, "top_p": 0})
    probe.inconclusive(_NO_CHOICE, effects.temperature, effects.independent_choices, chance.fresh_draws)
    probe.inconclusive(_NOT_REPEATABLE, effects.zero_temperature, effects.top_p, effects.top_k, chance.seed)
    if 2 not in probe.capabilities.choice_counts:
        probe.unsupported("`n` is refused, or has no effect.", effects.independent_choices)
        return
    for mode, seeded in [*((mode, False) for mode in modes), *((mode, True) for mode in modes[: 1 + probe.thorough])]:
        replies: list[Exchange] = []
        for seed in range(1, PROMPTS_IN_PROOF + 1):
            replies.append(
                settings.ask(replace(mode, n=2), {"temperature": heat, "seed": seed * 1000 if seeded else None})
            )
            if probe.judge(effects.independent_choices, *replies) or not replies[-1].accepted:
                break


def _judge_seeds(probe: Probe, trials: list[_SeedTrial], heat: float) -> None:
    """A seed is owed only where one is seen to work: in another mode, or on another route."""
    pairs = chain((seeded[:2] for seeded, _ in trials), _seeded_elsewhere(probe, heat) if trials else ())
    if witness := next((pair for pair in pairs if alike(*pair)), None):
        for seeded, greedy in trials:
            probe.judge(chance.seed, *witness, *seeded, *greedy, tries=len(seeded))
    elif trials:
        probe.inconclusive("`seed` repeated no text in any mode. It is only a best effort.", chance.seed)


def _seeded_elsewhere(probe: Probe, heat: float) -> Iterator[list[Exchange]]:
    for other in map(probe.on, probe.job.chosen_routes):
        if other.route is not probe.route and other.has(Feature.SEED) and other.capabilities.offered:
            caps = (other.room_for(_CAP + more) for more in (1, 2))
            yield [other.ask(LONG_ANSWER, cap=cap, greedy=False, temperature=heat, seed=1000) for cap in caps]


class _Settings:
    """The calls on one route.

    Repeats have caps of their own, so that no cache can serve them. Calls that differ in a setting share one, so
    that a cache which overlooks the setting shows.
    """

    def __init__(self, probe: Probe, heat: float) -> None:
        self._probe = probe
        self._free: dict[str, Any] = {"temperature": heat}
        self._cap = max(_CAP, probe.capabilities.least_cap)
        self._extra_tokens = count()
        self._steady: list[Exchange] | None = None
        self.seed_trials: list[_SeedTrial] = []
        self.greedy: dict[AnyRule, dict[str, Any]] = {
            effects.zero_temperature: {"temperature": 0},
            effects.top_p: self._free | {"top_p": 0.0001},
        }
        if probe.route in effects.top_k.routes:
            self.greedy[effects.top_k] = self._free | {"extra": {"top_k": 1}}
        self._reference = self._contrast(WHOLE, self.greedy[effects.zero_temperature])
        self._sampled = self._contrast(WHOLE, self._free)

    def ask(self, mode: Mode, fields: dict[str, Any]) -> Exchange:
        return self._contrast(mode, fields, cap=self._cap + 1 + next(self._extra_tokens) % 10)

    def _ask_for_text(self, mode: Mode, fields: dict[str, Any]) -> Exchange:
        """Chance can end an answer before there is enough to compare, so such a one is drawn again."""
        for _ in range(_DRAWS_FOR_TEXT):
            exchange = self.ask(mode, fields)
            if output(exchange) or not exchange.answered or not output(self._reference):
                break
        return exchange

    def _contrast(self, mode: Mode, fields: dict[str, Any], prompt: str = LONG_ANSWER, cap: int = 0) -> Exchange:
        probe = self._probe
        return probe.ask(prompt, mode, cap=probe.room_for(cap or self._cap), greedy=False, **fields)

    def judge_temperature(self, mode: Mode, **beside: Any) -> Exchange | None:
        """Returns the first call that sampled, if it was served."""
        if self._reference.refused:
            self._probe.unsupported(f"`temperature` is refused ({self._reference.summary()}).", effects.temperature)
            return None
        free = self._free | beside
        pairs = [self._reference, self._sampled if mode == WHOLE and not beside else self._contrast(mode, free)]
        if beside and not pairs[1].accepted:
            return None
        # A temperature of 1 is sure to show only in a long answer.
        prompts, cap = (OPEN_PROMPTS[1:], 0) if self._free["temperature"] > 1 else (OPEN_PROMPTS, _LONG_CAP)
        for prompt in (*prompts, *_SPARE_PROMPTS):
            if self._probe.judge(effects.temperature, *pairs):
                return pairs[1]
            pairs += [self._contrast(mode, fields, prompt, cap) for fields in ({"temperature": 0}, free)]
        self._probe.judge(effects.temperature, *pairs)
        return pairs[1]

    def judge_chance(self, modes: Sequence[Mode]) -> None:
        """Without a seed, with one in each mode, and with 0, which is easily taken for none."""
        self._judge_draws([self._varied], lambda: self.ask(WHOLE, self._free))
        if not self._probe.has(Feature.SEED):
            return
        for mode, seed in zip((modes[0], modes[-1]), (self._new_seed()["seed"], 0), strict=True):
            if (first := self.judge_temperature(mode, seed=seed)) is None:
                self._probe.unsupported("`seed` is refused.", chance.seed)
                return
            self._try_seed(mode, first)
        self._judge_draws([self._reseeded()], self._reseeded)

    def _reseeded(self) -> Exchange:
        return self._probe.send(self._varied.request.changed(**self._new_seed()))

    def _new_seed(self) -> dict[str, Any]:
        return {"seed": self._probe.rng.randrange(1, 2**31)}

    def _judge_draws(self, sampled: list[Exchange], draw: Callable[[], Exchange]) -> None:
        while not self._probe.judge(chance.fresh_draws, self._reference, *sampled):
            if len(sampled) >= STEADY_IN_PROOF or (len(sampled) > 1 and not differ(sampled[-1], self._reference)):
                return
            sampled = [*sampled, draw()]

    def _try_seed(self, mode: Mode, first: Exchange) -> None:
        if not self._probe.capabilities.repeatable:
            return
        fields = self._free | {"seed": first.request.prompt.seed}
        tried = [first if output(first) else self._ask_for_text(mode, fields), self._ask_for_text(mode, fields)]
        greedy = self._steady_calls() if differ(*tried) else [self._reference]
        while greedy and len(tried) < VARIED_IN_PROOF and _all_differ(tried[-1], tried[:-1]):
            tried.append(self._ask_for_text(mode, fields))
        if greedy:
            self.seed_trials.append((tried, greedy))

    def judge_greedy(self, mode: Mode, rule: AnyRule, fields: dict[str, Any]) -> None:
        if self._probe.broken(rule) or self._steady == []:
            return
        tried = [self._ask_for_text(mode, fields)]
        if tried[0].refused or tried[0].status == 501:
            self._probe.unsupported(f"The setting is refused ({tried[0].summary()}).", rule)
            return
        greedy = self._steady_calls() if differ(tried[0], self._reference) else [self._reference]
        while greedy and len(tried) < VARIED_IN_PROOF and _all_differ(tried[-1], [greedy[0], *tried[:-1]]):
            tried.append(self._ask_for_text(mode, fields))
        if greedy:
            self._probe.judge(rule, *tried, self._varied, *greedy, tries=len(tried))

    @cached_property
    def _varied(self) -> Exchange:
        """A call that shows that sampling changes the text. By chance the first may not."""
        draws = chain([self._sampled], (self.ask(WHOLE, self._free) for _ in range(_DRAWS_FOR_TEXT - 1)))
        return next((one for one in draws if differ(one, self._reference)), self._sampled)

    def _steady_calls(self) -> list[Exchange]:
        if self._steady is None:
            self._steady = self._seek_steady_calls()
        return self._steady

    def _seek_steady_calls(self) -> list[Exchange]:
        """Calls with a greedy setting that always gives the same text, or none if the model is not repeatable."""
        for fields in self.greedy.values():
            calls = [self.ask(WHOLE, fields)]
            while alike(calls[0], calls[-1]):
                if len(calls) == STEADY_IN_PROOF:
                    return calls
                calls.append(self.ask(WHOLE, fields))
        return []


def _all_differ(exchange: Exchange, others: list[Exchange]) -> bool:
    return all(differ(exchange, other) for other in others)
