"""Does the default set of fault scenarios finish in two minutes, and leave nothing running?

It runs `inferproof chaos` as a user does, on the simulated engine, with Toxiproxy already at hand.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from inferproof.chaos.binary import toxiproxy_binary
from inferproof_base.progress import Progress

MOST_SECONDS, LEAST_SCENARIOS, LINKS = 120.0, 25, 3


def run_default_set(out: Path) -> tuple[float, set[psutil.Process]]:
    """How long it took, and every process that it was seen to start."""
    started_s, family = time.monotonic(), set()
    command = [sys.executable, "-m", "inferproof", "chaos", "--seed", "1", "--out", str(out)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family.update(psutil.Process(run.pid).children(recursive=True))
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.wait(0.5)
    return time.monotonic() - started_s, family


def main() -> int:
    toxiproxy_binary(Progress())
    with tempfile.TemporaryDirectory() as out:
        seconds, family = run_default_set(Path(out))
        faults = json.loads((Path(out) / "report.json").read_text()).get("faults", [])
    links = Counter(fault["link"] for fault in faults)
    survived = sum(fault["verdict"] == "pass" and fault["struck"] for fault in faults)
    left = sum(process.is_running() for process in family)
    rows = [
        ("Whole run, s", f"{seconds:.0f}", f"under {MOST_SECONDS:.0f}", seconds < MOST_SECONDS),
        ("Scenarios", len(faults), f"at least {LEAST_SCENARIOS}", len(faults) >= LEAST_SCENARIOS),
        ("Links", ", ".join(f"{link} {count}" for link, count in links.items()), "all three", len(links) == LINKS),
        ("Struck and survived", survived, "all", survived == len(faults)),
        ("Processes left", f"{left} of {len(family)}", "none", not left),
    ]
    print("The default set on the reference pipeline, with the simulated engine.\n")
    print("| | Measured | Target | Holds |\n|---|---|---|---|")
    for name, measured, target, holds in rows:
        print(f"| {name} | {measured} | {target} | {'yes' if holds else 'NO'} |")
    for fault in (fault for fault in faults if fault["verdict"] != "pass"):
        print(f"\n{fault['id']}: {fault['verdict']}, {fault.get('reason') or [one['id'] for one in fault['findings']]}")
    return 0 if all(row[-1] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
