"""What the parts of a run share."""

import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Self

from inferproof.api.capabilities import Capabilities, Send
from inferproof.api.exchange import Exchange, Request
from inferproof.api.route import Route
from inferproof.api.routes import ROUTES
from inferproof.results.report import Problem, Report, Spent, TargetInfo
from inferproof.results.server import server_of
from inferproof.target import Target
from inferproof.target.redaction import Redactor
from inferproof.vocabulary import Area
from inferproof.wire.budget import Budget, BudgetSpent
from inferproof.wire.client import Client
from inferproof.wire.preflight import Preflight, run_preflight
from inferproof.wire.retries import send_with_retries
from inferproof_base.errors import ConfigError, InferproofError
from inferproof_base.progress import Progress

DEFAULT_CONCURRENCY = 8


class Job:
    """One target, one budget, one seed, and the report that each part adds its section to.

    A part sets its section in a `finally`, so that an interrupted run keeps what it found. A seed of None is drawn.
    Secrets are masked in its progress, in its finished report, and in an error that leaves its `with` block.
    `routes` narrows the run to the routes of those names.
    """

    def __init__(
        self,
        target: Target,
        *,
        budget: Budget | None = None,
        seed: int | None = 0,
        progress: Progress | None = None,
        routes: Collection[str] = (),
    ) -> None:
        self.target, self.seed = target, secrets.randbelow(1_000_000) if seed is None else seed
        self.budget, self.progress = budget or Budget(), _Masked(progress or Progress(), target.redactor)
        self.client = Client(target, self.budget)
        required = [area for area in Area if area in target.profile.require]
        self.report = Report(target=TargetInfo.of(target), seed=self.seed, required=required)
        self.chosen_routes = [route for route in ROUTES.values() if route.name in routes or not routes]
        self.routes_stated = bool(routes)
        self._capabilities: dict[Route, Capabilities] = {}
        self._send: Send = self.send_with_retries
        self.skipped: frozenset[str] = frozenset()  # the areas and rule ids that the user said not to test
        self.concurrency = DEFAULT_CONCURRENCY  # the most checks that run at once
        self.kept_tokens = 0  # for the parts still to run: what is optional leaves these
        self.thorough = False
        self.draw_for_s: float | None = None  # how long to go on drawing examples
        self._started_s = time.monotonic()

    @cached_property
    def preflight(self) -> Preflight:
        """Made on first use, which settles the target's base URL and model."""
        preflight = run_preflight(self.client, self.chosen_routes, self.progress)
        for found in (*preflight.passed_over, preflight.capabilities):
            found.send = self._measure
            self._capabilities[found.route] = found
        self.report.target.base_url, self.report.target.model = self.target.base_url, self.target.model
        owners = [card.get("owned_by") for card in preflight.cards if card["id"] == self.target.model]
        self.report.target.simulated |= "inferproof-simulated" in owners
        first = preflight.baseline
        self.report.target.server = server_of(first.headers, [first.body.decode(errors="replace")], owners)
        return preflight

    def capabilities(self, route: Route | None = None) -> Capabilities:
        """By default of the first chosen route that the target offers, which load, chaos and stages call."""
        first = self.preflight.capabilities
        return self._capabilities.setdefault(route, Capabilities(self.target, route, self._measure)) if route else first

    @property
    def routes(self) -> list[Route]:
        """The chosen routes that the target offers. Finding that out takes one call for each."""
        return [route for route in self.chosen_routes if self.capabilities(route).offered]

    def send_with_retries(self, request: Request, *, faults: bool = True) -> Exchange:
        return send_with_retries(lambda: self.client.send(request), self.progress, faults=faults)

    def _measure(self, request: Request) -> Exchange:
        return self._send(request)

    @contextmanager
    def measuring_through(self, send: Send) -> Iterator[None]:
        """Lets a part judge the calls that measure capabilities while it runs."""
        before, self._send = self._send, send
        try:
            yield
        finally:
            self._send = before

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        """Run a part. If it cannot go on, the report says why, and the next part may still run."""
        try:
            yield
        except ConfigError:
            raise
        except (InferproofError, BudgetSpent) as error:
            self.report.problems.append(Problem(part=name, message=str(error)))

    def finished_report(self) -> Report:
        """A copy with the spend filled in and every secret masked: the only form that may be shown or stored."""
        self.report.spent = Spent(requests=self.budget.requests, tokens=self.budget.tokens)
        self.report.duration_s = round(time.monotonic() - self._started_s, 2)
        return Report.model_validate(self.target.redactor.data(self.report.model_dump(mode="python")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.client.close()
        if isinstance(error, InferproofError):
            error.args = (self.target.redactor.text(str(error)),)


class _Masked(Progress):
    def __init__(self, progress: Progress, redactor: Redactor) -> None:
        self._progress, self._redactor = progress, redactor

    def status(self, text: str) -> None:
        self._progress.status(self._redactor.text(text))

    def note(self, text: str) -> None:
        self._progress.note(self._redactor.text(text))
