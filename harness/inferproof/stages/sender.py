"""Sends the probes, inside a limit on time."""

import time

from inferproof.api.exchange import Exchange, Request
from inferproof.job import Job
from inferproof.wire.client import DEFAULT_TIMEOUT_S
from inferproof.wire.failure import Cause, failure_cause
from inferproof.wire.quota import waiting_cannot_help
from inferproof.wire.retries import send_with_retries
from inferproof.wire.retry_after import retry_after_s

_LEAST_TIMEOUT_S = 5.0
_THROTTLED_TRIES = 3


class TimeSpent(Exception):
    pass


class ProbeSender:
    def __init__(self, job: Job, duration_s: float) -> None:
        self.job, self.duration_s = job, duration_s
        self.throttled: list[Exchange] = []  # every 429 of a plain request
        self._started_s = time.monotonic()

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._started_s

    @property
    def left_s(self) -> float:
        return self.duration_s - self.elapsed_s

    def once(self, request: Request, *, timeout_s: float | None = None, reserve: int | None = None) -> Exchange:
        if self.left_s <= 0:
            raise TimeSpent(f"The limit of {self.duration_s:g} s was reached; raise --duration.")
        usual_s = timeout_s or self.job.target.profile.timeout_s or DEFAULT_TIMEOUT_S
        limit_s = min(usual_s, max(self.left_s, _LEAST_TIMEOUT_S))
        exchange = self.job.client.send(request, timeout_s=limit_s, reserve=reserve)
        if request.legal and exchange.status == 429 and failure_cause(exchange) is Cause.RATE_LIMIT:
            self.throttled.append(exchange)
        return exchange

    def past_throttle(
        self, request: Request, *, timeout_s: float | None = None, reserve: int | None = None
    ) -> Exchange:
        """For a probe that is meant to fail, and that is not worth a long wait."""
        for _ in range(_THROTTLED_TRIES):
            exchange = self.once(request, timeout_s=timeout_s, reserve=reserve)
            wait_s = retry_after_s(exchange) or 1.0
            if exchange.status != 429 or waiting_cannot_help(exchange) or not 0 < wait_s < self.left_s / 4:
                break
            time.sleep(wait_s)
        return exchange

    def send_with_retries(self, request: Request) -> Exchange:
        started_s, unseen = self.elapsed_s, [self.once(request)]
        if unseen[0].status == 429 and waiting_cannot_help(unseen[0]):
            return unseen[0]

        def attempt() -> Exchange:
            exchange = unseen.pop() if unseen else self.once(request)
            # Without a stated wait the pauses double, so the next is about as long as all before it.
            wait_s = max(retry_after_s(exchange) or 0, self.elapsed_s - started_s)
            if exchange.status in (429, 503) and wait_s > self.left_s:
                raise TimeSpent(f"HTTP {exchange.status} means a wait of about {wait_s:,.0f} s; raise --duration.")
            return exchange

        return send_with_retries(attempt, self.job.progress)
