"""What a long trace costs in memory, and how near our prompt-cache figures come to an engine's own.

python -m benchmarks.workloads memory
python -m benchmarks.workloads cache --engine vllm
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from benchmarks.servers import metronome
from inferproof_base.progress import Progress
from inferproof_reference.engines import start_engine

# Small enough for a model on a CPU, with a window of 2,048.
AGENT = """
users = 2
requests = 80
[[calls]]
turns = 5
shared_prefix_tokens = 500
tools = 2
prompt_tokens = { min = 64, max = 160 }
output_tokens = 12
exact_length = false
pause_s = 0.2
cancel_share = 0.1
"""
BLOCKS = ([0, 1], [0, 2], [3], [0, 1, 4], [3, 5], [0, 2])


def load(url: str, folder: Path, *arguments: object) -> tuple[dict[str, Any], int]:
    """The report's section, and the most resident bytes of all its processes together."""
    command = [sys.executable, "-m", "inferproof", "load", url, "--out", str(folder), *map(str, arguments)]
    most = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                most = max(most, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.2)
    return json.loads((folder / "report.json").read_text()).get("load"), most


def write_trace(path: Path, blocks: Any, gap_ms: int) -> None:
    with path.open("w") as file:
        for number, ids in enumerate(blocks):
            row = {"timestamp": number * gap_ms, "input_length": 512 * len(ids) - 100, "output_length": 8}
            print(json.dumps(row | {"hash_ids": ids}), file=file)


def memory(folder: Path) -> None:
    with metronome(folder, ttft_ms=10, itl_ms=1, tokens=8) as server:
        url = f"http://127.0.0.1:{server.port}/v1"
        for rows in (1_000, 1_000_000):
            write_trace(folder / "trace.jsonl", ([number % 50, 50 + number] for number in range(rows)), 10)
            result, most = load(url, folder / "out", "--prompts", folder / "trace.jsonl", "--duration", 10)
            print(f"{rows:>9,} rows: {most / 1e6:.0f} MB, {result['requests']:,} calls, {result['errors']} failed")


def cache(folder: Path, choice: str) -> None:
    (folder / "agent.toml").write_text(AGENT)
    write_trace(folder / "trace.jsonl", BLOCKS, 1000)
    loads: dict[str, list[object]] = {
        "agent, chat": ["--scenario", folder / "agent.toml"],
        "trace": ["--prompts", folder / "trace.jsonl"],
        "no sharing": ["--users", 2, "--requests", 6, "--max-tokens", 8],
        "multi-turn": ["--scenario", "multi-turn", "--users", 2, "--requests", 10, "--max-tokens", 16],
        "agent, messages": ["--scenario", folder / "agent.toml", "--route", "messages"],
        "agent, responses": ["--scenario", folder / "agent.toml", "--route", "responses"],
    }
    with start_engine(choice, workdir=folder, progress=Progress()) as engine:
        metrics = engine.base_url.removesuffix("/v1") + "/metrics"
        for name, arguments in loads.items():
            result, _ = load(engine.base_url, folder / "out", "--metrics-url", metrics, "--timeout", 600, *arguments)
            if not result:
                print(f"{name}:", json.loads((folder / "out/report.json").read_text())["problems"], flush=True)
                continue
            shares = {key: result.get("cache", {}).get(f"{key}_share") for key in ("reusable", "cached", "engine")}
            print(f"{name}: {shares}, {result['errors']} failed", *result["notes"], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figure", choices=("memory", "cache"))
    parser.add_argument("--engine", default="vllm", help="vllm, simulated, or a URL")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        memory(Path(folder)) if args.figure == "memory" else cache(Path(folder), args.engine)


if __name__ == "__main__":
    main()
