"""The load generator beside aiperf and guidellm, against an endpoint whose timing is known.

Each tool runs on one core, and the endpoint on another. Run: python -m benchmarks.load
"""

import argparse
import contextlib
import json
import os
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
from benchmarks.load_tools import PEERS, STREAMS, TOKENS, Figures, Tool, inferproof, install

RATE, STALL_S, ITL_MS = 100, 3, 10
TOOL_CORE, SERVER_CORE = sorted(os.sched_getaffinity(0))[0], sorted(os.sched_getaffinity(0))[-1]


@dataclass
class Run:
    figures: Figures
    truth: dict
    cpu_s: float  # of every process, from start to exit
    loaded_cpu_s: float  # while the streams were open
    peak_mb: float

    def error_ms(self, name: str, percentile: str) -> float:
        return self.figures[name][percentile] - self.truth[name][percentile]


@contextlib.contextmanager
def metronome(ttft_ms: int = 100) -> Iterator[tuple[psutil.Process, str]]:
    with tempfile.TemporaryDirectory() as folder, servers.metronome(Path(folder), ttft_ms, ITL_MS, TOKENS) as server:
        process = psutil.Process(server.child.process.pid)
        process.cpu_affinity([SERVER_CORE])
        yield process, f"http://127.0.0.1:{server.port}"


def measure(tool: Tool, server: psutil.Process, url: str, seconds: int, *extra: str) -> Run:
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        command = ["taskset", "-c", str(TOOL_CORE), *tool.command(url, seconds, Path(folder)), *extra]
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log, env=os.environ | tool.env)
        cpu_s, loaded, peak = {}, [], 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                cpu_s |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
                peak = max(peak, sum(member.memory_info().rss for member in family))
            if server.num_fds() > STREAMS / 8:
                loaded.append(sum(cpu_s.values()))
            time.sleep(0.1)
        try:
            figures = tool.figures(Path(folder))
        except (OSError, KeyError, json.JSONDecodeError):
            log.seek(0)
            sys.exit(f"{tool.name} gave no result:\n{log.read()[-3000:]}")
    truth = httpx.get(f"{url}/truth").json()
    return Run(figures, truth, sum(cpu_s.values()), loaded[-1] - loaded[0] if loaded else 0, peak / 1e6)


def closed_loop(tool: Tool, seconds: int) -> Run:
    with metronome() as (server, url):
        return measure(tool, server, url, seconds)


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
        truth = measure(inferproof(f"--rate={RATE}"), server, url, 8).truth
    return (truth["requests"] - 1) / truth["arrival_span_s"] / RATE - 1


def show_tools(runs: dict[str, Run]) -> None:
    print(
        "| Tool | Tokens/s | Tokens per CPU-second | Without start-up | First-token error p50, p99 (ms) "
        "| Inter-token error | Calls counted, served | Peak memory (MB) |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for name, run in runs.items():
        tokens = run.truth["tokens"]
        print(
            f"| {name} | {run.figures['tokens_per_s']:,.0f} | {tokens / run.cpu_s:,.0f} "
            f"| {tokens / run.loaded_cpu_s:,.0f} "
            f"| {run.error_ms('ttft_ms', 'p50'):+.1f}, {run.error_ms('ttft_ms', 'p99'):+.1f} "
            f"| {run.error_ms('itl_ms', 'p50') / run.truth['itl_ms']['p50']:+.2%} "
            f"| {run.figures['requests']:,}, {run.truth['requests']:,} | {run.peak_mb:,.0f} |"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=15, help="of load for each tool (%(default)s)")
    parser.add_argument("--no-peers", action="store_true", help="leave out aiperf and guidellm")
    args = parser.parse_args()
    peers = () if args.no_peers else PEERS
    for peer in peers:
        install(peer)
    closed = inferproof(f"--users={STREAMS}")
    runs = {tool.name: closed_loop(tool, args.seconds) for tool in (closed, *peers)}
    print(f"{STREAMS} streams of {1000 // ITL_MS} tokens/s for {args.seconds} s, each tool on one core.\n")
    show_tools(runs)

    ours, *others = runs.values()
    lead = [
        (f"Tokens per CPU-second over the better peer's, {label}", min(ratios), "{:.1f}x", 3, None)
        for label, cost in (("whole command", "cpu_s"), ("without start-up", "loaded_cpu_s"))
        if (ratios := [_pace(ours, cost) / _pace(other, cost) for other in others])
    ]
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
            "Memory growth from 5 s to 50 s",
            closed_loop(closed, 50).peak_mb / closed_loop(closed, 5).peak_mb - 1,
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


def _pace(run: Run, cost: str) -> float:
    return run.truth["tokens"] / getattr(run, cost)


if __name__ == "__main__":
    sys.exit(main())
