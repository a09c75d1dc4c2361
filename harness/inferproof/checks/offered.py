"""Which routes the target offers. One that it lacks costs one call, which no rule sees."""

from collections.abc import Iterable

from inferproof.api.exchange import Exchange, Request
from inferproof.api.route import Route
from inferproof.checks.probe import Probe
from inferproof.rules.errors.requests import is_server_error
from inferproof.rules.outcomes import declined, key_refused
from inferproof.vocabulary import Verdict
from inferproof.wire.retries import send_with_retries


class OfferedRoutes:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self.obstacles: dict[Route, tuple[Verdict, str] | None] = {}  # of the routes that were tried

    def find(self, routes: Iterable[Route]) -> None:
        """Before any check runs, since it changes the way in which the job measures."""
        for route in routes:
            if route not in self.obstacles:
                self.obstacles[route] = self._try(route)

    def __contains__(self, route: object) -> bool:
        assert isinstance(route, Route)
        self.find([route])
        return self.obstacles[route] is None

    def _try(self, route: Route) -> tuple[Verdict, str] | None:
        job = self._probe.job
        with job.measuring_through(self._send):
            baseline = job.capabilities(route).baseline
        if baseline.accepted and (baseline.reply.streamed or isinstance(baseline.reply.json, dict)):
            self._probe.tally.observe(baseline)
        if job.capabilities(route).offered:
            return None
        if key_refused(baseline):
            advice = "Use one that may call it."
            return Verdict.INCONCLUSIVE, f"The key is refused for {route.path} ({baseline.summary()}). {advice}"
        if declined(baseline):
            return Verdict.UNSUPPORTED, f"The endpoint does not offer {route.path} ({baseline.summary()})."
        return Verdict.INCONCLUSIVE, f"The simplest request to {route.path} failed ({baseline.summary()})."

    def _send(self, request: Request) -> Exchange:
        sender = self._probe.sender
        first = send_with_retries(lambda: sender.unjudged(request), self._probe.job.progress, faults=False)
        crashed = is_server_error(first) and first.status != 501 and not sender.why_void(first)
        return sender.pursue(first, is_server_error) if crashed else first
