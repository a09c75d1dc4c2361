"""All that one scenario recorded, on both sides. The invariants judge it afterwards."""

from dataclasses import dataclass, field

from inferproof.api.exchange import Exchange
from inferproof.chaos.burst import Burst
from inferproof.chaos.caller import ObservedCall
from inferproof.chaos.faults import Fault
from inferproof.chaos.ledger import Charge
from inferproof.chaos.official import OfficialOutcome
from inferproof.results.load import LoadResult


@dataclass
class Polling:
    """Small calls, one after another, until enough in a row were served or the time was up."""

    since_s: float
    limit_s: float
    calls: list[ObservedCall] = field(default_factory=list)
    served_from_s: float | None = None


@dataclass
class Step:
    """One fault, and the calls that met it."""

    fault: Fault
    overlapped: list[Fault]  # earlier faults that were still in place
    timeout_s: float
    struck_s: float | None = None  # None: no call reached the fault's moment
    lifted_s: float = 0.0
    in_place: bool | None = None
    calls: list[ObservedCall] = field(default_factory=list)
    official: OfficialOutcome | None = None
    official_attempts: tuple[Exchange, ...] = ()
    failover: Polling | None = None
    burst: Burst | None = None

    @property
    def faults(self) -> list[Fault]:
        return [*self.overlapped, self.fault]

    @property
    def cuts_off_the_client(self) -> bool:
        """Then whatever the client sees is our doing, and says nothing of the gateway's errors or deadline."""
        return any(fault.cuts_off_the_client for fault in self.faults)


@dataclass
class LedgerWindow:
    """The ledger's rows between two probes, whose quota headers say what was taken in between."""

    before: Exchange
    after: Exchange
    charges: list[Charge]
    every_id: set[str]  # in the whole ledger
    attempts: dict[str, list[Exchange]]  # by request id, whoever made the call


@dataclass
class History:
    steady: list[ObservedCall] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    recovery: Polling | None = None
    slots: int | None = None
    recounts: list[Burst] = field(default_factory=list)
    ledger_window: LedgerWindow | None = None
    load: LoadResult | None = None
    served: dict[str, float] = field(default_factory=dict)  # when each served call beside the steps ended, by its id
