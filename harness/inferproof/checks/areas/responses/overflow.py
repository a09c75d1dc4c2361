"""More input than the window holds, sent to /responses with leave to drop some."""

from inferproof.api.prompt import assistant, user
from inferproof.api.routes import RESPONSES
from inferproof.checks.check import Inconclusive, Phase, check
from inferproof.checks.filler import words
from inferproof.checks.packing import GREETING
from inferproof.checks.probe import Probe
from inferproof.rules.responses import requests


@check([requests.overflow], Phase.COSTLY, on=RESPONSES, alone=True)  # after the window has been found
def response_overflow(probe: Probe) -> None:
    """Send /responses more than the window holds, with `truncation: "auto"`."""
    window = probe.tally.window
    if window is None:
        raise Inconclusive("The window is not known. Set context_window in the profile.")
    size = window * 5 // 4
    if 2 * size > probe.budget.tokens_left:
        raise Inconclusive(f"It can cost {2 * size:,} tokens. Raise --budget-tokens.")
    turns = [user(words(size)), assistant("Noted."), user(GREETING)]
    request = probe.build(turns, legal=False, extra={"truncation": "auto"})
    # A 429 for the size of the request proves nothing, and waiting would not help.
    probe.judge(requests.overflow, probe.sender.once(request, size, flaw="too long a prompt"))
