"""Everything that is sent on the low-quota key, and the waiting in between."""

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.checks.areas.rate_limit.calls import Calls, EmbeddingCalls
from inferproof.checks.areas.rate_limit.plan import shares_main_key
from inferproof.checks.check import Inconclusive
from inferproof.checks.modes import WHOLE
from inferproof.checks.probe import Probe
from inferproof.checks.side_routes import embedding_model
from inferproof.rules.rate_limit.history import Terms, finished_s, limited, served
from inferproof.rules.rule import AnyRule
from inferproof.wire.quota import KINDS, Kind, Quota
from inferproof.wire.retries import LONGEST_WAIT_S
from inferproof_base.errors import ConfigError

MOST_AT_ONCE = 48
SHORT_WINDOW_S = 5.0  # up to this, a further window costs little enough to be waited for without --thorough
_WITHOUT_A_QUOTA_S = 1.0  # slots come back when calls end, not with a window
_COMFORTABLE = 0.7  # of a quota
_TICK_S = 1.0
_NOT_DECLARED = "No limit was provoked. To test it, give the profile a [rate_limit] with a low-quota key."


class Traffic:
    """One for all the rate-limit checks of a run, since they share the quota."""

    def __init__(self, probe: Probe) -> None:
        if (limit := probe.profile.rate_limit) is None:
            raise Inconclusive(_NOT_DECLARED)
        try:
            probe.target.api_key("rate-limit")
        except ConfigError as error:
            raise Inconclusive(" ".join(str(error).split())) from None
        self.limit = limit
        self.window_s = limit.window_s if limit.requests or limit.tokens else _WITHOUT_A_QUOTA_S
        self.routes = [Calls(on_route, limit) for on_route in probe.each_route()]
        if (model := embedding_model(probe)) and len(probe.selected) > 1 and "embeddings" not in probe.job.skipped:
            self.routes.append(EmbeddingCalls(probe, limit, model))
        self.calls = self.routes[0]  # of the route that is being tested
        self.width = min(limit.concurrent or MOST_AT_ONCE, MOST_AT_ONCE)
        self.can_wait = self.window_s <= LONGEST_WAIT_S
        self.doubted: set[tuple[str, Kind]] = set()  # limits that some mode of a route may have passed
        self.history: list[Exchange] = []
        self._shared = shares_main_key(probe.target)
        self._main_calls = -1
        self._started_s, self._used_s = time.monotonic(), -math.inf

    @property
    def probe(self) -> Probe:
        return self.calls.probe

    @property
    def terms(self) -> Terms:
        return self.calls.terms

    @property
    def facts(self) -> dict[str, Any]:
        return asdict(self.terms)

    @property
    def on_route(self) -> list[Exchange]:
        """The history of the route that is being tested."""
        return [call for call in self.history if call.request.route_name == self.calls.name]

    def broken(self, rule: AnyRule) -> bool:
        return bool(self.probe.tally.score(rule, self.calls.name).broken)

    def send(self, requests: Sequence[Request], *, slight: bool = False) -> list[Exchange]:
        """All at once. Neither a refused call nor a `slight` one is waited out afterwards."""

        ready = threading.Barrier(len(requests))
        reserves = {request: self.calls.reserve(request) for request in requests}

        def once(request: Request) -> Exchange:
            ready.wait()
            return self.probe.send_once(request, reserve=reserves[request])

        pool = ThreadPoolExecutor(len(requests))
        try:
            exchanges = list(pool.map(once, requests))
        finally:
            ready.abort()
            pool.shutdown(wait=False, cancel_futures=True)
        self.history += exchanges
        if not slight and any(map(served, exchanges)):
            self.mark_used()
        if hung := next((one for one in exchanges if one.ending is Ending.TIMEOUT), None):
            raise Inconclusive(f"A call did not end ({hung.summary()}). If the endpoint is slow, raise --timeout.")
        return exchanges

    def one(self, request: Request, *, slight: bool = False) -> Exchange:
        return self.send([request], slight=slight)[0]

    def mark_used(self) -> None:
        self._used_s = time.monotonic()

    def first(self, request: Request) -> Exchange:
        """The call that opens a trial, on a quota that is as full as waiting can make it."""
        unseen = not self.history
        self.rest()
        exchange = self.one(request)
        if self.can_wait and (self._was_in_use(exchange) if unseen else limited(exchange)):
            self.mark_used()
            self.rest()
            exchange = self.one(request)
        if not any(map(served, self.on_route)) and not limited(exchange):
            raise Inconclusive(f"The key for [rate_limit] must work for this model, and gets {exchange.summary()}")
        return exchange

    def _was_in_use(self, call: Exchange) -> bool:
        quotas = ((Quota.of(call, kind), 2 * self.terms.most(call.request, kind)) for kind in KINDS)
        used = any(one.limit and one.remaining is not None and one.remaining <= one.limit - own for one, own in quotas)
        return not served(call) or used

    def rest(self) -> None:
        """Leave the key alone for a window."""
        others = self.probe.budget.requests - len(self.history)
        if self._shared and others != self._main_calls:
            self._main_calls, self._used_s = others, time.monotonic()
        if self.can_wait:
            self.wait_until(self._used_s + self.window_s * 1.02)
        elif any(map(limited, self.history)):
            raise self.too_long()

    def make_room(self, requests: Sequence[Request]) -> None:
        """Rest, unless what was sent in the last window leaves enough of the quota for these."""
        recent = [call.request for call in self.history if finished_s(call) > time.monotonic() - self.window_s]
        if (self._shared and not self.history) or sum(map(self.terms.share, [*recent, *requests])) > _COMFORTABLE:
            self.rest()

    def rest_fully(self) -> None:
        """Until no limiter can remember the key: not a sliding counter, nor a bucket that counts refused calls."""
        if not self.can_wait:
            raise self.too_long()
        paid_s = self._started_s
        for call in sorted(self.history, key=lambda one: one.started_s):
            paid_s = max(paid_s, finished_s(call)) + self.terms.share(call.request) * self.window_s
        now_s = time.monotonic()
        self.wait_until(min(max(paid_s, now_s + 2.04 * self.window_s), now_s + 5 * self.window_s))

    def too_long(self) -> Inconclusive:
        return Inconclusive(
            f"The quota comes back after {self.window_s:,.0f} s, which is too long to wait. "
            f"A key with a window of at most {LONGEST_WAIT_S:.0f} s would settle it."
        )

    def wait_until(self, moment_s: float) -> None:
        while (left_s := moment_s - time.monotonic()) > 0:
            if left_s > _TICK_S:
                self.probe.job.progress.status(f"{self.probe.sender.activity} (waiting {left_s:.0f} s for the quota)")
            time.sleep(min(left_s, _TICK_S))

    def require(self, quotas: float, request: Request | None = None) -> None:
        """Stop before spending anything, unless the budget covers this many quotas of such calls."""
        request = request or self.calls.prompt(WHOLE)
        count = math.ceil(quotas / self.terms.share(request))
        self._require(count + 2 * len(self.calls.modes), count * self.terms.most(request, "tokens"))

    def require_tokens(self, quotas: float) -> None:
        self._require(1, math.ceil(quotas * self.terms.limit("tokens")))

    def _require(self, requests: int, tokens: int) -> None:
        budget = self.probe.budget
        if requests > budget.requests_left or tokens > budget.tokens_left:
            raise Inconclusive(
                "Using up this quota costs more than the budget has left. A key with lower limits would settle it, or "
                f"--budget-requests {max(budget.max_requests, budget.requests + 5 * requests)} "
                f"--budget-tokens {max(budget.max_tokens, budget.tokens + 4 * tokens)}."
            )
