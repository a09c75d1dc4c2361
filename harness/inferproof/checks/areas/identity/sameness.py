"""The fingerprint for the report, and what its calls say of the endpoint by themselves."""

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.checks.check import Phase, check
from inferproof.checks.fingerprint import ask_twice, question, take_fingerprint
from inferproof.checks.probe import Probe
from inferproof.rules.identity import sameness
from inferproof.rules.identity.sameness import (
    answers_apart,
    clusters,
    differs_by_route,
    is_split,
    one_model,
    same_on_routes,
)

_MOST_SUSPECTS, _MOST_TAKES = 6, 12
_TOO_NOISY = "The greedy answers vary too much, or show too little, to tell one model from two."


@check([one_model], Phase.BASICS)
def fingerprint(probe: Probe) -> None:
    """Ask fixed prompts twice, for `compare`, and again where the two answers are far apart."""
    probe.job.report.fingerprint = taken = probe.shared(take_fingerprint)
    pairs = probe.shared(ask_twice)
    suspects = [prompt for prompt, pair in taken.samples.items() if sameness.two_models(*pair)]
    split: list[list[Exchange]] = []
    for tried, prompt in enumerate(suspects[:_MOST_SUSPECTS]):
        if len(split) + min(len(suspects), _MOST_SUSPECTS) - tried < sameness.SPLITS_IN_PROOF:
            break
        calls = list(pairs[prompt])
        while len(calls) < _MOST_TAKES and clusters(calls) and not is_split(calls):
            calls.append(probe.send(question(probe, prompt, len(calls))))
        split += [calls] * is_split(calls)
        if len(split) == sameness.SPLITS_IN_PROOF:
            probe.judge(one_model, *(one for calls in split for one in calls))
            return
    probe.judge(one_model, *(one for pair in pairs.values() for one in pair if one.answered))
    probe.inconclusive(_TOO_NOISY, one_model)


@check([same_on_routes], each_route=True)
def fingerprint_on_other_routes(probe: Probe) -> None:
    """Ask a few of the fingerprint's prompts on each other route, and more if the answers differ."""
    if not (reference := probe.reference(Feature.ROLES)):
        probe.unsupported("It needs two routes to compare.", same_on_routes)
        return
    probe.inconclusive(_TOO_NOISY, same_on_routes)
    pairs = list(reference.shared(ask_twice).items())[: sameness.ROUTE_PROMPTS]
    steady = {prompt: pair for prompt, pair in pairs if answers_apart(*pair) is False}
    evidence: list[Exchange] = []
    differing = 0
    for tried, (prompt, pair) in enumerate(steady.items(), 1):
        calls = [*pair, probe.send(question(probe, prompt, 0))]
        if answers_apart(calls[0], calls[2]):
            calls.append(probe.send(question(probe, prompt, 1)))
        evidence += calls
        differing += differs_by_route(calls)
        hopeless = (
            tried >= 2 * sameness.ALIKE_IN_PROOF and differing + len(steady) - tried < sameness.DIFFERING_IN_PROOF
        )
        if probe.judge(same_on_routes, *evidence) or hopeless:
            return
