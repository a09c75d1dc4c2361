"""Rule ids of earlier releases. Only stored reports and profiles are read through this: the old ids are no aliases."""

SUCCESSORS: dict[str, str] = {
    "responses.cap": "usage.within-cap",
    "responses.usage": "usage.adds-up",
    "responses.usage-like-chat": "usage.routes-agree",
    "responses.stream-agrees": "streaming.same-text",
    "responses.sampling": "sampling.zero-temperature",
    "responses.logprobs": "sampling.logprobs",
    "responses.tools": "tools.choice",
    "responses.text-format": "structured-output.schema",
}  # a retired id -> the rule that took over


def only_route(retired_id: str) -> str | None:
    """The one route that the rule was about, where its successor holds on others too."""
    return "responses" if retired_id.startswith("responses.") else None
