"""Files of whole requests."""

from typing import Any
from urllib.parse import urlsplit

from inferproof.api.routes import ROUTES, route_at
from inferproof.api.values import as_dict, as_list, as_str, parse_json
from inferproof.load.workload.formats import own
from inferproof.load.workload.records import Record
from inferproof.load.workload.row import Row
from inferproof.load.workload.scenario import EMBEDDINGS


def _route_of(url: str) -> str | None:
    """Only the route is taken from a file's URL: every call goes to the target, with the target's own key."""
    path = urlsplit(url.strip()).path.rstrip("/")
    if route := route_at(path):
        return None if "/threads/" in path else route.name  # the Assistants API has messages too
    return EMBEDDINGS if path.endswith(f"/{EMBEDDINGS}") else None


def batch(record: Record) -> list[Row]:
    """The input of OpenAI's Batch API, or a log of request bodies with their times."""
    record.get("method")
    record.get("custom_id")
    url, body = record.text("url"), record.nested(dict, "body")
    if url and not _route_of(url):
        raise ValueError(
            f"the url is {urlsplit(url).path[:60]!r}. A load can call {', '.join(ROUTES)} and {EMBEDDINGS}."
        )
    if not url and "messages" not in body and isinstance(body.get("prompt"), str):
        [row] = own.own(record.part("body", body))
    else:
        row = Row(body=body or None, route=_route_of(url) if url else None)
    row.at_s = own.time_of(record)
    return [row]


def har(record: Record) -> list[Row]:
    """HTTP Archive 1.2. Its headers and cookies are never read, and calls to other routes are passed over."""
    return [row for entry in as_list(record.nested(dict, "log").get("entries")) if (row := _entry(record, entry))]


def _entry(record: Record, entry: Any) -> Row | None:
    request = as_dict(as_dict(entry).get("request"))
    route = _route_of(as_str(request.get("url")))
    if as_str(request.get("method")).strip().upper() != "POST" or route is None:
        return None
    body = as_dict(parse_json(as_str(as_dict(request.get("postData")).get("text")).encode(errors="replace")))
    if not body:
        raise ValueError(f"a {route} call has no JSON body. Export the HAR file with its content.")
    return Row(body=body, route=route, recorded=True, at_s=Record(entry, record.line).moment("startedDateTime"))
