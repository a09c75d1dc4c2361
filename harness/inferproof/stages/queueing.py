"""How long calls wait when several arrive at once."""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from inferproof.report.stage_tables import queueing_summary
from inferproof.results.stages import Queueing, QueueStep
from inferproof.stages.estimate import mean
from inferproof.stages.plan import FEW_WORDS, ProbePlan
from inferproof.stages.prompts import STORY, filler
from inferproof.stages.sample import Sample
from inferproof.stages.sender import ProbeSender, TimeSpent
from inferproof.wire.budget import BudgetSpent
from inferproof.wire.failure import failure_cause

_STEPS = (1, 2, 4, 8, 16)
_BURSTS = 3
_STEP_S, _ALL_STEPS_S = 1.0, 20.0
_LEAST_WAIT_MS = 10.0


@dataclass(frozen=True)
class _Burst:
    answered: list[Sample]
    took_s: float
    client_ms: float


def measure_queueing(sender: ProbeSender, plan: ProbePlan) -> Queueing | None:
    """Bursts of short calls, doubling until one is refused or time runs short. None without a step past the first."""
    steps: dict[int, list[_Burst]] = {}
    until_s = min(sender.duration_s, sender.elapsed_s + _ALL_STEPS_S)
    with suppress(BudgetSpent, TimeSpent):
        for size in _STEPS:
            sender.job.progress.status(f"Timing the queue: {size} at once")
            started_s = sender.elapsed_s
            for _ in range(_BURSTS):
                burst = _burst(sender, plan, size)
                steps.setdefault(size, []).append(burst)
                if len(burst.answered) < size or sender.elapsed_s - started_s > _STEP_S:
                    break
            if len(burst.answered) < size or sender.elapsed_s + 2 * burst.took_s > until_s:
                break
    return _summarise({size: bursts for size, bursts in steps.items() if _calls(bursts)})


def _burst(sender: ProbeSender, plan: ProbePlan, size: int) -> _Burst:
    requests = [plan.request(filler(FEW_WORDS) + STORY, plan.usual_cap) for _ in range(size)]
    budget = sender.job.budget
    if size > budget.requests_left or sum(map(budget.worst_case, requests)) > budget.tokens_left:
        raise BudgetSpent
    together, started_s, cpu_s = threading.Barrier(size), sender.elapsed_s, time.process_time()
    with ThreadPoolExecutor(size, initializer=together.wait) as pool:
        exchanges = list(pool.map(sender.once, requests))
    client_ms = (time.process_time() - cpu_s) * 1000 / 2
    answered = [Sample.of(exchange, plan, FEW_WORDS) for exchange in exchanges if failure_cause(exchange) is None]
    return _Burst(answered, sender.elapsed_s - started_s, client_ms)


def _calls(bursts: list[_Burst]) -> list[Sample]:
    return [call for burst in bursts for call in burst.answered]


def _summarise(bursts_by_size: dict[int, list[_Burst]]) -> Queueing | None:
    if not {1, 2} <= set(bursts_by_size):
        return None
    lone = _calls(bursts_by_size[1])
    alone_ms = statistics.median(call.first_ms for call in lone)
    # A call that finds no free slot waits for most of another's whole time; sharing a batch delays it far less.
    slot_ms = max(_LEAST_WAIT_MS, 0.7 * statistics.median(call.end_ms for call in lone))
    steps, queues_from = [], None
    for size, bursts in bursts_by_size.items():
        calls = _calls(bursts)
        queued = size > 1 and all(
            any(call.first_ms > alone_ms + max(slot_ms, burst.client_ms) for call in burst.answered) for burst in bursts
        )
        queues_from = (queues_from or size) if queued else None
        step = QueueStep(
            concurrency=size,
            samples=len(calls),
            failed=size * len(bursts) - len(calls),
            wait=(mean([call.first_ms for call in calls]) - alone_ms).at_least(0).figure(),
            total_ms=round(statistics.median(call.end_ms for call in calls), 3),
            client_ms=round(statistics.median(burst.client_ms for burst in bursts), 3),
        )
        steps.append(step)
    queueing = Queueing(steps=steps, queues_from=queues_from, summary="")
    return queueing.model_copy(update={"summary": queueing_summary(queueing)})
