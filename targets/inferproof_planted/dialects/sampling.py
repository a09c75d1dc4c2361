"""Correct ways to treat sampling parameters."""

from inferproof_planted import Call, dialect


@dialect.request()
def no_effort_for_seed(call: Call) -> None:
    """`seed`, which is only a best effort, is accepted and has no effect."""
    call.body.pop("seed", None)
