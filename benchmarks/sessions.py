"""Generated sessions on the simulated engine: the bugs of state that they catch, and their false alarms.

python -m benchmarks.sessions defects [--seconds 300] [answers-a-neighbour ...]
python -m benchmarks.sessions correct [--runs 100] [--seconds S]
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.state_defects import DEFECTS, RULE
from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.rules.catalogue import select_rules
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.budget import Budget
from inferproof_planted import start_planted
from inferproof_reference.engines.simulated import start_simulated
from tests.detection.catching import TENANT, start_detection_pipeline
from tests.support.near_ties import batches_flip_near_ties, every_seventh_call_fails


def run(pipeline, plants, seed, seconds):
    """Without `seconds`, as in a default check."""
    with (
        start_planted(pipeline.profile | TENANT, pipeline.env, defects=plants) as proxy,
        Job(Target(Profile(**proxy.profile), pipeline.env), seed=seed, budget=Budget(10**8, 10**6)) as job,
    ):
        job.thorough, job.draw_for_s = bool(seconds), seconds or None
        [result] = CheckRunner(job, select_rules([RULE])).settle_all()
        return result, f"{job.report.traits['sessions']:4} sessions {job.budget.tokens:9,} tokens"


def defects(pipeline, args):
    chosen = [one for one in DEFECTS if one.name in args.names or not args.names]
    caught = 0
    for plant in chosen:
        started_s = time.monotonic()
        result, spent = run(pipeline, [plant], args.seed, 300 if args.seconds is None else args.seconds)
        found = result.finding
        caught += bool(found)
        how = f"{found.kind}, {len(found.facts['waits_ms'])} calls" if found else f"missed ({result.reason})"
        print(f"{plant.name:32} {time.monotonic() - started_s:5.0f} s {spent}  {how}", flush=True)
    print(f"{caught} of {len(chosen)} caught")


def correct(pipeline, args):
    targets = [[], [batches_flip_near_ties], [], [every_seventh_call_fails]]
    verdicts = []
    for number in range(args.runs):
        result, spent = run(pipeline, targets[number % len(targets)], args.seed + number, args.seconds)
        verdicts.append(str(result.verdict))
        print(number, result.verdict, spent, flush=True)
    print({verdict: verdicts.count(verdict) for verdict in set(verdicts)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["defects", "correct"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seconds", type=float, help="of drawing in each run; 0 for a default check")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_intermixed_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        start_simulated(Path(folder)) as engine,
        start_detection_pipeline(engine, Path(folder)) as pipeline,
    ):
        (defects if args.what == "defects" else correct)(pipeline, args)


if __name__ == "__main__":
    main()
