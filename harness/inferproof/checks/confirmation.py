"""Telling a failure that belongs to one request from a passing fault."""

from collections.abc import Callable, Sequence

from inferproof.api.exchange import Exchange, Request
from inferproof.rules.errors.requests import FAILURES_IN_PROOF


def confirm_failure(
    send: Callable[[Request], Exchange],
    attempts: Sequence[Exchange],
    plain: Request,
    failed: Callable[[Exchange], bool],
) -> list[Exchange]:
    """Repeat a request that failed, with the `plain` one in between, until there is proof or either changes its ways.

    Repeats come in pairs, so that an endpoint that fails every second call is not blamed for this request.
    """
    history, request = list(attempts), attempts[0].request
    failures = len(history)
    if request == plain or history[0].status == 501 or not all(map(failed, history)):
        return history
    while True:
        history.append(send(plain))
        if not history[-1].ok:
            return history
        for _ in range(2):
            history.append(send(request))
            if not failed(history[-1]):
                return history
        failures += 2
        if failures >= FAILURES_IN_PROOF:
            return history
