"""Cassettes of vcrpy, and of Ruby's VCR, in YAML or JSON."""

import base64
import contextlib
import json
from typing import Any

from inferproof.api.values import as_dict, as_int, as_list, as_str
from inferproof.audit.recorded import Headers, RecordedCall


def calls_in(document: dict[str, Any]) -> list[RecordedCall] | None:
    """None if it is no cassette."""
    listed = document.get("interactions", document.get("http_interactions"))
    if isinstance(document.get("requests"), list):  # LangChain's serializer keeps two lists
        pairs = zip(document["requests"], as_list(document.get("responses")), strict=False)
        listed = [{"request": request, "response": response} for request, response in pairs] or None
    return [_call(as_dict(one)) for one in listed] if isinstance(listed, list) else None


def _call(interaction: dict[str, Any]) -> RecordedCall:
    request, response = as_dict(interaction.get("request")), as_dict(interaction.get("response"))
    status = as_dict(response.get("status")).get("code", response.get("status_code"))
    return RecordedCall(
        as_str(request.get("method")),
        as_str(request.get("uri")),
        _headers(request),
        _body(request),
        as_int(status) or 0,
        _headers(response),
        _body(response),
    )


def _headers(message: dict[str, Any]) -> Headers:
    return [
        (str(name), value.decode("latin-1") if isinstance(value, bytes) else str(value))
        for name, values in as_dict(message.get("headers")).items()
        for value in (values if isinstance(values, list) else [values])
        if value is not None
    ]


def _body(message: dict[str, Any]) -> bytes:
    body = message.get("body", message.get("content"))
    with contextlib.suppress(TypeError, ValueError):
        if message.get("parsed_body") is not None:  # serializers that keep JSON readable
            return json.dumps(message["parsed_body"], ensure_ascii=False).encode(errors="backslashreplace")
        if "base64_string" in as_dict(body):
            return base64.b64decode(as_dict(body)["base64_string"])
    body = body.get("string") if isinstance(body, dict) else body
    return body if isinstance(body, bytes) else as_str(body).encode(errors="replace")
