"""The proxy's own calls to the endpoint behind it."""

import contextlib

import aiohttp
import orjson
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from inferproof_planted.call import Call
from inferproof_planted.events import Cut, Events, decode, parse_object
from inferproof_planted.reply import Reply

# These describe one connection or one encoding of the body, and the proxy makes its own of both.
_NOT_PASSED_ON = {
    *("host", "connection", "keep-alive", "upgrade", "expect", "te", "trailer"),
    *("content-length", "transfer-encoding", "content-encoding", "accept-encoding"),
}


def _end_to_end(headers: MultiMapping[str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in _NOT_PASSED_ON)


class Upstream:
    def __init__(self, base_url: str) -> None:
        self._base = URL(base_url)
        self._prefix = self._base.raw_path.rstrip("/") + "/"
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("content-type", "user-agent", "accept"),
        )

    def route_of(self, path: str) -> str:
        route = path.removeprefix(self._prefix)
        return path if route.startswith("/") else route

    async def send(self, opened: contextlib.ExitStack, call: Call) -> Reply:
        """`opened` closes the upstream connection when the client's call ends, read to its end or not."""
        path = call.route if call.route.startswith("/") else self._prefix + call.route
        url = URL.build(
            scheme=self._base.scheme,
            authority=self._base.raw_authority,
            path=path,
            query_string=call.query,
            encoded=True,
        )
        edited = orjson.dumps(call.body)
        data = call.raw if edited == orjson.dumps(parse_object(call.raw) or {}) else edited
        try:
            response = await self._session.request(
                call.method, url, headers=_end_to_end(call.headers), data=data or None, allow_redirects=False
            )
            opened.callback(response.close)
            reply = Reply(response.status, _end_to_end(response.headers))
            if response.content_type == "text/event-stream":
                reply.events = _events(response)
                return reply
            raw = await response.read()
        except aiohttp.ClientError as error:
            return Reply.refusal(502, f"The endpoint behind the planting proxy failed: {type(error).__name__}.")
        body = parse_object(raw) if response.content_type == "application/json" else None
        reply.body, reply.raw = ({}, raw) if body is None else (body, None)
        return reply

    async def close(self) -> None:
        await self._session.close()


async def _events(response: aiohttp.ClientResponse) -> Events:
    try:
        async for event in decode(response.content.iter_any()):
            yield event
    except aiohttp.ClientError:
        raise Cut from None
