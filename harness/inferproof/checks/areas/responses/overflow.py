"""More input than the window holds, sent to /responses."""

from dataclasses import replace

from inferproof.checks.areas.responses.asking import opening, request, user
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.filler import words
from inferproof.checks.packing import GREETING
from inferproof.checks.probe import Probe
from inferproof.rules.responses import requests


@check([requests.overflow], Phase.COSTLY)
def response_overflow(probe: Probe) -> None:
    """Send /responses more than the window holds, with and without truncation."""
    probe.shared(opening)
    window = probe.tally.window
    if window is None:
        raise Inconclusive("The window is not known. Set context_window in the profile.")
    size = window * 5 // 4
    if 2 * size > probe.budget.tokens_left:
        raise Inconclusive(f"It can cost {2 * size:,} tokens. Raise --budget-tokens.")
    turns = [user(words(size)), {"role": "assistant", "content": "Noted."}, user(GREETING)]
    asked = replace(request(probe, turns), legal=False)
    # One attempt each: a 429 for the size of the request proves nothing, and waiting would not help.
    for fields in ({}, {"stream": True}, {"truncation": "auto"}):
        exchange = probe.send_once(asked.with_fields(**fields), reserve=size)
        if (exchange.status or 0) >= 500:
            exchange = probe.send(exchange.request, reserve=size)
        probe.judge(requests.overflow, exchange, window=window)
        if probe.tally.score(requests.overflow).broken:
            return
