"""The traffic that belongs to an area, so that no other area's check sends it once that area is skipped."""

from collections.abc import Collection

from inferproof.api.exchange import Request
from inferproof.api.prompt import Image
from inferproof.api.values import as_dict

_ROUTES = {
    "responses": ("/responses",),
    "messages": ("/messages",),
    "embeddings": ("/embeddings",),
    "batch": ("/files", "/batches"),
    "moderation": ("/moderations",),
}


def skipped_area(request: Request, skipped: Collection[str]) -> str | None:
    if not skipped:
        return None
    body = request.json
    nested = as_dict(body.get("text") or body.get("output_config")).get("format")
    asked = as_dict(body.get("response_format") or nested)
    belongs = {area: request.path.startswith(routes) for area, routes in _ROUTES.items()}
    belongs["tools"] = bool(body.get("tools") or body.get("functions"))
    belongs["structured-output"] = asked.get("type", "text") != "text"
    belongs["images"] = bool(request.prompt.all(Image))
    return next((area for area in skipped if belongs.get(area)), None)
