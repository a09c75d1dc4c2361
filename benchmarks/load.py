"""The load generator beside vLLM's Rust benchmark, against an endpoint whose timing is known.

Each tool runs on one core, and the endpoint on another. Run: python -m benchmarks.load
"""

import argparse
import contextlib
import json
import os
import resource
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from benchmarks import servers
from benchmarks.load_tools import CALLS, NO_TELEMETRY, STREAMS, TOKENS, Figures, Tool, inferproof, slow_peers, vllm_rs

RATE, STALL_S, ITL_MS, MANY_STREAMS, ROUNDS = 100, 3, 10, 512, 3
SPREAD = 48  # tokens by which replies differ, where they do
TOOL_CORE, SERVER_CORE = sorted(os.sched_getaffinity(0))[0], sorted(os.sched_getaffinity(0))[-1]


@dataclass
class Run:
    figures: Figures
    truth: dict
    cpu_s: float  # of every process, from start to exit
    loaded_cpu_s: list[float]  # of each process, while the streams were open
    peak_mb: float

    def error_ms(self, name: str, percentile: str) -> float:
        return self.figures[name][percentile] - self.truth[name][percentile]

    @property
    def pace(self) -> float:
        return self.truth["tokens"] / self.cpu_s


@contextlib.contextmanager
def metronome(ttft_ms: int = 100, spread: int = 0) -> Iterator[tuple[psutil.Process, str]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.metronome(Path(folder), ttft_ms, ITL_MS, TOKENS, spread) as server,
    ):
        process = psutil.Process(server.child.process.pid)
        process.cpu_affinity([SERVER_CORE])
        yield process, f"http://127.0.0.1:{server.port}"


def measure(tool: Tool, server: psutil.Process, url: str, *, pinned: bool = True) -> Run:
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        command = [*["taskset", "-c", str(TOOL_CORE)] * pinned, *tool.command(url, Path(folder))]
        before_s = _children_cpu_s()
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log, env=os.environ | NO_TELEMETRY)
        cpu_s, first, last, peak = {}, {}, {}, 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                cpu_s |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
                peak = max(peak, sum(member.memory_info().rss for member in family))
            if server.num_fds() > STREAMS / 8:
                first, last = first or dict(cpu_s), dict(cpu_s)
            time.sleep(0.1)
        # The kernel's sum is exact, but leaves out a process that its parent did not wait for.
        total_s = max(_children_cpu_s() - before_s, sum(cpu_s.values()))
        try:
            figures = tool.figures(Path(folder))
        except (OSError, KeyError, json.JSONDecodeError):
            log.seek(0)
            sys.exit(f"{tool.name} gave no result:\n{log.read()[-3000:]}")
    truth = httpx.get(f"{url}/truth").json()
    return Run(figures, truth, total_s, [used_s - first.get(pid, 0) for pid, used_s in last.items()], peak / 1e6)


def _children_cpu_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def closed_loop(tool: Tool, *, pinned: bool = True, spread: int = 0) -> Run:
    with metronome(spread=spread) as (server, url):
        return measure(tool, server, url, pinned=pinned)


def users(streams: int, calls: int = CALLS, processes: int = 1) -> Tool:
    return inferproof(f"--users={streams}", f"--requests={calls}", f"--processes={processes}")


def arrival_error(*, frozen: bool) -> float:
    """As the server saw it. Either it is frozen in mid-run, or it keeps every caller waiting."""

    def interfere(server: psutil.Process, url: str) -> None:
        while server.num_fds() < STREAMS / 8:
            time.sleep(0.02)
        httpx.get(f"{url}/truth")  # forget the set-up calls
        if frozen:
            time.sleep(1)
            server.send_signal(signal.SIGSTOP)
            time.sleep(STALL_S)
            server.send_signal(signal.SIGCONT)

    with metronome(100 if frozen else STALL_S * 1000) as (server, url):
        threading.Thread(target=interfere, args=[server, url], daemon=True).start()
        truth = measure(inferproof(f"--rate={RATE}", "--duration=8"), server, url).truth
    return (truth["requests"] - 1) / truth["arrival_span_s"] / RATE - 1


def compare(streams: int, *others: Tool, spread: int = 0) -> list[Run]:
    """Ours and vllm-rs take turns, and each is shown by its median run: one run's CPU time varies by a tenth."""
    pair = users(streams), vllm_rs(streams)
    rounds = zip(*([closed_loop(tool, spread=spread) for tool in pair] for _ in range(ROUNDS)), strict=True)
    medians = [sorted(own, key=lambda run: run.pace)[ROUNDS // 2] for own in rounds]
    runs = dict(zip([tool.name for tool in (*pair, *others)], [*medians, *map(closed_loop, others)], strict=True))
    length = f"{TOKENS - spread} to {TOKENS}" if spread else TOKENS
    print(f"\n{streams} streams of {length} tokens at {1000 // ITL_MS} a second, each tool on one core.\n")
    print(
        "| Tool | Tokens/s | Tokens per CPU-second | Without start-up | First-token error p50, p99 (ms) "
        "| Inter-token error | Calls counted, served | Peak memory (MB) |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for name, run in runs.items():
        tokens = run.truth["tokens"]
        print(
            f"| {name} | {run.figures['tokens_per_s']:,.0f} | {run.pace:,.0f} "
            f"| {tokens / sum(run.loaded_cpu_s):,.0f} "
            f"| {run.error_ms('ttft_ms', 'p50'):+.1f}, {run.error_ms('ttft_ms', 'p99'):+.1f} "
            f"| {run.error_ms('itl_ms', 'p50') / run.truth['itl_ms']['p50']:+.2%} "
            f"| {run.figures['requests']:,}, {run.truth['requests']:,} | {run.peak_mb:,.0f} |"
        )
    return list(runs.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slow-peers", action="store_true", help="also install and run aiperf and guidellm")
    args = parser.parse_args()
    sizes = {STREAMS: compare(STREAMS, *slow_peers() if args.slow_peers else ()), MANY_STREAMS: compare(MANY_STREAMS)}
    compare(STREAMS, spread=SPREAD)
    lead = [
        (f"Tokens per CPU-second over vllm-rs's, {streams} streams", one.pace / peer.pace, "{:.2f}x", 1, None)
        for streams, (one, peer, *_) in sizes.items()
    ]
    ours = sizes[STREAMS][0]
    uncounted = (
        ours.truth["requests"] - ours.figures["requests"],
        ours.truth["tokens"] - ours.figures["output_tokens"],
    )
    rows = [
        *lead,
        ("First-token error at p50", ours.error_ms("ttft_ms", "p50"), "{:.2f} ms", None, 2),
        ("First-token error at p99", ours.error_ms("ttft_ms", "p99"), "{:.2f} ms", None, 10),
        (
            "Inter-token error at p50",
            ours.error_ms("itl_ms", "p50") / ours.truth["itl_ms"]["p50"],
            "{:.2%}",
            None,
            0.01,
        ),
        ("Calls and tokens miscounted", sum(map(abs, uncounted)), "{:.0f}", None, 0),
        (f"Arrival-rate error, first token after {STALL_S} s", arrival_error(frozen=False), "{:.2%}", None, 0.02),
        (f"Arrival-rate error, server frozen for {STALL_S} s", arrival_error(frozen=True), "{:.2%}", None, 0.02),
        (
            "Memory growth over a run 8 times as long",
            ours.peak_mb / closed_loop(users(STREAMS, CALLS // 8)).peak_mb - 1,
            "{:.1%}",
            None,
            0.05,
        ),
    ]
    print("\n| Target | Measured | Limit | Met |\n|---|--:|--:|---|")
    missed = False
    for name, value, form, least, most in rows:
        met = value >= least if most is None else abs(value) <= most
        limit = f"at least {form.format(least)}" if most is None else f"within {form.format(most)}"
        print(f"| {name} | {form.format(value)} | {limit} | {'yes' if met else 'NO'} |")
        missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
