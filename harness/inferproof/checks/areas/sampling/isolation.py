"""A plain call, after and beside calls with settings of their own."""

from itertools import count
from typing import Any

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Feature
from inferproof.checks.areas.stop.strategies import common_stops
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules.outcomes import declined
from inferproof.rules.rule import Broken
from inferproof.rules.sampling.effects import logit_bias
from inferproof.rules.sampling.isolation import ROUNDS_IN_PROOF, own_settings
from inferproof.rules.sampling.shape import unique_id
from inferproof.rules.usage.comparisons import prompt_stable

_BIAS = {"logit_bias": {"300": 100}}
_CAP = 14


# Early: a setting that sticks for good shows only against a call from before it was first sent.
@check([own_settings, unique_id, prompt_stable], Phase.BASICS, each_route=True)
def settings_of_other_calls(probe: Probe) -> None:
    """Send a plain call after others with `stop` and `logit_bias`, and then at the same time as they."""
    if not probe.has(Feature.STOPS):
        return
    extra = count()
    settings: list[dict[str, Any]] = [{"stops": common_stops(probe.route)[:1]}]
    if probe.route in logit_bias.routes:
        settings.append({"extra": _BIAS})

    def plain(mode: Mode) -> Request:
        """Each has a cap of its own, which no cache can serve and which the rules on usage watch."""
        return probe.build(LONG_ANSWER, mode, cap=probe.room_for(_CAP + next(extra) % 8))

    def other(mode: Mode, fields: dict[str, Any]) -> Request:
        return probe.build(f"Now: {LONG_ANSWER}", mode, cap=probe.room_for(5), **fields)

    streamed = probe.fullest_mode
    before = probe.send(plain(WHOLE))
    for fields in settings:
        evidence: list[Exchange] = []
        for _ in range(ROUNDS_IN_PROOF):
            evidence += [probe.send(other(WHOLE, fields)), probe.send(plain(WHOLE))]
            verdict = probe.judge(own_settings, before, *evidence)
            if isinstance(verdict, Broken):
                return
            if verdict or not evidence[0].answered:
                break
    evidence = []
    for _ in range(ROUNDS_IN_PROOF):
        calls = [plain(streamed), other(streamed, settings[0]), plain(WHOLE), other(WHOLE, settings[-1])]
        first, stopped, second, biased = probe.send_together(calls)
        evidence += [stopped, first, stopped, second, biased, first, biased, second]
        probe.judge(unique_id, first, stopped)
        probe.judge(prompt_stable, before, second)
        if probe.judge(own_settings, before, *evidence) or not (stopped.answered or biased.answered):
            break
    if declined(stopped) and declined(biased):
        probe.unsupported(f"`stop` and `logit_bias` are refused ({stopped.summary()}).", own_settings)
    else:
        raise Inconclusive("The model wrote no long answer.")
