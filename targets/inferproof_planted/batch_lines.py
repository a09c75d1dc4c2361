"""The lines of a batch's result file."""

import contextlib
from collections.abc import Iterator

import orjson

from inferproof_planted.call import Call
from inferproof_planted.events import Json, parse_object
from inferproof_planted.reply import Reply


@contextlib.contextmanager
def result_lines(reply: Reply, call: Call) -> Iterator[list[Json]]:
    """To edit in place. Empty for any reply but the download of a result file."""
    downloaded = reply.ok and call.route.endswith("/content")
    lines = [parse_object(line) or {} for line in (reply.raw or b"").splitlines()] if downloaded else []
    if not (lines and "response" in lines[0]):
        yield []
        return
    yield lines
    reply.raw = b"".join(orjson.dumps(line) + b"\n" for line in lines)
