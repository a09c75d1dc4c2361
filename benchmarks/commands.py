"""How long the commands take as whole processes, on the simulated engine: python -m benchmarks.commands"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tomli_w

from inferproof_reference.engines.simulated import start_simulated
from inferproof_reference.launch import start_pipeline

PROGRAM = str(Path(sys.executable).with_name("inferproof"))


def seconds(command: list[str], runs: int, env: dict[str, str]) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        subprocess.run(command, env=os.environ | env, check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        workdir = Path(folder)
        with start_simulated(workdir) as engine, start_pipeline(engine, workdir) as pipeline:
            profile = workdir / "profile.toml"
            profile.write_text(tomli_w.dumps(pipeline.profile))
            cases = {
                "`inferproof --help`": (["--help"], 9, 0.3),
                "`inferproof run --help`": (["run", "--help"], 9, 0.3),
                "`inferproof check URL`": (["check", pipeline.base_url, "--out", folder], 3, 30),
                "`inferproof check`, with limits and canaries": (["check", str(profile), "--out", folder], 3, 30),
                "`inferproof run --engine simulated`": (["run", "--engine", "simulated", "--out", folder], 1, 180),
            }
            print("| Command | Runs | Median, s | Target, s | Share of the target |\n|---|---|---|---|---|")
            shares = []
            for name, (arguments, runs, target) in cases.items():
                taken = seconds([PROGRAM, *arguments], runs, pipeline.env)
                shares.append(taken / target)
                print(f"| {name} | {runs} | {taken:.2f} | {target} | {shares[-1]:.2f} |", flush=True)
    return int(max(shares) > 1)


if __name__ == "__main__":
    sys.exit(main())
