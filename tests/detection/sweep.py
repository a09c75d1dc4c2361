"""The long sweep, outside CI: every defect, dialect and model trait, alone and combined, over several seeds."""

import argparse
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from inferproof.vocabulary import Area
from inferproof_planted import start_planted
from inferproof_reference.engines.simulated import start_simulated
from inferproof_reference.launch import start_pipeline
from tests.detection.subjects import AWKWARD_MODEL, DEFECTS, DIALECT_FAMILIES, missed, share_with_a_verdict
from tests.support.checking import accusations, run_checks

TRAITS = [*AWKWARD_MODEL.items(), ("context_window", 1_000_000), ("counts_end_token", True)]
COMBINATIONS = 6
BATCH = 20  # trials that share one start of the pipeline


@dataclass(frozen=True)
class Trial:
    kind: str
    seed: int
    plants: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    traits: dict = field(default_factory=dict)

    def __str__(self):
        return (
            f"{self.kind}, seed {self.seed}: {', '.join([*self.plants, *(f'{k}={v}' for k, v in self.traits.items())])}"
        )


def trials(seed):
    for name, plant in DEFECTS.items():
        yield Trial("defect", seed, (name,), plant.rules)
    for family, plants in DIALECT_FAMILIES.items():
        for plant in plants:
            yield Trial("dialect", seed, (plant.name,), (family,) if family in list(Area) else ())
    for trait in TRAITS:
        yield Trial("trait", seed, traits=dict([trait]))
    yield Trial("awkward", seed, traits=AWKWARD_MODEL)
    chance = random.Random(seed)
    for _ in range(COMBINATIONS):
        names = tuple(chance.choice(plants).name for plants in DIALECT_FAMILIES.values() if chance.random() < 0.6)
        yield Trial("combined", seed, names, traits=dict(chance.sample(TRAITS, 3)))


def run_batch(batch):
    """For each trial: what went wrong, and the share of the rules that reached a verdict."""
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        workdir = Path(folder)
        with start_simulated(workdir, **batch[0].traits) as engine, start_pipeline(engine, workdir) as pipeline:
            for trial in batch:
                planted = {"defects" if trial.kind == "defect" else "dialects": trial.plants}
                try:
                    with start_planted(pipeline.profile, pipeline.env, **planted) as proxy:
                        results = run_checks(proxy.profile, pipeline.env, trial.only, seed=trial.seed)
                except Exception as error:
                    outcomes.append((trial, [repr(error)], None))
                    continue
                wrong = missed(results) if trial.kind == "defect" else accusations(results, ("fail", "error"))
                outcomes.append((trial, wrong, None if trial.only else share_with_a_verdict(results)))
    return outcomes


def main():
    parser = argparse.ArgumentParser(prog="scripts/sweep", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--kinds", nargs="+", default=["defect", "dialect", "trait", "awkward", "combined"])
    parser.add_argument("--jobs", type=int, default=3)
    args = parser.parse_args()
    chosen = [trial for seed in args.seeds for trial in trials(seed) if trial.kind in args.kinds]
    short = [trial for trial in chosen if trial.only]
    batches = [[trial] for trial in chosen if not trial.only]
    batches += [short[start : start + BATCH] for start in range(0, len(short), BATCH)]
    tried, failed, least = Counter(), Counter(), {}
    with ProcessPoolExecutor(args.jobs) as pool:
        for done in as_completed(pool.submit(run_batch, batch) for batch in batches):
            for trial, wrong, share in done.result():
                if share is not None:
                    least[trial.kind] = min(share, least.get(trial.kind, 1))
                    wrong += [f"only {share:.0%} of the rules reached a verdict"] * (share < 0.7)
                tried[trial.kind] += 1
                failed[trial.kind] += bool(wrong)
                if wrong:
                    print(trial, *(line[:600] for line in wrong), sep="\n    ", flush=True)
    print("| Kind | Runs | Went wrong | Lowest share of rules with a verdict |\n|---|---|---|---|")
    for kind in tried:
        print(f"| {kind} | {tried[kind]} | {failed[kind]} | {f'{least[kind]:.0%}' if kind in least else ''} |")
    return int(any(failed.values()))


if __name__ == "__main__":
    sys.exit(main())
