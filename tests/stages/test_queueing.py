from inferproof.job import Job
from inferproof.stages.plan import make_plan
from inferproof.stages.queueing import measure_queueing
from inferproof.stages.sender import ProbeSender
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.budget import Budget
from inferproof_reference.engines.simulated import start_simulated


def test_calls_beyond_the_engines_batch_are_seen_to_queue(tmp_path):
    with (
        start_simulated(tmp_path, max_batch=2, decode_ms=20.0) as engine,
        Job(Target(Profile(base_url=engine.base_url), {}), budget=Budget()) as job,
    ):
        sender = ProbeSender(job, duration_s=120)
        plan = make_plan(sender)
        job.budget.max_requests = job.budget.requests + 15  # no more than the steps up to 4
        queueing = measure_queueing(sender, plan)

    assert queueing.queues_from == 4
    assert queueing.steps[2].wait.ms > queueing.steps[1].wait.ms
