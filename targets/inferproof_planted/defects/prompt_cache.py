"""Faults that leave every reply right and waste the prefix cache. A load of sessions shows them, and no rule does."""

import random
import time

from inferproof_planted import TEXT, Call, defect

_OBJECTIVE = "load.cache_hit_share"
_REPLICAS = "ABCD"


def _begin_with(text: str, call: Call) -> None:
    messages = call.body.get("messages")
    first = messages[0] if isinstance(messages, list) and messages else call.body
    for field in ("content", "prompt"):
        if isinstance(first, dict) and isinstance(first.get(field), str):
            first[field] = f"{text}\n{first[field]}"


@defect.request(_OBJECTIVE, on=TEXT)
def sessions_scattered(call: Call) -> None:
    """A balancer sends each call to any of four replicas, whose caches are apart."""
    # No prompt of one replica begins as another's does, which parts one engine's cache in four.
    _begin_with(call.state.setdefault("rng", random.Random(0)).choice(_REPLICAS), call)


@defect.request(_OBJECTIVE, on=TEXT)
def prefix_changed_each_call(call: Call) -> None:
    """A gateway puts the time at the start of each prompt."""
    _begin_with(f"It is {time.time():.6f}.", call)
