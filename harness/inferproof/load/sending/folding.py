"""Reading a stream without parsing each token. On every route, nearly all events differ from the last in text alone."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import orjson

from inferproof.api.exchange import Exchange
from inferproof.api.reply import Reply

Read = tuple[float, bytes]
_FIELDS = b"content|text|delta|thinking|reasoning|reasoning_content|refusal|arguments|partial_json"
TEXT = re.compile(rb'"(?:%s)": ?"((?:[^"\\\n]|\\.)+)"' % _FIELDS)
_COUNTER = re.compile(rb'"(?:sequence_number": ?\d+|obfuscation": ?"[^"\\\n]*")')  # these differ too, and say nothing
_CLOSING_EVENTS = 4  # which often come in one write
_NO_FRAME = b"\n\n\n\n\0", b"\0"  # matches no event


class _RunEnd(float):
    """The time of the event that stands for a run."""


def fold_reply(exchange: Exchange) -> int:
    """Give the exchange a Reply in which each run of such events is one event, and say how many fewer it has.

    Its text, token times, usage and errors are those of a full reading. Rules need the full one: they judge each event.
    """
    if not (route := exchange.request.route):
        return 0
    body = exchange.body
    joined = body.count(b"data:") > len(exchange.reads) + _CLOSING_EVENTS
    counted = b"sequence_number" in body[:4096] or b"obfuscation" in body[:4096]
    try:
        reads, runs, times_s = _fold(_apart(exchange.reads) if joined else exchange.reads, counted)
    except (ValueError, TypeError):
        return 0
    reply = Reply(reads, (exchange.header("content-type") or "").lower(), exchange.status, route.read)
    generated = "".join(choice.generated for choice in reply.choices)
    if list(map(type, reply.token_times_s)).count(_RunEnd) != len(runs) or not all(run in generated for run in runs):
        return 0  # one was no run of tokens
    reply.token_times_s = sorted([*map(float, reply.token_times_s), *times_s])
    vars(exchange)["reply"] = reply
    return len(times_s)


def _apart(reads: Iterable[Read]) -> Iterator[Read]:
    for at_s, data in reads:
        *events, rest = data.split(b"\n\n")
        for event in events:
            yield at_s, event + b"\n\n"
        if rest:
            yield at_s, rest


def _fold(reads: Iterable[Read], counted: bool) -> tuple[list[Read], list[str], list[float]]:
    """The reads that remain, the text of each run, and the times of the events that are gone."""
    kept: list[Read] = []
    runs: list[str] = []
    times_s: list[float] = []
    run: list[bytes] = []
    head, tail = _NO_FRAME
    start, end = 0, -1
    for at_s, raw in chain(reads, [(0.0, b"")]):  # the empty read ends the last run
        data = _COUNTER.sub(b'"_":0', raw) if counted else raw
        if data.startswith(head) and data.endswith(tail) and (text := data[start:end]):
            run.append(text)
            times_s.append(at_s)
            continue
        if run:
            runs.append(_decoded(run))
            kept.append((_RunEnd(times_s.pop()), head + b"".join(run) + tail))
            run = []
        kept.append((at_s, raw))
        head, tail = _frame(data)
        start, end = len(head), -len(tail)
    return kept[:-1], runs, times_s


def _frame(data: bytes) -> tuple[bytes, bytes]:
    """What stands before and after the text, if this is one whole event with one text."""
    found = TEXT.search(data) if data.endswith((b"\n\n", b"\r\n\r\n")) and data.count(b"data:") == 1 else None
    if not found or TEXT.search(data, found.end()):
        return _NO_FRAME
    return data[: found.start(1)], data[found.end(1) :]


def _decoded(run: list[bytes]) -> str:
    """Raises unless each is the whole inside of one JSON string."""
    strings = orjson.loads(b'["%s"]' % b'","'.join(run))
    if len(strings) != len(run):
        raise ValueError
    return "".join(strings)
