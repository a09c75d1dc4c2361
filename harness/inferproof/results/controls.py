"""The proof that a server error persists has one plain request served many times. Its first reply is enough."""

from collections.abc import Sequence

from inferproof.api.exchange import Ending
from inferproof.wire.recording import StoredExchange

_FEWEST_IN_PROOF = 9  # fewer may be a call and a gateway's attempts at it, of which each matters
_KEPT_OF_A_REPEAT = ("request", "started_s", "ended_s", "ending", "status")


def repeated_controls(exchanges: Sequence[StoredExchange]) -> set[int]:
    """The positions of the exchanges that add only to the count."""
    if len(exchanges) < _FEWEST_IN_PROOF or (exchanges[0].status or 500) < 500:
        return set()
    if any(one.status == 429 for one in exchanges):  # a history of a rate limit, where each reply's headers count
        return set()
    served = [n for n, one in enumerate(exchanges) if one.status == 200 and one.ending is Ending.COMPLETE]
    controls = [n for n in served if exchanges[n].request != exchanges[0].request]
    return {n for n in controls[1:] if exchanges[n].request == exchanges[controls[0]].request}


def without_repeated_replies(exchanges: Sequence[StoredExchange]) -> list[StoredExchange]:
    """Every request stays, since `replay` sends them all."""
    again = repeated_controls(exchanges)
    return [
        StoredExchange(**{name: getattr(one, name) for name in _KEPT_OF_A_REPEAT}) if position in again else one
        for position, one in enumerate(exchanges)
    ]
