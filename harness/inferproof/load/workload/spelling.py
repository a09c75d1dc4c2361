"""A load's requests, spelt as the target takes them."""

from collections.abc import Sequence
from dataclasses import replace

from inferproof.api.exchange import Request
from inferproof.api.prompt import Json, Prompt, Tool, Turn
from inferproof.api.routes import ROUTES
from inferproof.load.workload.plan import Manner
from inferproof.load.workload.row import FILE_ROUTE, Messages, Row
from inferproof.load.workload.scenario import EMBEDDINGS, Calls
from inferproof_base.errors import ConfigError


class Speller:
    """For one kind of call. `extra_body` is the profile's."""

    def __init__(self, calls: Calls, manner: Manner, extra_body: Json) -> None:
        self._calls, self._manner = calls, manner
        self._defaults = {name: value for name, value in extra_body.items() if name in manner.extra_fields}
        self._extra = ({"ignore_eos": True} if manner.ignore_eos else {}) | calls.extra_body

    def request(self, turns: Sequence[Turn], cap: int, tools: Sequence[Tool] = ()) -> Request:
        if self._manner.route == EMBEDDINGS:
            texts = [turn.text for turn in turns]
            return self._post({"input": texts if len(texts) > 1 else texts[0]} | self._extra)
        return self._spelt(Prompt(turns, tools=tools), cap)

    def written(self, messages: Messages, row: Row, cap: int) -> Request:
        """A file's messages go as they are on the route that spells them so, and are translated for any other."""
        body = {"messages": messages} | row.options
        if self._manner.route == FILE_ROUTE.name:
            return self._spelt(Prompt(extra=body | row.extra_body), cap)
        prompt = replace(FILE_ROUTE.decode(body), extra=row.extra_body, cap=cap)
        if self._manner.route == EMBEDDINGS:
            return self.request(prompt.turns, cap)
        route = ROUTES[self._manner.route]
        if lacking := sorted(prompt.features - route.features) or row.untranslatable():
            raise ConfigError(
                f"The row on line {row.line} cannot be sent to {route.path}: it has {' and '.join(lacking)}.",
                fix=f"Take that out of the file, or use --route {FILE_ROUTE.name}.",
            )
        return self._spelt(prompt, cap)

    def whole(self, row: Row, cap: int) -> Request:
        """A file's own body, with the load's model. Its cap and streaming are added only where it is silent."""
        body = (row.body or {}) | row.extra_body | self._calls.extra_body | {"model": self._manner.model}
        if self._manner.route == EMBEDDINGS:
            return self._post(body)
        route = ROUTES[self._manner.route]
        stream = body.get("stream", self._calls.stream and not row.recorded) is True
        plain = self._spelt(Prompt(), cap, stream)
        capped = any(body.get(name) for name in route.cap_fields)
        added = {
            name: value
            for name, value in plain.json.items()
            if value not in ("", []) and body.get(name) is None and not (capped and name in route.cap_fields)
        }
        return replace(plain, body=Request.post(route.path, body | added).body)

    def _spelt(self, prompt: Prompt, cap: int, stream: bool | None = None) -> Request:
        manner, stream = self._manner, self._calls.stream if stream is None else stream
        prompt = replace(
            prompt,
            model=manner.model,
            cap=max(cap, manner.least_cap),
            stream=stream,
            stream_usage=stream and manner.streams_usage,
            extra=prompt.extra | self._extra,
        )
        request = Request.of(ROUTES[manner.route], prompt, manner.cap_field, defaults=self._defaults)
        return replace(request, key_header=manner.key_header) if manner.key_header else request

    def _post(self, body: Json) -> Request:
        return Request.post(f"/{EMBEDDINGS}", {"model": self._manner.model} | body)
