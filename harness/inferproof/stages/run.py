"""Timing the stages for a job."""

from inferproof.job import Job
from inferproof.stages.analysis import analyse
from inferproof.stages.connection import time_connections
from inferproof.stages.ladder import find_ladder
from inferproof.stages.observations import Observations
from inferproof.stages.overflow import find_overflow
from inferproof.stages.plan import make_plan
from inferproof.stages.queueing import measure_queueing
from inferproof.stages.rounds import Rounds
from inferproof.stages.rung import refusal_ms
from inferproof.stages.sender import ProbeSender, TimeSpent
from inferproof.stages.throttling import draw_refusals
from inferproof.wire.budget import BudgetSpent
from inferproof_base.errors import SetupError, UnreachableError

DEFAULT_DURATION_S = 120.0


def run_stages(job: Job, *, duration_s: float = DEFAULT_DURATION_S) -> None:
    """Sets `job.report.stages` and `.latency`. It ends sooner than `duration_s` once the intervals are tight."""
    sender, seen = ProbeSender(job, duration_s), Observations()
    try:
        observe(sender, seen)
    except (BudgetSpent, TimeSpent, UnreachableError) as stop:
        if seen.enough:
            seen.notes.append(f"Sampling ended early. {stop}")
        if isinstance(stop, UnreachableError):
            raise
        if not seen.enough:
            raise SetupError("Too few calls were timed to tell the stages apart.", fix=str(stop)) from None
    finally:
        if seen.enough:
            seen.throttled_ms = [refusal_ms(exchange) for exchange in sender.throttled]
            job.report.stages, job.report.latency = analyse(seen, job.target.profile.prices)


def observe(sender: ProbeSender, seen: Observations) -> None:
    """Sends every probe. `seen` keeps what was found, however this ends."""
    sender.job.progress.status("Finding the server's checks and their order")
    plan = make_plan(sender)
    sender.job.report.called_route = sender.job.capabilities().route.name
    seen.tokens_counted, seen.streamed = plan.counted, plan.streams
    seen.connections_ms = time_connections(sender.job.target)
    overflow, seen.larger_overflow = find_overflow(sender, plan)
    seen.ladder = find_ladder(sender, plan, overflow)
    Rounds(sender, plan, seen).run()
    seen.queueing = measure_queueing(sender, plan)
    draw_refusals(sender, plan)
