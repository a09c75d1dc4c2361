"""A load's requests, in the form that the target takes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from inferproof.api.exchange import Request, encode_body
from inferproof.api.prompt import Json, Prompt, Tool, Turn, user
from inferproof.api.routes import ROUTES
from inferproof.load.workload.plan import Calibration
from inferproof.load.workload.row import FILE_ROUTE, Messages, Row
from inferproof.load.workload.scenario import EMBEDDINGS, Calls
from inferproof_base.errors import ConfigError

Frozen = TypeVar("Frozen", Request, Prompt)
_BLANK = user("(the text of the prompt)")
_MOST_TEMPLATES = 256  # one for each cap


def _copy(frozen: Frozen, **changes: object) -> Frozen:
    """As `replace`, at a tenth of the cost, and with the cached properties."""
    copy = object.__new__(type(frozen))
    vars(copy).update(vars(frozen), **changes)
    return copy


class RequestBuilder:
    """For one kind of call. `extra_body` is the profile's."""

    def __init__(self, calls: Calls, calibration: Calibration, extra_body: Json) -> None:
        self._calls, self._calibration = calls, calibration
        self._defaults = {name: value for name, value in extra_body.items() if name in calibration.extra_fields}
        self._extra = ({"ignore_eos": True} if calibration.ignore_eos else {}) | calls.extra_body
        self._template = lru_cache(_MOST_TEMPLATES)(self._make_template)

    def request(self, turns: Sequence[Turn], cap: int, tools: Sequence[Tool] = ()) -> Request:
        if self._calibration.route == EMBEDDINGS:
            texts = [turn.text for turn in turns]
            return self._post({"input": texts if len(texts) > 1 else texts[0]} | self._extra)
        if len(turns) == 1 and not tools and (request := self._from_template(turns[0], cap)):
            return request
        return self._encoded(Prompt(turns, tools=tools), cap)

    def _from_template(self, turn: Turn, cap: int) -> Request | None:
        """Most calls differ from an earlier one in their text alone, so the rest is encoded and decoded once."""
        if turn.role != "user" or not isinstance(turn.content, str) or not (template := self._template(cap)):
            return None
        blank, before, after = template
        request = _copy(
            blank, body=before + encode_body(turn.content) + after, prompt=_copy(blank.prompt, turns=[turn])
        )
        del vars(request)["json"]
        return request

    def _make_template(self, cap: int) -> tuple[Request, bytes, bytes] | None:
        """A request, and its body before and after the text."""
        blank = self._encoded(Prompt([_BLANK]), cap)
        before, *after = blank.body.split(encode_body(_BLANK.content))
        return (blank, before, after[0]) if len(after) == 1 and list(blank.prompt.turns) == [_BLANK] else None

    def written(self, messages: Messages, row: Row, cap: int) -> Request:
        """A file's messages go as they are on the route that spells them so, and are translated for any other."""
        body = {"messages": messages} | row.options
        if self._calibration.route == FILE_ROUTE.name:
            return self._encoded(Prompt(extra=body | row.extra_body), cap)
        prompt = replace(FILE_ROUTE.decode(body), extra=row.extra_body, cap=cap)
        if self._calibration.route == EMBEDDINGS:
            return self.request(prompt.turns, cap)
        route = ROUTES[self._calibration.route]
        if lacking := sorted(prompt.features - route.features) or row.untranslatable():
            raise ConfigError(
                f"The row on line {row.line} cannot be sent to {route.path}: it has {' and '.join(lacking)}.",
                fix=f"Take that out of the file, or use --route {FILE_ROUTE.name}.",
            )
        return self._encoded(prompt, cap)

    def whole(self, row: Row, cap: int) -> Request:
        """A file's own body, with the load's model. Its cap and streaming are added only where it is silent."""
        body = (row.body or {}) | row.extra_body | self._calls.extra_body | {"model": self._calibration.model}
        if self._calibration.route == EMBEDDINGS:
            return self._post(body)
        route = ROUTES[self._calibration.route]
        stream = body.get("stream", self._calls.stream and not row.recorded) is True
        plain = self._encoded(Prompt(), cap, stream)
        capped = any(body.get(name) for name in route.cap_fields)
        added = {
            name: value
            for name, value in plain.json.items()
            if value not in ("", []) and body.get(name) is None and not (capped and name in route.cap_fields)
        }
        return replace(plain, body=Request.post(route.path, body | added).body)

    def _encoded(self, prompt: Prompt, cap: int, stream: bool | None = None) -> Request:
        calibration, stream = self._calibration, self._calls.stream if stream is None else stream
        prompt = replace(
            prompt,
            model=calibration.model,
            cap=max(cap, calibration.least_cap),
            stream=stream,
            stream_usage=stream and calibration.streams_usage,
            extra=prompt.extra | self._extra,
        )
        request = Request.of(ROUTES[calibration.route], prompt, calibration.cap_field, defaults=self._defaults)
        return replace(request, key_header=calibration.key_header) if calibration.key_header else request

    def _post(self, body: Json) -> Request:
        return Request.post(f"/{EMBEDDINGS}", {"model": self._calibration.model} | body)
