"""Making the calls that meet a fault: through Toxiproxy, several at once, each with a marker of its own."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Prompt, user
from inferproof.chaos.detour import Detour
from inferproof.chaos.toxiproxy import Address
from inferproof.chaos.upstream import Upstream, new_marker
from inferproof.job import Job
from inferproof.target import Key
from inferproof.wire.client import Client

PROMPT = "Write a long story about a lighthouse keeper."
REPLY_TOKENS = 24
_MOST_AT_ONCE = 1024


@dataclass(frozen=True)
class ObservedCall:
    """One call from both sides: what the client got, and each attempt that the gateway made for it."""

    client: Exchange
    attempts: tuple[Exchange, ...] = ()
    request_id: str = ""
    upstream_ids: frozenset[str] = frozenset()  # the request ids that the attempts carried

    @property
    def exchanges(self) -> tuple[Exchange, ...]:
        return self.client, *self.attempts


@dataclass(frozen=True)
class OpenCall:
    marker: str
    streams: bool
    exchange: Future[Exchange]


class Caller:
    def __init__(self, job: Job, entrance: Address, upstream: Upstream | None) -> None:
        self.detour = Detour(job.target, entrance)
        self.threads = ThreadPoolExecutor(_MOST_AT_ONCE, thread_name_prefix="chaos")
        self._job, self._upstream = job, upstream
        self._client = Client(job.target, job.budget, transport=self.detour)

    def request(self, marker: str, cap: int, *, stream: bool) -> Request:
        takes = self._job.capabilities()
        # Both are read for every call, so that they are measured before the first, and never during a fault.
        cap, usage = max(cap, takes.least_cap), takes.streams_usage
        return takes.request(Prompt([user(f"{PROMPT} ({marker})")], cap=cap, stream=stream, stream_usage=usage))

    def start(
        self, *, stream: bool, timeout_s: float, max_tokens: int = REPLY_TOKENS, key: Key = "main", marker: str = ""
    ) -> OpenCall:
        marker = marker or new_marker()
        request = replace(self.request(marker, max_tokens, stream=stream), key=key)
        return OpenCall(marker, stream, self.threads.submit(self._client.send, request, timeout_s=timeout_s))

    def finish(self, call: OpenCall) -> ObservedCall:
        """Wait for the client's side; the upstream's is taken as it stands."""
        exchange = call.exchange.result()
        attempts = self._upstream.attempts_for(call.marker) if self._upstream else []
        request_id = exchange.request_id or next((attempt.request_id for attempt in attempts), "")
        upstream_ids = frozenset(attempt.request_id for attempt in attempts)
        return ObservedCall(exchange, tuple(attempt.exchange() for attempt in attempts), request_id, upstream_ids)

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)  # calls still open end when their proxy closes
        self._client.close()
