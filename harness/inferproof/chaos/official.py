"""One streamed call by the official `openai` client, to show what an application would see."""

from dataclasses import dataclass

import httpx
import openai

from inferproof.api.reply import Reply
from inferproof.api.values import as_dict
from inferproof.chaos.caller import Caller
from inferproof.chaos.upstream import new_marker
from inferproof.job import Job


@dataclass(frozen=True)
class OfficialOutcome:
    version: str
    attempts: int
    max_retries: int
    text: str
    finished: bool
    raised: str | None
    gave_error_event: bool  # on some routes the client hands an error over as an event, and raises nothing


class OfficialCall:
    """Made ready beforehand, so that it starts together with the other calls."""

    def __init__(self, job: Job, caller: Caller, *, max_tokens: int, timeout_s: float, max_retries: int) -> None:
        self.marker = new_marker()
        self._job, self._request = job, caller.request(self.marker, max_tokens, stream=True)
        self._worst_case = job.budget.worst_case(self._request)
        self._attempts, self._max_retries = 0, max_retries
        # A key in another header, or none, must not become a made-up bearer token.
        self._headers: dict[str, str | openai.Omit] = {"Authorization": openai.Omit(), **job.target.headers()}
        self._client = openai.OpenAI(
            api_key="unused",
            organization="",
            project="",
            base_url=job.target.base_url,
            default_query=job.target.query,
            timeout=timeout_s,
            max_retries=max_retries,
            http_client=httpx.Client(transport=caller.detour, event_hooks={"request": [self._count]}),  # type: ignore[arg-type]
        )

    def _count(self, request: httpx.Request) -> None:
        self._attempts += 1
        for name in ("openai-organization", "openai-project"):
            if not request.headers.get(name):
                request.headers.pop(name, None)

    def run(self) -> OfficialOutcome:
        request, read = self._request, self._job.capabilities().route.read
        seen, raised = Reply((), "text/event-stream", 200, read), None
        self._job.budget.reserve(self._worst_case)
        try:
            # The call that each route's `create` makes, with the same retries and the same reading of the stream.
            with self._client.post(
                request.path,
                cast_to=object,
                body=request.json,
                options={"headers": self._headers},
                stream=True,
                stream_cls=openai.Stream[object],
            ) as stream:
                for event in stream:
                    read(seen, as_dict(event))
        except Exception as error:  # whatever it raises is the result
            raised = f"{type(error).__module__.partition('.')[0]}.{type(error).__name__}"
        finally:
            self._job.budget.settle(None, self._worst_case)
            self._job.budget.add(max(self._attempts - 1, 0), 0)
        said = seen.choice(0)
        outcome = said.text, bool(said.finish_reason), raised, seen.error is not None
        return OfficialOutcome(openai.__version__, self._attempts, self._max_retries, *outcome)
