"""A set-up, running: its links, the means to call through them, and how long each thing may take in it."""

from dataclasses import dataclass, field

from inferproof.chaos.caller import Caller
from inferproof.chaos.faults import Link
from inferproof.chaos.ledger import Ledger
from inferproof.chaos.scenario import Scenario
from inferproof.chaos.upstream import Upstream
from inferproof.job import Job
from inferproof.results.faults import LinkName, Setup


@dataclass(frozen=True)
class Promises:
    """What the gateway has declared. The defaults are for one that we know nothing of, and accuse no patient one."""

    deadline_s: float | None = None  # by when every call has ended
    recover_within_s: float = 90.0  # circuit breakers commonly stay open for up to a minute
    slots_within_s: float = 10.0
    keep_alive_within_s: float = 16.0  # they are commonly sent every 15 s


@dataclass
class Rig:
    setup: Setup
    job: Job  # its target is the gateway
    caller: Caller
    links: dict[LinkName, Link]
    promises: Promises
    upstream: Upstream | None = None
    ledger: Ledger | None = None
    slots: int | None = None  # how many calls the gateway lets through at once, where it has a limit
    long_reply_tokens: int = 64  # keep the engine busy while its process is struck
    broken_anyway: set[str] = field(default_factory=set)  # rules that fail without any fault: `check` reports those
    serving: bool = True
    hung_in: str | None = None  # the scenario in which it was found to hang; later ones do not wait that out again

    def declared_deadline_s(self, scenario: Scenario) -> float | None:
        return scenario.expect.deadline_s or self.promises.deadline_s

    def obstacle(self, scenario: Scenario) -> str | None:
        """Why the scenario cannot run here."""
        if self.setup not in scenario.setups:
            return f"It is for the set-up {' or '.join(scenario.setups)}, and this is {self.setup}."
        if scenario.traffic.key == "rate-limit" and not self.job.target.profile.rate_limit:
            return "It exhausts a quota, which needs [rate_limit] in the profile."
        for fault in scenario.faults:
            if fault.link not in self.links and self.setup == "reference":
                return "It needs Redis, which could not be started. Install redis-server."
            if fault.link not in self.links:
                hint = "with --upstream-listen, or " if fault.link == "gateway-engine" else ""
                return f"The link {fault.link} is out of reach: run it {hint}without a TARGET."
            if obstacle := fault.obstacle(self.links[fault.link]):
                return obstacle
        return None
