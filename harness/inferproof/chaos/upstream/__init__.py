"""The instrumented upstream: it stands before an engine, records what a gateway asks of it, and fails on cue."""

from inferproof.chaos.upstream.attempt import Attempt, new_marker
from inferproof.chaos.upstream.relay import Engine, Script
from inferproof.chaos.upstream.server import Upstream, start_upstream

__all__ = ["Attempt", "Engine", "Script", "Upstream", "new_marker", "start_upstream"]
