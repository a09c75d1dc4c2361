"""What the parts of a run share."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Self

from inferproof.results.report import Problem, Report, Spent, TargetInfo
from inferproof.target import Target
from inferproof.target.redaction import Redactor
from inferproof.wire.budget import Budget, BudgetSpent
from inferproof.wire.client import Client
from inferproof.wire.preflight import Preflight, run_preflight
from inferproof_base.errors import ConfigError, InferproofError
from inferproof_base.progress import Progress


class Job:
    """One target, one budget, one seed, and the report that each part adds its section to.

    A part sets its section in a `finally`, so that an interrupted run keeps what it found. A seed of None is drawn.
    Secrets are masked in its progress, in its finished report, and in an error that leaves its `with` block.
    """

    def __init__(
        self, target: Target, *, budget: Budget | None = None, seed: int | None = 0, progress: Progress | None = None
    ) -> None:
        self.target, self.seed = target, secrets.randbelow(1_000_000) if seed is None else seed
        self.budget, self.progress = budget or Budget(), _Masked(progress or Progress(), target.redactor)
        self.client = Client(target, self.budget)
        self.report = Report(target=TargetInfo.of(target), seed=self.seed, required=target.profile.require)
        self._started_s = time.monotonic()

    @cached_property
    def preflight(self) -> Preflight:
        """Made on first use, which settles the target's base URL and model."""
        preflight = run_preflight(self.client, self.progress)
        self.report.target.base_url, self.report.target.model = self.target.base_url, self.target.model
        owners = [card.get("owned_by") for card in preflight.cards if card["id"] == self.target.model]
        self.report.target.simulated |= "inferproof-simulated" in owners
        return preflight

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
