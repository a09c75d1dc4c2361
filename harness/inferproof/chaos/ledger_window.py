"""Reading the reference pipeline's ledger and quota before and after a scenario."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator

from inferproof.api.exchange import Exchange
from inferproof.chaos.history import History, LedgerWindow
from inferproof.chaos.rig import Rig
from inferproof.chaos.upstream import new_marker
from inferproof.chaos.waiting import wait_for

_TIMEOUT_S = 10.0
_SETTLING_S = 0.05  # a call is settled just after its reply


@contextlib.contextmanager
def watching_ledger(rig: Rig, history: History) -> Iterator[None]:
    ledger, upstream, marker = rig.ledger, rig.upstream, new_marker()
    if ledger is None or upstream is None:
        yield
        return

    def probe() -> tuple[Exchange, int]:
        """A call, and the place of its row. Rows are written in order, so all earlier ones are there too."""
        upstream.script.canned = True
        try:
            # The same prompt each time, so that both probes reserve the same part of the quota.
            call = rig.caller.start(stream=True, max_tokens=1, timeout_s=_TIMEOUT_S, marker=marker).exchange.result()
        finally:
            upstream.script.canned = False
        if call.answered and call.request_id:
            history.served[call.request_id] = call.started_s + call.ended_s
            wait_for(lambda: ledger.position_of(call.request_id) is not None, _TIMEOUT_S)
        position = ledger.position_of(call.request_id)
        return call, len(ledger.charges()) if position is None else position

    first_attempt = len(upstream.attempts)
    before, start = probe()
    yield
    if not rig.serving:
        return
    time.sleep(_SETTLING_S)
    after, end = probe()
    if before.answered and after.answered:
        attempts = defaultdict(list)
        for attempt in upstream.attempts[first_attempt:]:
            attempts[attempt.request_id].append(attempt.exchange())
        charges = ledger.charges()
        history.ledger_window = LedgerWindow(
            before, after, charges[start:end], {row["request_id"] for row in charges}, dict(attempts)
        )
