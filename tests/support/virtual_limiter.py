"""The real rate-limit checks against a limiter on a simulated clock, so that a window of a minute costs no time."""

import math
import random
import threading
from dataclasses import dataclass, field, replace
from unittest import mock

from inferproof.api.routes import CHAT
from inferproof.checks.areas.rate_limit import draining, traffic
from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.rules.catalogue import select_rules
from inferproof.rules.rate_limit.history import characters
from inferproof.target import Target
from inferproof.target.profile import Profile
from tests.support.exchanges import chunk, completion, events, exchange, usage

RULES = ["requests", "tokens", "not-stricter", "status", "retry-after-works", "headers-agree", "charged-once", "reset"]


@dataclass
class VirtualEndpoint:
    meters: dict  # by kind
    charge: object = lambda request, prompt, output: prompt + output
    late: bool = False  # tokens are charged when the reply ends
    refusals_count: bool = False
    stated_wait: object = math.ceil
    latency_s: float = 0.2
    seed: int = 0
    now: float = field(init=False)

    def __post_init__(self):
        self._rng, self._lock, self._unbooked = random.Random(self.seed), threading.Lock(), []
        self.now = self.started_s = self._busy_until = self._limiter_s = self._rng.uniform(0, 1e6)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, 1e-6)

    def end_wave(self):
        self.now = max(self.now, self._busy_until) + 1e-4

    def call(self, request, timeout_s):
        with self._lock:
            took_s = self.latency_s * self._rng.uniform(0.5, 1.5)
            answer = self._answer(request, took_s)
            reads = tuple((took_s * (n + 1) / len(answer.reads), data) for n, (_, data) in enumerate(answer.reads))
            self._busy_until = max(self._busy_until, self.now + took_s)
            return replace(answer, started_s=self.now, ended_s=took_s, reads=reads)

    def _answer(self, request, took_s):
        if request.route is not CHAT:
            return exchange({"error": {"message": "No such route.", "type": "x"}}, request, status=404)
        prompt, output, headers = characters(request) // 4 + 8, request.cap, {}
        if request.key == "rate-limit":
            now = self._limiter_s = max(self._limiter_s, self.now + self.latency_s * self._rng.uniform(0, 0.05))
            wait_s = self._admit(now, self.charge(request, prompt, output), self.now + took_s)
            for kind, meter in self.meters.items():
                headers[f"x-ratelimit-remaining-{kind}"] = str(max(0, int(meter.limit - meter.used(now))))
                headers[f"x-ratelimit-reset-{kind}"] = f"{math.ceil(meter.wait_s(now, meter.limit) * 1000)}ms"
            if wait_s:
                error = {"message": "Rate limit reached.", "type": "requests", "code": "rate_limit_exceeded"}
                headers["retry-after"] = str(self.stated_wait(wait_s))
                return exchange({"error": error}, request, status=429, headers=headers)
        if not request.streams:
            return exchange(completion(finish="length", usage=usage(prompt, output)), request, headers=headers)
        words = [chunk({"content": " word"})] * min(output, 8)
        return exchange(events(*words, chunk(finish="length"), "[DONE]"), request, headers=headers)

    def _admit(self, now, tokens, ends_s):
        """How long to wait; 0 if the call is admitted."""
        for entry in [entry for entry in sorted(self._unbooked) if entry[0] <= now]:
            self.meters["tokens"].charge(now, entry[1])
            self._unbooked.remove(entry)
        amounts = {"requests": 1, "tokens": 1 if self.late else tokens}
        if all(meter.fits(now, amounts[kind]) for kind, meter in self.meters.items()):
            for kind, meter in self.meters.items():
                if kind == "tokens" and self.late:
                    self._unbooked.append((ends_s, tokens))
                else:
                    meter.charge(now, amounts[kind])
            return 0
        if self.refusals_count and "requests" in self.meters:
            self.meters["requests"].charge(now, 1)
        return max(1e-3, *(meter.wait_s(now, amounts[kind]) for kind, meter in self.meters.items()))


def check_virtually(endpoint, budget=None, rules=RULES, **limit):
    """The results by the rule's name within its area."""
    profile = Profile(base_url="http://127.0.0.1:9/v1", model="m", rate_limit={"api_key_env": "LOW", **limit})
    send = traffic.Traffic.send

    def send_wave(self, requests, **options):
        endpoint.end_wave()
        exchanges = send(self, requests, slight=True)
        endpoint.end_wave()
        if not options.get("slight") and any(one.status == 200 for one in exchanges):
            self.mark_used()
        return exchanges

    with (
        Job(Target(profile, {"LOW": "low-quota-key"}), budget=budget) as job,
        mock.patch.object(job.client, "_call", endpoint.call),
        mock.patch.object(traffic, "time", endpoint),
        mock.patch.object(draining, "time", endpoint),
        mock.patch.object(traffic.Traffic, "send", send_wave),
    ):
        results = CheckRunner(job, select_rules(f"rate-limit.{name}" for name in rules)).settle_all()
    return {result.id.partition(".")[2]: result for result in results}
