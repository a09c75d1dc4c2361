"""Set the client verdicts against what the real clients do. Run it through scripts/calibrate-clients."""

import argparse
import shutil
import socket
import sys
from collections import Counter

from inferproof.results.client_verdicts import judge_clients
from inferproof.results.stored import load_report
from inferproof_base.signals import termination_as_interrupt
from scripts.calibration.cases import Case, samples
from scripts.calibration.measuring import KEPT, outcome, report_file, run_checks, run_clients

TARGET = 0.95


def score(title: str, chosen: list[Case]) -> float:
    """Print each disagreement and the counts, and give the share that agree. `unknown` agrees with nothing."""
    counts: Counter[str] = Counter()
    for case in (case for case in chosen if report_file(case).exists()):
        for verdict in judge_clients(load_report(report_file(case))):
            if verdict.route != case.route or not (real := outcome(case, verdict.id)):
                continue
            truth = "works" if real.result == "works" else "breaks"
            counts.update([truth, *[f"said {truth}"] * (verdict.verdict == truth)])
            counts["same manner"] += verdict.verdict == truth == "breaks" and verdict.silent == (
                real.result == "silent"
            )
            if verdict.verdict != truth:
                print(f"  {verdict.id}, {case}: {real.result}, but said {verdict.verdict} {verdict.rules or ''}")
    total, agreed = counts["works"] + counts["breaks"], counts["said works"] + counts["said breaks"]
    print(
        f"{title}: {agreed} of {total} agree ({agreed / max(total, 1):.1%}). "
        f"Working: {counts['said works']} of {counts['works']}. "
        f"Breaking: {counts['said breaks']} of {counts['breaks']}, "
        f"and {counts['same manner']} of those rightly as loud or silent."
    )
    return agreed / max(total, 1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/calibrate-clients", description=__doc__)
    parser.add_argument("--again", nargs="+", choices=("outcomes", "reports"), default=[], help="drop what was kept")
    parser.add_argument("--held-out", action="store_true", help="score the held-out third too; never while tuning")
    args = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("real agents run only where nothing but loopback is in reach")
    for name in args.again:
        shutil.rmtree(KEPT / name, ignore_errors=True)
    groups = samples()
    if not args.held_out:
        del groups["held-out"]
    shares = {}
    for name, chosen in groups.items():
        run_clients(chosen)
        run_checks(chosen)
        shares[name] = score(name, chosen)
    planted = [case for chosen in groups.values() for case in chosen if case.defect]
    return int(shares["none"] < 1 or score("All", planted) < TARGET)


if __name__ == "__main__":
    with termination_as_interrupt():  # or an agent would outlive the run
        sys.exit(main())
