"""HTTP Archive 1.2, as browsers, proxies and Polly.JS write it."""

import base64
from typing import Any

from inferproof.api.values import as_dict, as_int, as_list, as_str, dicts, parse_json
from inferproof.audit.recorded import Headers, RecordedCall


def calls_in(document: dict[str, Any]) -> list[RecordedCall] | None:
    """None if it is no HAR file."""
    entries = as_dict(document.get("log")).get("entries")
    return [_call(as_dict(entry)) for entry in entries] if isinstance(entries, list) else None


def _call(entry: dict[str, Any]) -> RecordedCall:
    request, response = as_dict(entry.get("request")), as_dict(entry.get("response"))
    content, headers = as_dict(response.get("content")), _headers(response)
    body = _body(content)
    return RecordedCall(
        as_str(request.get("method")),
        as_str(request.get("url")),
        _headers(request),
        _body(as_dict(request.get("postData"))),
        as_int(response.get("status")) or 0,
        headers,
        body,
        whole=not response.get("_error") and not _is_shortened(content, body),
    )


def _is_shortened(content: dict[str, Any], body: bytes) -> bool:
    """A scrubber that swaps a few words changes the size a little, too. What it leaves still ends as it should."""
    closed = body.endswith((b"\n\n", b"\r\n\r\n")) or parse_json(body) is not None
    missing = (as_int(content.get("size")) or 0) - len(body)
    return missing > (len(body) // 10 if closed else 0) and not content.get("encoding")


def _headers(message: dict[str, Any]) -> Headers:
    return [(as_str(one.get("name")), as_str(one.get("value"))) for one in dicts(message.get("headers"))]


def _body(content: dict[str, Any]) -> bytes:
    text = as_str(content.get("text"))
    in_hex = content.get("_isBinary") is True
    if content.get("encoding") != "base64" and not in_hex:
        return text.encode(errors="replace")
    pieces = as_list(parse_json(text)) if text.startswith("[") else [text]  # Polly.JS lists the chunks
    try:
        return b"".join((bytes.fromhex if in_hex else base64.b64decode)(as_str(piece)) for piece in pieces)
    except ValueError:
        return b""
