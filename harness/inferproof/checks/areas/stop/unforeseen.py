"""Stops for a model whose text cannot be foreseen: pieces that any prose is bound to have."""

import re
from collections import Counter

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.checks.areas.stop.samples import with_stop
from inferproof.checks.areas.stop.strategies import DECOYS
from inferproof.checks.probe import Probe
from inferproof.rules.stop import matching

_CAP = 64
_PIECES = 5
_REPEATS_IN_DOUBT = 2
# Whichever side of a word a tokenizer puts the space on, one of these spans two tokens.
_SEAMS = (r"\w ", r" \w")


def try_common_pieces(probe: Probe) -> None:
    """Each piece goes as a bare string or behind decoys, streamed and not."""
    modes = probe.plain_modes()
    plains = [probe.ask(LONG_ANSWER, mode, cap=probe.room_for(_CAP)) for mode in modes]
    prose = "|".join(plain.reply.text for plain in plains)
    for plain in plains:
        for seam in _SEAMS if plain.request.streams else _SEAMS[:1]:
            pieces = [piece for piece, _ in Counter(re.findall(seam, prose)).most_common(_PIECES)]
            stops = [[*DECOYS[: at % 4], piece] if at else piece for at, piece in enumerate(pieces)]
            requests = [with_stop(plain.request, stop) for stop in stops]
            stopped = [probe.send(request) for request in requests]
            if any(one.reply.text.endswith(piece[0]) for one, piece in zip(stopped, pieces, strict=True)):
                stopped += map(probe.send, requests * _REPEATS_IN_DOUBT)  # a reply may end before its stop comes up
            if len(stops) > 1:
                probe.judge(matching.cut_at_match, plain, *stopped)
