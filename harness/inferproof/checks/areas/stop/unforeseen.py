"""Stops for a model whose text cannot be foreseen: pieces that any prose is bound to have."""

import re
from collections import Counter

from inferproof.checks.areas.stop.strategies import DECOYS
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER
from inferproof.rules.stop import matching

_CAP = 64
_PIECES = 5
# Whichever side of a word a tokenizer puts the space on, one of these spans two tokens.
_SEAMS = (r"\w ", r" \w")


def try_common_pieces(probe: Probe) -> None:
    """Each piece goes as a bare string or behind decoys, streamed and not."""
    for route in probe.traits.routes:
        for delivery in probe.traits.deliveries[:2]:
            plain = probe.send(probe.request(LONG_ANSWER, Mode(route, delivery), cap=probe.room_for(_CAP)))
            for seam in _SEAMS[: 1 if delivery == "whole" else None]:
                pieces = [piece for piece, _ in Counter(re.findall(seam, plain.reply.text)).most_common(_PIECES)]
                stops = [[*DECOYS[: at % 4], piece] if at else piece for at, piece in enumerate(pieces)]
                if len(stops) > 1:
                    stopped = [probe.send(plain.request.with_fields(stop=stop)) for stop in stops]
                    probe.judge(matching.cut_at_match, plain, *stopped)
