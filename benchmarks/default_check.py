"""The time and tokens of a default check of the four-route simulated pipeline: python -m benchmarks.default_check"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.commands import PROGRAM
from inferproof.wire.budget import DEFAULT_TOKENS
from inferproof_planted import Call, Reply, dialect, start_planted
from inferproof_reference.engines.simulated import start_simulated
from inferproof_reference.launch import start_pipeline

ADDED_S = 0.5


@dialect.around()
async def far_away(call: Call) -> Reply:
    """Each call takes longer, as at a hosted service."""
    await asyncio.sleep(ADDED_S)
    return await call.forward()


def measure(name: str, url: str, env: dict[str, str], out: Path, target_s: int) -> bool:
    """Prints a row, and says whether the check passed within its targets."""
    began = time.perf_counter()
    done = subprocess.run([PROGRAM, "check", url, "--out", str(out)], env=os.environ | env, capture_output=True)
    taken_s = time.perf_counter() - began
    spent = json.loads((out / "report.json").read_text())["spent"]
    row = [name, f"{taken_s:.1f}", target_s, f"{spent['requests']:,}", f"{spent['tokens']:,}", done.returncode]
    print("|", " | ".join(map(str, row)), "|", flush=True)
    if done.returncode:  # the report goes with the temporary folder
        sys.stderr.buffer.write(done.stdout + done.stderr)
    return done.returncode == 0 and taken_s <= target_s and spent["tokens"] <= DEFAULT_TOKENS


def main() -> int:
    print(f"| Calls | Time, s | Target, s | Requests | Tokens, of {DEFAULT_TOKENS:,} | Exit status |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        workdir = Path(folder)
        with start_simulated(workdir) as engine, start_pipeline(engine, workdir) as pipeline:
            met = measure("As they are", pipeline.base_url, pipeline.env, workdir / "near", 30)
            with start_planted(pipeline.profile, pipeline.env, dialects=[far_away]) as proxy:
                met &= measure(f"{ADDED_S} s added to each", proxy.base_url, pipeline.env, workdir / "far", 180)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
