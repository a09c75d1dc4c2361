"""Reading a batch's JSONL file. One bad line fails the whole batch, before anything is charged."""

import codecs
import contextlib
import io

import orjson

from inferproof_reference.call import Json
from inferproof_reference.config import Server
from inferproof_reference.gateway.body import decode, too_large
from inferproof_reference.refusals import ApiError, invalid

MAX_LINES = 50_000
MAX_PROBLEMS = 100


def read_lines(content: bytes, endpoint: str, limits: Server) -> tuple[dict[str, bytes], list[Json]]:
    """Each request's body by its custom_id, and the problems found."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with contextlib.suppress(UnicodeError):
            content = content.decode("utf-16").encode()
    bodies: dict[str, bytes] = {}
    problems: list[Json] = []
    text = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    for number, line in enumerate(io.BytesIO(text), 1):
        if len(bodies) > MAX_LINES or len(problems) == MAX_PROBLEMS:
            break
        try:
            if len(line) > limits.max_body_bytes:
                raise too_large(limits.max_body_bytes)
            if line.strip():
                request = decode(line, limits.max_nesting + 1)
                _check(request, endpoint, bodies)
                bodies[request["custom_id"]] = orjson.dumps(request["body"])
        except ApiError as error:
            problems.append({"code": error.code, "message": error.message, "param": error.param, "line": number})
    if len(bodies) > MAX_LINES:
        problems.append(_about_the_file("too_many_requests", f"A batch can hold at most {MAX_LINES:,} requests."))
    if not bodies and not problems:
        problems.append(_about_the_file("empty_file", "The file holds no request."))
    return bodies, problems


def _check(request: Json, endpoint: str, earlier: dict[str, bytes]) -> None:
    custom_id = request.get("custom_id")
    if not isinstance(custom_id, str) or not custom_id:
        raise invalid("Each line needs a 'custom_id', a string.", "custom_id", "missing_required_parameter")
    if custom_id in earlier:
        raise invalid("An earlier line has the same 'custom_id'.", "custom_id", "duplicate_custom_id")
    if request.get("method") != "POST":
        raise invalid("'method' must be POST.", "method", "invalid_method")
    if request.get("url") != endpoint:
        raise invalid(f"'url' must be the batch's endpoint, {endpoint}.", "url", "mismatched_endpoint")
    if not isinstance(request.get("body"), dict):
        raise invalid("Each line needs a 'body', an object.", "body", "missing_required_parameter")


def _about_the_file(code: str, message: str) -> Json:
    return {"code": code, "message": message, "param": None, "line": None}
