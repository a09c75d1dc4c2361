"""Running a load in this process: the real generator and record, without Locust around them."""

import time

import gevent

from inferproof.job import Job
from inferproof.load.messages import LoadPhase
from inferproof.load.sending.generator import Generator
from inferproof.load.stats.record import RunRecord
from inferproof.load.workload.plan import Calibration, Plan
from inferproof.load.workload.planning import make_plan
from inferproof.load.workload.scenario import Scenario
from inferproof.target import Target
from inferproof.target.profile import Profile

SETUP = 5  # calls before a streamed load: three for the capabilities, and two probes


def run_generator(url, *, profile=None, env=None, budget=None, meanwhile=None, end_stated=False, routes=(), **scenario):
    target = Target(Profile(**{"base_url": url} | (profile or {})), env or {})
    with Job(target, budget=budget, routes=routes) as job:
        plan = make_plan(job, Scenario(**{"calls": {"output_tokens": 8}} | scenario), end_stated=end_stated)
    generator, record = Generator(plan, target, 0, 1), RunRecord(plan, target.profile.prices)
    phase = gevent.spawn(
        generator.run, LoadPhase(number=1, rate=plan.scenario.rate, users=None, duration_s=plan.scenario.duration_s)
    )
    others = [gevent.spawn(generator.be_a_user) for _ in range(plan.scenario.users or 0)]
    others += [gevent.spawn(meanwhile, generator)] if meanwhile else []
    last = False
    while not last:
        phase.join(0.1)
        last, report = phase.ready(), generator.report()
        assert report["problem"] is None
        record.add("only", report, report["outcomes"])
    gevent.killall(others)
    generator.close()
    phase.get()
    return record.result()


def plan_for(**scenario):
    return Plan(
        scenario=Scenario(**scenario),
        calibrations=[Calibration(route="chat", model="m")],
        base_url="http://127.0.0.1/v1",
        seed=0,
    )


def wait_for(condition, timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        gevent.sleep(0.02)
