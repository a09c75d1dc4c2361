"""Lists that are read a page at a time."""

from aiohttp import web

from inferproof_reference.call import Json
from inferproof_reference.refusals import invalid


def page_size(request: web.Request, default: int, most: int) -> int:
    text = request.query.get("limit", str(default))
    if not (text.isascii() and text.isdigit() and len(text) < 10 and 1 <= int(text) <= most):
        raise invalid(f"'limit' must be a whole number from 1 to {most}.", "limit")
    return int(text)


def page(items: list[Json], size: int, id_field: str = "id") -> Json:
    """`items` holds one more than the page, if there are more."""
    data = items[:size]
    first, last = (data[0][id_field], data[-1][id_field]) if data else (None, None)
    return {"object": "list", "data": data, "first_id": first, "last_id": last, "has_more": len(items) > size}
