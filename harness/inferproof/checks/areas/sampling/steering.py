"""Parameters that push a greedy answer off its course: `logit_bias` and the penalties."""

from collections.abc import Iterator

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.api.exchange import Exchange
from inferproof.checks.areas.sampling.effects import OPEN_PROMPTS
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.rules.outcomes import declined
from inferproof.rules.rule import Broken
from inferproof.rules.sampling import effects
from inferproof.rules.sampling.bans import forced_token, token_ban
from inferproof.rules.sampling.chance import penalties

_BIASED_TOKENS = (88, 300, 1100)  # ordinary tokens in most vocabularies, though no one of them is in all
_PENALTIES = ("frequency_penalty", "presence_penalty")
_FIRST_CAP, _PROVING_CAP = 24, 64


@check([effects.logit_bias], each_route=True)
def biased_tokens(probe: Probe) -> None:
    """Give one token a bias of 100, and see whether the model still writes prose."""
    cap = probe.room_for(16)
    plain = probe.ask(LONG_ANSWER, cap=cap)
    for mode in probe.plain_modes():
        biased: list[Exchange] = []
        for exchange in _biased(probe, mode, cap):
            if declined(exchange):
                probe.unsupported(f"`logit_bias` is refused ({exchange.summary()}).", effects.logit_bias)
                break
            biased.append(exchange)
            if verdict := probe.judge(effects.logit_bias, plain, *biased):
                if isinstance(verdict, Broken):
                    return
                break


def _biased(probe: Probe, mode: Mode, cap: int) -> Iterator[Exchange]:
    for token in _BIASED_TOKENS:
        yield probe.ask(LONG_ANSWER, mode, cap=cap, extra={"logit_bias": {"70": -1, str(token): 100}})


@check([token_ban], each_route=True)
def banned_tokens(probe: Probe) -> None:
    """Learn a token's text from a bias of 100, then dictate it under a bias of -100."""
    for token in map(str, _BIASED_TOKENS[1:]):
        forced = probe.ask(LONG_ANSWER, cap=4, logprobs=0, extra={"logit_bias": {token: 100}})
        if declined(forced):
            raise Unsupported(f"`logit_bias` or `logprobs` is refused ({forced.summary()}).")
        if probe.capabilities.thinking_tokens:
            raise Inconclusive("The model reasons, so a forced token would not reach its answer.")
        if text := forced_token(forced):
            free = probe.ask(f"Repeat exactly: 1{text} 2{text} 3{text}", cap=10, logprobs=0)
            if probe.judge(token_ban, forced, free, probe.send(free.request.with_fields(logit_bias={token: -100}))):
                return
    raise Inconclusive("It needs log probabilities, a bias of 100 that works, and a model that repeats a text.")


@check([penalties], each_route=True)
def penalised_repeats(probe: Probe) -> None:
    """Reward and punish repeated tokens as far as the API allows, and see whether a greedy answer changes."""
    if not probe.capabilities.repeatable:
        if declined(tried := probe.ask(LONG_ANSWER, cap=2, extra={_PENALTIES[0]: 1})):
            raise Unsupported(f"`{_PENALTIES[0]}` is refused ({tried.summary()}).")
        raise Inconclusive("The model is not repeatable, so a change in its text proves nothing.")
    plain: dict[tuple[str, int], Exchange] = {}

    def pair(mode: Mode, prompt: str, cap: int, **fields: int) -> list[Exchange]:
        if (key := (prompt, cap)) not in plain:
            plain[key] = probe.ask(prompt, cap=probe.room_for(cap))
        return [plain[key], probe.ask(prompt, mode, cap=probe.room_for(cap), extra=fields)]

    deliveries = probe.capabilities.deliveries[:2]
    for mode, row in probe.crossed(deep=probe.deep, delivery=deliveries, n=[1], parts=[False], name=_PENALTIES):
        name, evidence = row["name"], list[Exchange]()
        longer = [(prompt, _PROVING_CAP, value) for prompt in OPEN_PROMPTS for value in (-2, 2)]
        for prompt, cap, value in [(LONG_ANSWER, _FIRST_CAP, -2), *longer]:
            evidence += pair(mode, prompt, cap, **{name: value})
            if declined(evidence[-1]):
                probe.unsupported(f"`{name}` is refused ({evidence[-1].summary()}).", penalties)
                break
            if verdict := probe.judge(penalties, *evidence, name=name):
                if isinstance(verdict, Broken):
                    return
                break
    raise Inconclusive("The answers were too short, or too certain, for a penalty to have to show.")
