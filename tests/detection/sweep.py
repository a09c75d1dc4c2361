"""The long sweep, outside CI: each defect on each route, and each dialect and model trait, alone and combined."""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from inferproof.api.routes import ROUTES
from inferproof.vocabulary import Area
from inferproof_planted import start_planted
from inferproof_planted.stand_ins import STAND_INS
from inferproof_reference.engines.simulated import start_simulated
from tests.detection.catching import Planting, plantings, shortfalls, start_detection_pipeline
from tests.detection.stand_ins import run_on_stand_in
from tests.detection.subjects import AWKWARD_MODEL, DEFECTS, DIALECT_FAMILIES, share_with_a_verdict
from tests.support.checking import accusations, run_checks

TRAITS = [*AWKWARD_MODEL.items(), ("context_window", 1_000_000), ("counts_end_token", True)]
COMBINATIONS = 6
KINDS = ["defect", "dialect", "trait", "awkward", "combined", "stand-in"]
BATCH = 100  # trials that share one start of the pipeline


@dataclass(frozen=True)
class Trial:
    kind: str
    seed: int
    plants: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    traits: dict = field(default_factory=dict)
    route: str | None = None

    def __str__(self):
        names = ", ".join([*self.plants, *(f"{name}={value}" for name, value in self.traits.items())])
        return f"{self.kind}, seed {self.seed}: {names}" + (f"@{self.route}" if self.route else "")

    def matches(self, words):
        """By the name of a plant, the id of a rule, or an area."""
        return not words or not {*self.plants, *self.only, *(one.partition(".")[0] for one in self.only)}.isdisjoint(
            words
        )


def trials(seed):
    for name, plant in DEFECTS.items():
        for planting in plantings(plant):
            yield Trial("defect", seed, (name,), plant.rules, route=planting.route)
    for family, plants in DIALECT_FAMILIES.items():
        for plant in plants:
            yield Trial("dialect", seed, (plant.name,), (family,) if family in list(Area) else ())
    for trait in TRAITS:
        yield Trial("trait", seed, traits=dict([trait]))
    yield Trial("awkward", seed, traits=AWKWARD_MODEL)
    for name in STAND_INS:
        yield Trial("stand-in", seed, (name,))
    chance = random.Random(seed)
    for _ in range(COMBINATIONS):
        names = tuple(chance.choice(plants).name for plants in DIALECT_FAMILIES.values() if chance.random() < 0.6)
        yield Trial("combined", seed, names, traits=dict(chance.sample(TRAITS, 3)))


def run_trial(trial, pipeline, quick):
    """What went wrong, and the share of the rules that reached a verdict."""
    if trial.kind == "defect":
        return shortfalls(Planting(DEFECTS[trial.plants[0]], trial.route), pipeline, seed=trial.seed, quick=quick), None
    if trial.kind == "stand-in":
        with tempfile.TemporaryDirectory() as folder:
            return run_on_stand_in(trial.plants[0], pipeline, Path(folder), trial.seed)
    with start_planted(pipeline.profile, pipeline.env, dialects=trial.plants) as proxy:
        results = run_checks(proxy.profile, pipeline.env, trial.only, seed=trial.seed)
    share = None if trial.only else share_with_a_verdict(results)
    thin = [f"only {share:.0%} of the rules reached a verdict"] if share is not None and share < 0.7 else []
    return accusations(results, ("fail", "error")) + thin, share


def run_batch(batch, quick):
    outcomes = []
    with (
        tempfile.TemporaryDirectory() as folder,
        start_simulated(Path(folder), **batch[0].traits) as engine,
        start_detection_pipeline(engine, Path(folder)) as pipeline,
    ):
        for trial in batch:
            started_s = time.monotonic()
            try:
                wrong, share = run_trial(trial, pipeline, quick)
            except Exception as error:
                wrong, share = [repr(error)], None
            if wrong or quick:
                head = f"{'WRONG' if wrong else 'ok'} {trial} ({time.monotonic() - started_s:.1f} s)"
                print(head, *(line[:600] for line in wrong), sep="\n    ", flush=True)
            outcomes.append((trial.kind, bool(wrong), share))
    return outcomes


def main():
    parser = argparse.ArgumentParser(prog="scripts/sweep", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="AREA_RULE_OR_PLANT", help="only the trials of these")
    parser.add_argument("--route", nargs="+", choices=list(ROUTES), help="only defects, on these routes")
    parser.add_argument("--quick", action="store_true", help="as in CI: seed 0, and a defect's run ends at its breach")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--jobs", type=int, help="3, or 1 with --quick")
    args = parser.parse_args()
    every = (trial for seed in args.seeds or ([0] if args.quick else [1, 2, 3]) for trial in trials(seed))
    chosen = [trial for trial in every if trial.kind in args.kinds and trial.matches(args.names)]
    chosen = [trial for trial in chosen if not args.route or trial.route in args.route]
    if not chosen:
        parser.error("No trial has these names, kinds and routes.")
    short = [trial for trial in chosen if trial.only]
    batches = [[trial] for trial in chosen if not trial.only]
    batches += [short[start : start + BATCH] for start in range(0, len(short), BATCH)]
    tried, failed, least = Counter(), Counter(), {}
    with ProcessPoolExecutor(args.jobs or (1 if args.quick else 3)) as pool:
        for done in as_completed(pool.submit(run_batch, batch, args.quick) for batch in batches):
            for kind, went_wrong, share in done.result():
                if share is not None:
                    least[kind] = min(share, least.get(kind, 1))
                tried[kind] += 1
                failed[kind] += went_wrong
    print("| Kind | Runs | Went wrong | Lowest share of rules with a verdict |\n|---|---|---|---|")
    for kind in tried:
        print(f"| {kind} | {tried[kind]} | {failed[kind]} | {f'{least[kind]:.0%}' if kind in least else ''} |")
    return int(any(failed.values()))


if __name__ == "__main__":
    sys.exit(main())
