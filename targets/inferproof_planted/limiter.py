"""A limiter of the proxy's own, which takes the place of the endpoint's. A Policy makes it a dialect or a defect."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from inferproof_planted.call import Call
from inferproof_planted.events import Events, Json
from inferproof_planted.meters import Meter, SlidingLog
from inferproof_planted.overflow import prompt_length
from inferproof_planted.reply import Reply
from inferproof_planted.routes import TEXT

Ending = Literal["answered", "rejected", "abandoned"]
_SLOT_WAIT_S = 0.1
_RACE_S = 0.1


def input_estimate(call: Call) -> int:
    return prompt_length(call) // 4 + 1


def estimate(call: Call) -> int:
    return input_estimate(call) + (call.cap or 16 * (call.route in TEXT))


@dataclass(frozen=True)
class Policy:
    request_meter: Callable[[float, float], Meter] = SlidingLog
    token_meter: Callable[[float, float], Meter] = SlidingLog
    requests: Callable[[Call], int] = lambda call: 1  # what a call is charged; with 0 it is not even checked
    tokens: Callable[[Call], int] = estimate
    charged_after: bool = False  # tokens are taken from the reply's usage, once it has ended
    refusals_count: bool = False
    racy: bool = False  # a moment passes between checking and charging
    headers: bool = True
    takes_slot: Callable[[Call], bool] = lambda call: True
    queues: bool = False  # a call waits for a slot
    frees_early: bool = False
    leaks: Ending | None = None
    per_route: bool = False

    async def enforce(self, call: Call) -> Reply:
        if not (call.limited and call.route in (*TEXT, "embeddings")):
            return await call.forward()
        name = call.route if self.per_route else "limiter"
        if name not in call.state:
            call.state[name] = _Limiter(self, call)
        limiter: _Limiter = call.state[name]
        call.use_main_key()
        reply = await limiter.serve(call)
        for header in [header for header in reply.headers if "-ratelimit-" in header.lower()]:
            del reply.headers[header]
        reply.headers.update(limiter.quota_headers() if self.headers else {})
        return reply


class _Limiter:
    def __init__(self, policy: Policy, call: Call) -> None:
        facts, self._policy = call.facts, policy
        kinds = (
            ("requests", policy.request_meter, facts.request_limit),
            ("tokens", policy.token_meter, facts.token_limit),
        )
        self._meters = {kind: meter(limit, facts.window_s) for kind, meter, limit in kinds if limit}
        self._declared = {kind: limit for kind, _, limit in kinds if limit}
        self._free_slots = facts.concurrency_limit or math.inf

    async def serve(self, call: Call) -> Reply:
        policy, slot = self._policy, self._policy.takes_slot(call)
        while policy.queues and slot and self._free_slots < 1:
            await asyncio.sleep(0.002)
        amounts = {"requests": policy.requests(call), "tokens": policy.tokens(call)}
        if policy.charged_after:
            amounts["tokens"] = 1
        if refusal := self._refusal(amounts) or (slot and self._free_slots < 1 and too_many("calls", _SLOT_WAIT_S)):
            return refusal
        if policy.racy:
            await asyncio.sleep(_RACE_S)
        self._charge(amounts)
        self._free_slots -= slot
        ending: Ending = "abandoned"
        try:
            reply = await call.forward()
            ending = "answered" if reply.ok else "rejected"
        finally:
            if ending == "abandoned":
                self._end(call, slot, ending, {})
        if reply.events is None:
            self._end(call, slot, ending, reply.body)
        else:
            self._free_slots += slot and policy.frees_early
            reply.events = self._followed(reply.events, call, slot and not policy.frees_early)
        return reply

    async def _followed(self, events: Events, call: Call, slot: bool) -> Events:
        # The client's task ends when it hangs up, whether or not this generator is closed.
        ended: list[Json] = []
        task = asyncio.current_task()
        assert task is not None
        task.add_done_callback(lambda _: None if ended else self._end(call, slot, "abandoned", {}))
        last: Json = {}
        async for event in events:
            last = event if isinstance(event, dict) else last
            yield event
        ended.append(last)
        self._end(call, slot, "answered", last)

    def _end(self, call: Call, slot: bool, ending: Ending, body: Json) -> None:
        self._free_slots += slot and ending != self._policy.leaks
        if self._policy.charged_after and ending != "rejected":
            self._charge({"tokens": (body.get("usage") or {}).get("total_tokens") or estimate(call)})

    def _charge(self, amounts: dict[str, int]) -> None:
        for kind, meter in self._meters.items():
            if amounts.get(kind):
                meter.charge(time.monotonic(), amounts[kind])

    def _refusal(self, amounts: dict[str, int]) -> Reply | None:
        meters, now = {kind: meter for kind, meter in self._meters.items() if amounts[kind]}, time.monotonic()
        spent = [kind for kind, meter in meters.items() if not meter.fits(now, amounts[kind])]
        if not spent:
            return None
        if any(amounts[kind] > meter.limit for kind, meter in meters.items()):
            return Reply.refusal(429, "Request too large for the limit.", code="rate_limit_exceeded", type="tokens")
        if self._policy.refusals_count:
            self._charge({"requests": amounts["requests"]})
        return too_many(spent[0], max(meter.wait_s(time.monotonic(), amounts[kind]) for kind, meter in meters.items()))

    def quota_headers(self) -> dict[str, str]:
        headers, now = {}, time.monotonic()
        for kind, meter in self._meters.items():
            headers[f"x-ratelimit-limit-{kind}"] = str(self._declared[kind])
            left = self._declared[kind] * (1 - meter.used(now) / meter.limit)
            headers[f"x-ratelimit-remaining-{kind}"] = str(max(0, math.floor(left + 1e-6)))
            headers[f"x-ratelimit-reset-{kind}"] = f"{math.ceil(meter.wait_s(now, meter.limit) * 1000)}ms"
        return headers


def too_many(what: str, wait_s: float) -> Reply:
    milliseconds = max(1, math.ceil(wait_s * 1000))
    headers = {"retry-after": str(math.ceil(milliseconds / 1000)), "retry-after-ms": str(milliseconds)}
    return Reply.refusal(429, f"Rate limit reached on {what}.", code="rate_limit_exceeded", type=what, headers=headers)
