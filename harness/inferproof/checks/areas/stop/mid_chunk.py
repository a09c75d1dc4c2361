"""A stop that is known to begin inside a token, since the endpoint's own chunks show where its tokens begin."""

from collections.abc import Iterator

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.api.exchange import Exchange
from inferproof.checks.check import check
from inferproof.checks.modes import STREAM
from inferproof.checks.probe import Probe
from inferproof.rules.stop import matching

_CAP = 16
_LONGEST_STOP = 6


@check([matching.cut_at_match], each_route=True)
def stops_inside_a_chunk(probe: Probe) -> None:
    """Stop a stream in the middle of one of its chunks, whose first part is still owed."""
    if probe.capabilities.streams and probe.capabilities.repeatable:
        plain = probe.ask(LONG_ANSWER, STREAM, cap=probe.room_for(_CAP))
        if stop := next(_stops_inside(plain), None):
            probe.judge(matching.cut_at_match, plain, probe.send(plain.request.changed(stops=[stop])))


def _stops_inside(plain: Exchange) -> Iterator[str]:
    """Each first occurs at the last character of a chunk that holds more than white space before it."""
    text, end = plain.reply.text, 0
    for piece in plain.reply.choices[0].pieces if plain.answered else ():
        start, end = end, end + len(piece)
        if start and piece[:-1].strip() and piece[-1].isalnum():
            stops = (text[end - 1 : end + more] for more in range(_LONGEST_STOP))
            yield from (stop for stop in stops if text.find(stop) == end - 1 and "\ufffd" not in stop)
