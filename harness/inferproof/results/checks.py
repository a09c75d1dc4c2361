"""The verdict on each rule, with its evidence."""

from collections.abc import Iterable
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, computed_field

from inferproof.results.audit import RecordedAt
from inferproof.results.upstream import Origin
from inferproof.vocabulary import Area, Condition, Level, Stage, Verdict
from inferproof.wire.recording import StoredExchange

_WORST_FIRST = (Verdict.FAIL, Verdict.WARN, Verdict.ERROR, Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.UNSUPPORTED)
MASKED = "What went wrong here follows from"
_Counted = TypeVar("_Counted", "CheckResult", "RouteResult")


class Reproduction(BaseModel):
    broken: int
    tries: int


class Finding(BaseModel):
    """One distinct breach of a rule, with the smallest case that showed it."""

    route: str = Field(description="chat, completions, responses, messages, embeddings, another path's start, or any.")
    kind: str = Field(description="With `route`, it names the breach under every seed. Empty in a report of format 1.")
    verdict: Verdict = Field(description="fail or warn.")
    count: int = Field(default=1, description="The cases that showed it.")
    only_when: list[Condition] = Field(default=[], description="What all those had in common.")
    known_failure: bool = Field(default=False, description="The profile accepts this breach.")
    expected: str
    got: str
    tolerance: str | None = Field(default=None, description="Declaring this in the profile accepts the behaviour.")
    curl: list[str] = Field(default=[], description="One command for each distinct request, in order.")
    request_ids: list[str] = []
    reproduced: Reproduction | None = Field(default=None, description="What sending the same requests again gave.")
    exchanges: list[StoredExchange] = []
    facts: dict[str, Any] = Field(default={}, description="What the rule was told beside the exchanges.")
    origin: Origin | None = Field(default=None, description="The gateway's part in it, where its engine was tested.")
    retired_rule: str | None = Field(default=None, description="The id that an earlier release found it under.")
    recorded: RecordedAt | None = Field(default=None, description="Where an audit found it.")

    @property
    def id(self) -> str:
        """As a profile's `known_failures` name it."""
        return f"{self.route}: {self.kind}"

    @property
    def label(self) -> str:
        """Tells it from the rule's other breaches in one report, where an audit may hold several hosts."""
        return f"{self.id} at {self.recorded.host}" if self.recorded else self.id


class RouteResult(BaseModel):
    verdict: Verdict
    held: int = 0
    broken: int = 0
    reason: str | None = Field(default=None, description="Why there is no pass or failure on this route.")


class CheckResult(BaseModel):
    id: str
    area: Area
    level: Level
    verdict: Verdict = Field(description="The worst on any route that gave evidence.")
    statement: str
    why: str
    source: str
    stage: Stage | Literal["engine"] = Field(description="`engine`: the front end of the engine behind a gateway.")
    optional: bool = Field(default=False, description="A required area can pass without a verdict on this rule.")
    held: int = Field(default=0, description="Cases that could have broken the rule and did not.")
    broken: int = 0
    reason: str | None = Field(default=None, description="Why there is no pass or failure, and what would settle it.")
    known_failure: bool = Field(default=False, description="The profile lists the rule, and accepts all its breaches.")
    routes: dict[str, RouteResult] = Field(default={}, description="A route that is absent was not tested.")
    breaches: list[Finding] = Field(default=[], description="Each distinct breach: failures first, then the smallest.")

    @property
    def masked(self) -> bool:
        """It has no verdict because another rule's breach explains what went wrong."""
        return (self.reason or "").startswith(MASKED)

    @computed_field(description="The first of `breaches`.")  # type: ignore[prop-decorator]
    @property
    def finding(self) -> Finding | None:
        return self.breaches[0] if self.breaches else None


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_WORST_FIRST.index)


def merged(results: Iterable[CheckResult]) -> list[CheckResult]:
    """One result for each rule."""
    by_id: dict[str, CheckResult] = {}
    for result in results:
        by_id[result.id] = _joined(by_id[result.id], result) if result.id in by_id else result
    return list(by_id.values())


def _joined(first: CheckResult, second: CheckResult) -> CheckResult:
    routes = dict(first.routes)
    for name, theirs in second.routes.items():
        routes[name] = _added(routes[name], theirs) if name in routes else theirs
    breaches = {breach.label: breach for breach in first.breaches}
    for breach in second.breaches:
        seen = breaches.get(breach.label)
        breaches[breach.label] = seen.model_copy(update={"count": seen.count + breach.count}) if seen else breach
    ordered = sorted(breaches.values(), key=lambda breach: breach.verdict is not Verdict.FAIL)
    known = all(one.known_failure for one in ordered or (first, second))
    return _added(first, second).model_copy(update={"routes": routes, "breaches": ordered, "known_failure": known})


def _added(first: _Counted, second: _Counted) -> _Counted:
    worse = first if worst([first.verdict, second.verdict]) is first.verdict else second
    return worse.model_copy(update={"held": first.held + second.held, "broken": first.broken + second.broken})
