"""What a hook may know about the endpoint behind the proxy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Facts:
    """Taken from the endpoint's profile. What that does not state is None or empty."""

    model: str | None
    context_window: int | None
    api_key: str | None = field(repr=False)
    limited_key: str | None = field(repr=False)  # the key that [rate_limit] describes
    request_limit: int | None
    token_limit: int | None
    concurrency_limit: int | None
    window_s: float
    blocked_inputs: list[str]
    blocked_outputs: list[str]
    other_tenant_key: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, profile: Mapping[str, Any], env: Mapping[str, str]) -> Self:
        limit, moderation = profile.get("rate_limit") or {}, profile.get("moderation") or {}
        key_variable = profile.get("api_key_env") or ""
        return cls(
            model=profile.get("model"),
            context_window=profile.get("context_window"),
            api_key=env.get(key_variable),
            limited_key=env.get(limit.get("api_key_env") or key_variable) if limit else None,
            other_tenant_key=env.get(profile.get("other_tenant_key_env") or ""),
            request_limit=limit.get("requests"),
            token_limit=limit.get("tokens"),
            concurrency_limit=limit.get("concurrent"),
            window_s=limit.get("window_s", 60.0),
            blocked_inputs=list(moderation.get("blocked_inputs", [])),
            blocked_outputs=[output["text"] for output in moderation.get("blocked_outputs", [])],
        )
