"""Completions in every mode, with and without log probabilities."""

from inferproof.checks.check import Phase, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER, SHORT_ANSWER
from inferproof.rules.catalogue import rules_in
from inferproof.rules.sampling import shape
from inferproof.rules.sampling.logprobs import logprobs
from inferproof.wire.exchange import CHAT


@check(rules_in(shape), Phase.BASICS)
def completion_shapes(probe: Probe) -> None:
    """Ask for answers that end by themselves and at the cap, in every mode."""
    exchanges = []
    rows = probe.crossed(delivery=probe.traits.deliveries[:2], parts=[False], ends_itself=[True, False])
    for number, (mode, row) in enumerate(rows):
        prompt, cap = (SHORT_ANSWER, probe.room_for(12)) if row["ends_itself"] else (LONG_ANSWER, 4)
        # Prompts differ, since a cache may rightly repeat a reply with its id.
        exchanges.append(probe.send(probe.request(f"Task {number}. {prompt}", mode, cap=cap)))
    probe.judge(shape.unique_id, *exchanges)
    for route in probe.traits.routes:
        several = probe.send(probe.request(LONG_ANSWER, Mode(route, n=3), cap=2, greedy=False))
        if several.refused:
            probe.unsupported(f"`n` is refused ({several.summary()}).", shape.choices)
    probe.inconclusive("No answer ended by itself within its cap.", shape.control_tokens)


@check([logprobs])
def log_probabilities(probe: Probe) -> None:
    """Ask for log probabilities, with and without alternatives, in every mode."""
    for mode, row in probe.crossed(delivery=probe.traits.deliveries[:2], parts=[False], alternatives=[0, 3]):
        count = row["alternatives"]
        on_chat = {"logprobs": True} | ({"top_logprobs": count} if count else {})
        fields = on_chat if mode.route == CHAT else {"logprobs": count}
        exchange = probe.send(probe.request(LONG_ANSWER, mode, cap=probe.room_for(6), **fields))
        if exchange.refused or exchange.status == 501:
            probe.unsupported(f"`logprobs` is refused ({exchange.summary()}).", logprobs)
