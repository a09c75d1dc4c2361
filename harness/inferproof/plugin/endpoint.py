"""What the `inferproof` fixture gives to a user's own tests."""

from dataclasses import replace
from typing import Any

import pytest

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Prompt, user
from inferproof.api.routes import CHAT, ROUTES
from inferproof.checks.suite import explain
from inferproof.job import Job
from inferproof.results.gate import objection
from inferproof.results.tally import Tally
from inferproof.wire.budget import BudgetSpent
from inferproof.wire.retries import send_with_retries
from inferproof_base.printable import printable


class Endpoint:
    """Calls carry the key, wait out a 429, and count against the budget."""

    def __init__(self, job: Job) -> None:
        self._job = job

    @property
    def model(self) -> str:
        return self._job.target.model

    def chat(self, prompt: str | list[dict[str, Any]], **fields: Any) -> Exchange:
        """A prompt or a list of messages. Keywords go into the body; the cap is 64 unless one of them sets it."""
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        capped = "max_tokens" in fields or "max_completion_tokens" in fields
        cap = {} if capped else {self._job.capabilities(CHAT).cap_field: 64}
        body = {"model": self.model, "messages": messages, **cap}
        return self.post(CHAT.path, self._job.target.profile.extra_body | body | fields)

    def ask(self, prompt: str | Prompt, route: str = "chat", **options: Any) -> Exchange:
        """Text, or a prompt from `inferproof.strategies`. Keywords replace its fields, as in stream=True."""
        if route not in ROUTES:
            raise ValueError(f"route must be one of {', '.join(ROUTES)}, not {route!r}")
        asked = Prompt([user(prompt)], cap=64) if isinstance(prompt, str) else prompt
        return self._send(self._job.capabilities(ROUTES[route]).request(replace(asked, **options)))

    def post(self, path: str, body: Any) -> Exchange:
        """`path` lies below the base URL, as in "/embeddings"."""
        return self._send(Request.post(f"/{path.lstrip('/')}", body))

    def get(self, path: str) -> Exchange:
        return self._send(Request.get(f"/{path.lstrip('/')}"))

    def assert_conforms(self, *exchanges: Exchange) -> None:
        """Fail the test if one of these breaks a MUST that can be judged from one exchange."""
        __tracebackhide__ = True
        tally = Tally(self._job.target)
        for exchange in exchanges:
            tally.observe(exchange)
        failures = [one for one in tally.findings() if objection(one)]
        if failures:
            raise AssertionError(printable(self._job.target.redactor.text("\n\n".join(map(explain, failures)))))

    def _send(self, request: Request) -> Exchange:
        try:
            return send_with_retries(lambda: self._job.client.send(request), self._job.progress)
        except BudgetSpent as spent:
            pytest.fail(str(spent).replace("--budget", "--inferproof-budget"), pytrace=False)
