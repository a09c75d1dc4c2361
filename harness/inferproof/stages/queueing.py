"""How long calls wait when several arrive at once."""

import statistics
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from inferproof.results.stages import Queueing, QueueStep
from inferproof.stages.caller import Caller, TimeSpent
from inferproof.stages.estimate import mean
from inferproof.stages.plan import FEW_WORDS, Plan
from inferproof.stages.prompts import STORY, filler
from inferproof.stages.sample import Sample
from inferproof.stages.wording import ms
from inferproof.wire.budget import BudgetSpent
from inferproof.wire.failure import failure_cause

_STEPS = (1, 2, 4, 8, 16)
_BURSTS = 3
_STEP_S, _ALL_STEPS_S = 1.0, 20.0
_LEAST_WAIT_MS = 10.0


def measure_queueing(caller: Caller, plan: Plan) -> Queueing | None:
    """Bursts of short calls, doubling until one is refused or time runs short. None without a step past the first."""
    bursts: dict[int, list[list[Sample]]] = {}
    until_s = min(caller.duration_s, caller.elapsed_s + _ALL_STEPS_S)
    with suppress(BudgetSpent, TimeSpent):
        for size in _STEPS:
            caller.job.progress.status(f"Timing the queue: {size} at once")
            started_s = caller.elapsed_s
            for _ in range(_BURSTS):
                burst_s, burst = caller.elapsed_s, _burst(caller, plan, size)
                bursts.setdefault(size, []).append(burst)
                if len(burst) < size or (size > 1 and caller.elapsed_s - started_s > _STEP_S):
                    break
            if len(burst) < size or caller.elapsed_s + 2 * (caller.elapsed_s - burst_s) > until_s:
                break
    return _summarise(bursts)


def _burst(caller: Caller, plan: Plan, size: int) -> list[Sample]:
    """The calls that were answered."""
    requests = [plan.request(filler(FEW_WORDS) + STORY, plan.usual_cap) for _ in range(size)]
    budget = caller.job.budget
    if size > budget.requests_left or sum(map(budget.worst_case, requests)) > budget.tokens_left:
        raise BudgetSpent
    together = threading.Barrier(size)
    with ThreadPoolExecutor(size, initializer=together.wait) as pool:
        exchanges = list(pool.map(caller.once, requests))
    return [Sample.of(exchange, plan, FEW_WORDS) for exchange in exchanges if failure_cause(exchange) is None]


def _summarise(bursts: dict[int, list[list[Sample]]]) -> Queueing | None:
    calls = {size: [call for burst in group for call in burst] for size, group in bursts.items()}
    if not calls.get(1) or not calls.get(2):
        return None
    alone_ms = statistics.median(call.first_ms for call in calls[1])
    # A call that finds no free slot waits for most of another's whole time; sharing a batch delays it far less.
    queued_ms = alone_ms + max(_LEAST_WAIT_MS, 0.7 * statistics.median(call.end_ms for call in calls[1]))
    steps = [
        QueueStep(
            concurrency=size,
            samples=len(answered),
            failed=size * len(bursts[size]) - len(answered),
            wait=(mean([call.first_ms for call in answered]) - alone_ms).at_least(0).figure(),
            total_ms=round(statistics.median(call.end_ms for call in answered), 3),
        )
        for size, answered in calls.items()
        if answered
    ]
    queues_from = None
    for step in reversed(steps[1:]):
        if not all(any(call.first_ms > queued_ms for call in burst) for burst in bursts[step.concurrency]):
            break
        queues_from = step.concurrency
    last = steps[-1]
    summary = f"Calls queue from {queues_from} at once" if queues_from else "No call had to wait for a slot"
    summary += f"; at {last.concurrency} the first token comes {ms(last.wait.ms)} later on average"
    summary += f", and {last.failed} calls failed." if last.failed else "."
    return Queueing(steps=steps, queues_from=queues_from, summary=summary)
