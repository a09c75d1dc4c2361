"""Rule ids of earlier releases. Only stored reports and profiles are read through this: the old ids are no aliases."""

SUCCESSORS: dict[str, str] = {
    "responses.tools": "tools.choice",
    "responses.text-format": "structured-output.schema",
}  # a retired id -> the rule that took over
