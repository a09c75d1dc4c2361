"""Reading a stream without parsing each token. On every route, nearly all events differ from the last in text alone."""

import re
from itertools import chain

import orjson

from inferproof.api.exchange import Exchange
from inferproof.api.reply import Reply

Read = tuple[float, bytes]
_FIELDS = b"content|text|delta|thinking|reasoning|reasoning_content|refusal|arguments|partial_json"
TEXT = re.compile(rb'"(?:%s)": ?"((?:[^"\\\n]|\\.)+)"' % _FIELDS)
_COUNTER = re.compile(rb'"(?:sequence_number": ?\d+|obfuscation": ?"[^"\\\n]*")')  # these differ too, and say nothing
_NO_FRAME = b"\n\n\n\n\0", b"\0"  # matches no event


def fold_reply(exchange: Exchange) -> int:
    """Give the exchange a Reply in which each run of such events is one event, and say how many fewer it has.

    Its text, token times, usage and errors are those of a full reading. Rules need the full one: they judge each event.
    """
    if not (route := exchange.request.route):
        return 0
    try:
        reads, runs, times_s = _fold(exchange.reads)
    except (ValueError, TypeError):
        return 0
    reply = Reply(reads, (exchange.header("content-type") or "").lower(), exchange.status, route.read)
    generated = "".join(choice.generated for choice in reply.choices)
    if not all(at_s in reply.token_times_s and text in generated for at_s, text in runs):
        return 0  # it was no run of tokens
    reply.token_times_s = sorted(reply.token_times_s + times_s)
    vars(exchange)["reply"] = reply
    return len(times_s)


def _fold(reads: tuple[Read, ...]) -> tuple[list[Read], list[tuple[float, str]], list[float]]:
    """The reads that remain, the end and the text of each run, and the times of the events that are gone."""
    sample = reads[len(reads) // 2][1] if reads else b""
    counted = b"sequence_number" in sample or b"obfuscation" in sample
    kept: list[Read] = []
    runs: list[tuple[float, str]] = []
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
            runs.append((times_s[-1], _decoded(run)))
            kept.append((times_s.pop(), head + b"".join(run) + tail))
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
