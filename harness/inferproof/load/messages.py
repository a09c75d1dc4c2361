"""What the master and its workers tell each other."""

from typing import Any, Literal, NotRequired, TypedDict

Reason = Literal["duration", "requests", "budget", "stop"]


class LoadPhase(TypedDict):
    """A stretch of load that ends when its last call has. A run is one; a capacity search is one for each step."""

    number: int
    rate: float | None
    users: int | None  # of a step; in a plain closed loop Locust starts the users
    duration_s: float | None


class WorkerReport(TypedDict):
    """A worker's news. Lists hold what is new since its last report; numbers are totals."""

    outcomes: list[Any]
    lags_ms: list[float]
    at_s: float
    origin_s: float  # on the worker's monotonic clock
    in_flight: int
    oldest_s: float | None  # when the oldest call in flight began
    users: int
    cpu_s: float
    spent_requests: int
    spent_tokens: int
    unsent: int
    resent: int
    closed_s: float | None  # when it stopped sending in this phase
    reason: Reason | None  # and why
    finished: int  # the number of the last phase whose calls have all been reported
    problem: str | None
    skimmed: NotRequired[int]  # streams
    checks: NotRequired[list[dict[str, Any]]]
