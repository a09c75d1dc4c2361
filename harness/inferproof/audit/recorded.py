"""One recorded call, in no recorder's spelling, and the Exchange that it stands for."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from urllib.parse import parse_qsl, unquote, urlsplit

import urllib3

from inferproof.api.bodies import route_of_body
from inferproof.api.exchange import EMBEDDINGS, Ending, Exchange, Request
from inferproof.api.routes import MESSAGES, route_at
from inferproof.target import PUBLIC_QUERY
from inferproof.target.compression import MAX_BODY_BYTES
from inferproof.target.credentials import secrets_in_body

Headers = list[tuple[str, str]]
PLACEHOLDER = re.compile(r"<[A-Z][A-Z_ -]+>|\*{3}|(?i:filtered]|redacted|scrubbed|dummy|placeholder|(?<![a-z0-9])xxx)")
_OTHER_PATHS = (EMBEDDINGS, "/moderations")
_SECRET_HEADER = re.compile(r"auth|key|token$|secret|cookie|session|signature|password")
_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}


class Unusable(Exception):
    """Why a call to the API cannot be judged. The words complete "N calls ..."."""


@dataclass(frozen=True)
class RecordedCall:
    method: str
    url: str
    request_headers: Headers
    request_body: bytes
    status: int
    headers: Headers
    body: bytes
    whole: bool = True  # False if the client hung up, or the recorder kept only the start

    @property
    def origin(self) -> str:
        """The rest of an address can hold a key or an account's name."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".lower() if parts.netloc else "an unnamed host"

    def exchange(self) -> Exchange | None:
        """None for a call to some other API."""
        path = urlsplit(self.url).path.rstrip("/")
        route = route_at(path)
        known = route.path if route else next((one for one in _OTHER_PATHS if path.endswith(one)), None)
        if self.method.upper() != "POST" or not known:
            return None
        if not self.request_body:
            raise Unusable("were recorded without the request's body")
        request = Request(
            "POST", known, _decoded(self.request_body, self.request_headers), route.headers if route else ()
        )
        if not _is_this_api(request):
            return None
        if not (100 <= self.status < 600 and self.body.strip()):
            raise Unusable("were recorded without the reply")
        headers = tuple(
            (name.lower(), value) for name, value in self.headers if value and not PLACEHOLDER.search(value)
        )
        reads = ((0.0, _decoded(self.body, self.headers)),)
        ending = Ending.COMPLETE if self.whole else Ending.LEFT
        return Exchange(request, 0.0, 0.0, ending, self.status, headers, reads, unix_time=_date(dict(headers)))

    def secrets(self, request: Request) -> Iterator[str]:
        parts = urlsplit(self.url)
        yield unquote(parts.password or parts.username or "")
        yield from (value for name, value in parse_qsl(parts.query) if name not in PUBLIC_QUERY)
        yield from secrets_in_body(request.json)
        for name, value in (*self.request_headers, *self.headers):
            if name.lower() == "cookie":
                yield from (cookie.partition("=")[2] for cookie in value.split(";"))
            elif name.lower() == "set-cookie":
                yield value.partition(";")[0].partition("=")[2]
            elif _SECRET_HEADER.search(name.lower()):
                yield value.rpartition(" ")[2]


def _is_this_api(request: Request) -> bool:
    """Mail and chat services have a /messages too, and Ollama an /api/embeddings of its own."""
    if not request.generates:
        return "input" in request.json
    return route_of_body(request.json) is not None and ("model" in request.json or request.route is not MESSAGES)


def _decoded(body: bytes, headers: Headers) -> bytes:
    """Recorders keep the header of a body that they have unpacked, and strip that of one that they have not."""
    stated = next((value for name, value in headers if name.lower() == "content-encoding"), "")
    encoding = next((name for magic, name in _MAGIC.items() if body.startswith(magic)), stated)
    try:
        packed = urllib3.HTTPResponse(io.BytesIO(body), {"content-encoding": encoding}, preload_content=False)
        body = packed.read(MAX_BODY_BYTES + 1) or body
    except urllib3.exceptions.HTTPError:
        pass
    if len(body) > MAX_BODY_BYTES:
        raise Unusable(f"have a body above the limit of {MAX_BODY_BYTES >> 20} MB")
    start = body[:256].decode(errors="replace")
    if start.count("\ufffd") > 8 or "\0" in start:
        raise Unusable("have a packed body that cannot be unpacked")
    return body


def _date(headers: dict[str, str]) -> float:
    """The server's own clock: that of a test suite is often frozen."""
    try:
        return parsedate_to_datetime(headers.get("date", "")).timestamp()
    except (ValueError, OverflowError):
        return 0.0
