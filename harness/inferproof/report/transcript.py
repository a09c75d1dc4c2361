"""A finding's exchanges as they went over the wire, shortened to what a reader needs."""

from typing import NamedTuple

from inferproof.api.exchange import Ending
from inferproof.report.wording import clipped, ms
from inferproof.results.checks import Finding
from inferproof.results.controls import repeated_controls
from inferproof.wire.recording import StoredBytes, StoredExchange

_MOST_EXCHANGES = 4
_REQUEST_CHARACTERS, _REPLY_CHARACTERS, _HEADER_CHARACTERS = 600, 2400, 1200


class Transcript(NamedTuple):
    title: str
    request: str
    reply: str


def transcripts(finding: Finding) -> list[Transcript]:
    """Of a long history, the first exchange and the last few, which is where a breach shows."""
    again = repeated_controls(finding.exchanges)
    if again:  # then the error was repeated too
        error = _gist(finding.exchanges[0])
        again |= {position for position, one in enumerate(finding.exchanges) if position and _gist(one) == error}
    numbered = [(position + 1, one) for position, one in enumerate(finding.exchanges) if position not in again]
    if len(numbered) > _MOST_EXCHANGES:
        del numbered[1 : 1 - _MOST_EXCHANGES]
    count = len(finding.exchanges)
    return [
        Transcript(f"Exchange {number} of {count}, {_ending(one)}", _request(one), _reply(one))
        for number, one in numbered
    ]


def _gist(exchange: StoredExchange) -> tuple[object, ...]:
    return exchange.request, exchange.status, exchange.ending, exchange.body


def _ending(exchange: StoredExchange) -> str:
    took = ms(exchange.ended_s * 1000)
    return f"complete in {took}" if exchange.ending is Ending.COMPLETE else f"{exchange.ending} after {took}"


def _request(exchange: StoredExchange) -> str:
    request = exchange.request
    return _message(f"{request.method} {request.path}", request.headers, _body(request.body, _REQUEST_CHARACTERS))


def _reply(exchange: StoredExchange) -> str:
    status = "(no reply)" if exchange.status is None else f"HTTP {exchange.status}"
    reply = _message(status, exchange.headers, _body(exchange.body, _REPLY_CHARACTERS))
    return f"{reply}\n({clipped(exchange.problem, 300)})" if exchange.problem else reply


def _message(first_line: str, headers: list[tuple[str, str]], body: str) -> str:
    head = "\n".join([first_line, *(f"{name}: {value}" for name, value in headers)])
    return clipped(head, _HEADER_CHARACTERS) + (f"\n\n{body}" if body else "")


def _body(body: StoredBytes, most: int) -> str:
    if body.encoding == "zlib+base64":
        return "[a long body, which the curl line has in full]"
    text = clipped(body.text, most)
    return text if body.encoding == "utf-8" else text.encode("latin-1", "replace").decode(errors="backslashreplace")
