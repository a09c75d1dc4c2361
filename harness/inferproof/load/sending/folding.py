"""Reading a stream without parsing each token. On every route, nearly all events differ from the last in text alone."""

import re
from functools import lru_cache

import orjson

from inferproof.api.exchange import Exchange
from inferproof.api.reply import Reply

_FIELDS = b"content|text|delta|thinking|reasoning|reasoning_content|refusal|arguments|partial_json"
_INSIDE = rb'(?!")[^"\\\n]*(?:\\[^\n][^"\\\n]*)*'  # of a JSON string that is not empty
TEXT = re.compile(rb'("(?:%s)": ?")(%s)"' % (_FIELDS, _INSIDE))
EVENT_ENDS = b"\n\n", b"\r\n\r\n"
_COUNTER = re.compile(rb'"(?:sequence_number": ?\d+|obfuscation": ?"[^"\\\n]*")')  # these differ too, and say nothing
_NO_COUNT = b'"_":0'


class _RunEnd(float):
    """The time of the event that stands for a run."""


def fold_reply(exchange: Exchange) -> int:
    """Give the exchange a Reply in which each run of such events is one event, and say how many fewer it has.

    Its text, token times, usage and errors are those of a full reading. Rules need the full one: they judge each event.
    """
    if not (route := exchange.request.route):
        return 0
    folder = _Folder()
    try:
        for at_s, data in exchange.reads:
            folder.add(at_s, data)
        folder.end_run()
    except ValueError:
        return 0
    reply = Reply(folder.kept, exchange.content_type, exchange.status, route.read)
    generated = "".join([choice.generated for choice in reply.choices])
    run_ends = list(map(type, reply.token_times_s)).count(_RunEnd)
    if run_ends != len(folder.runs) or not all(map(generated.__contains__, folder.runs)):
        return 0  # one was no run of tokens
    reply.token_times_s = sorted([*map(float, reply.token_times_s), *folder.times_s])
    vars(exchange)["reply"] = reply
    return len(folder.times_s)


@lru_cache(256)
def _between(head: int, tail: int) -> re.Pattern[bytes]:
    """Steps over frames by their lengths, which is several times as fast as searching for them."""
    return re.compile(rb".{%d}(%s).{%d}" % (head, _INSIDE, tail), re.DOTALL)


class _Folder:
    """A run is events that have the same frame: what stands before and after their text."""

    def __init__(self) -> None:
        self.kept: list[tuple[float, bytes]] = []  # the reads that remain
        self.runs: list[str] = []  # the text of each
        self.times_s: list[float] = []  # of the events that are gone
        self._head = self._tail = b""
        self._counted = False  # the frame has a counter
        self._texts: list[bytes] = []  # of the run so far

    def add(self, at_s: float, raw: bytes) -> None:
        if self._texts and self._extend_run(at_s, raw):
            return
        event_end = EVENT_ENDS[raw.endswith(b"\r\n")]
        *events, rest = raw.split(event_end)
        for event in events:
            event += event_end
            if self._texts:
                if self._extend_run(at_s, event):
                    continue
                self.end_run()
            self.kept.append((at_s, event))
            if len(parts := TEXT.split(event)) == 4 and event.count(b"data:") == 1:
                self._begin_run(*parts)
        if rest:
            self.end_run()
            self.kept.append((at_s, rest))

    def _begin_run(self, before: bytes, name: bytes, text: bytes, after: bytes) -> None:
        head, tail = before + name, b'"' + after
        self._head, self._tail, self._texts = _COUNTER.sub(_NO_COUNT, head), _COUNTER.sub(_NO_COUNT, tail), [text]
        self._counted = (self._head, self._tail) != (head, tail)

    def _extend_run(self, at_s: float, raw: bytes) -> bool:
        data, head, tail = _COUNTER.sub(_NO_COUNT, raw) if self._counted else raw, self._head, self._tail
        texts = data.endswith(tail) and _between(len(head), len(tail)).findall(data)
        if not texts or head + (tail + head).join(texts) + tail != data:
            return False
        self._texts += texts
        self.times_s += [at_s] * len(texts)
        return True

    def end_run(self) -> None:
        """Raises unless each text is valid by itself."""
        if len(texts := self._texts) > 1:
            self.runs.append("".join(orjson.loads(b'["%s"]' % b'","'.join(texts))))
            first_s, last_s = self.kept.pop()[0], self.times_s.pop()
            self.times_s.append(first_s)
            self.kept.append((_RunEnd(last_s), self._head + b"".join(texts) + self._tail))
        self._texts = []
