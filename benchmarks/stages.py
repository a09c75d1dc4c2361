"""Does `inferproof stages` find a known delay, and put it where it belongs?

pipeline, table-order, router-first: with no timing headers, add a delay to one stage at a time. The first is the
reference pipeline on the simulated engine; the others are staged_server.py with its checks in two orders.
vllm: the inferred figures against what vLLM's own per-request metrics say of the same calls.
"""

import argparse
import contextlib
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks import staged_server
from inferproof.job import Job
from inferproof.results.report import Report
from inferproof.results.stages import StageTime
from inferproof.stages.cross_check import cross_check
from inferproof.stages.inference import infer
from inferproof.stages.observations import Observations
from inferproof.stages.run import observe, run_stages
from inferproof.stages.sender import ProbeSender
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_base.processes import Child, free_port, port_is_open
from inferproof_base.progress import Progress
from inferproof_reference.engines import start_engine
from inferproof_reference.engines.simulated import start_simulated
from inferproof_reference.launch import start_pipeline

ADDED_MS = 20.0
PER_TOKEN_MS = {"prefill": 0.01, "decode": 1.0}
ADDED_PER_TOKEN_MS = {"prefill": 0.1, "decode": 1.0}
MOST_ERROR_MS, MOST_ERROR_SHARE, MOST_DRIFT_MS, MOST_SECONDS = 2.0, 0.1, 3.0, 30.0
ORDERS = {"table-order": staged_server.TABLE_ORDER, "router-first": staged_server.ROUTER_FIRST}


@dataclass
class Case:
    stage: str
    delays_ms: dict[str, float] = field(default_factory=dict)
    per_token_ms: float = 0.0

    @property
    def costs(self) -> dict[str, float]:
        return {f"{stage}_ms": ms + self.per_token_ms * (stage == self.stage) for stage, ms in PER_TOKEN_MS.items()}


FIXED = ("gateway", "balancer", "tokenizer", "router", "prefill", "postprocess", "billing")
CASES = [Case(stage, {stage: ADDED_MS}) for stage in FIXED]
CASES += [Case(stage, per_token_ms=ms) for stage, ms in ADDED_PER_TOKEN_MS.items()]


@contextlib.contextmanager
def pipeline(workdir: Path, case: Case) -> Iterator[Target]:
    overrides = {"server": {"timing_headers": False}, "delays_ms": case.delays_ms}
    with start_simulated(workdir, **case.costs) as engine, start_pipeline(engine, workdir, overrides) as running:
        yield Target(Profile(base_url=running.base_url, model=running.profile["model"]), running.env)


@contextlib.contextmanager
def staged(order: tuple[str, ...], workdir: Path, case: Case) -> Iterator[Target]:
    port, settings = free_port(), {"order": order, "delays_ms": case.delays_ms, **case.costs}
    command = [sys.executable, staged_server.__file__, str(port), json.dumps(settings)]
    with Child("the staged server", command, workdir / "staged.log") as child:
        child.wait_until(lambda: port_is_open(port), timeout_s=30)
        yield Target(Profile(base_url=f"http://127.0.0.1:{port}/v1"), {"INFERPROOF_API_KEY": staged_server.KEY})


def measure(server: str, case: Case) -> Report:
    start = pipeline if server == "pipeline" else partial(staged, ORDERS[server])
    with tempfile.TemporaryDirectory() as workdir, start(Path(workdir), case) as target, Job(target) as job:
        run_stages(job)
        return job.finished_report()


def holder(report: Report, stage: str) -> StageTime:
    return next(entry for entry in report.stages if stage in entry.name.split("+"))


def judge(case: Case, baseline: Report, report: Report) -> bool:
    call, before, after = report.latency.call, holder(baseline, case.stage), holder(report, case.stage)
    tokens = call.prompt_tokens if case.stage == "prefill" else call.output_tokens - 1
    added_ms, grown_ms = case.per_token_ms * tokens or ADDED_MS, after.ms - before.ms
    others = [entry for entry in report.stages if entry is not after]
    drift_ms = max(abs(entry.ms - holder(baseline, entry.name.split("+")[0]).ms) for entry in others)
    held = abs(grown_ms - added_ms) <= max(MOST_ERROR_MS, MOST_ERROR_SHARE * added_ms)
    held &= drift_ms <= MOST_DRIFT_MS and report.duration_s < MOST_SECONDS and before.name == after.name
    added, found = f"{added_ms:.1f}", f"{grown_ms:.1f}"
    if case.per_token_ms:
        grown_per_token_ms = after.per_token_ms - before.per_token_ms
        held &= abs(grown_per_token_ms - case.per_token_ms) <= MOST_ERROR_SHARE * case.per_token_ms
        added, found = f"{added} ({case.per_token_ms:g} a token)", f"{found} ({grown_per_token_ms:.3f} a token)"
    row(case.stage, added, after.name, found, f"{drift_ms:.1f}", f"{report.duration_s:.0f}", "yes" if held else "NO")
    return held


def validate(server: str) -> bool:
    print(f"{server}, no timing headers. Targets: growth within {MOST_ERROR_SHARE:.0%} or {MOST_ERROR_MS:g} ms,")
    print(f"no other entry moves by over {MOST_DRIFT_MS:g} ms, a run takes under {MOST_SECONDS:g} s.\n")
    head("Stage", "Added, ms", "Entry", "It grew by, ms", "Largest other move, ms", "Run, s", "Holds")
    baseline = measure(server, Case(""))
    verdicts = [judge(case, baseline, measure(server, case)) for case in CASES]
    return all(verdicts)


def compare_with_vllm(url: str | None) -> bool:
    with contextlib.ExitStack() as stack:
        if url is None:
            workdir = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            url = stack.enter_context(start_engine("vllm", workdir=workdir, progress=Progress())).base_url
        job, seen = stack.enter_context(Job(Target.load(url))), Observations()
        observe(ProbeSender(job, duration_s=150), seen)
    inferred = infer(seen)
    checked = cross_check(seen, inferred)
    own = {part.name: part for part in checked.parts if part.basis == "reported"}
    if set(own) != {"prefill", "decode"}:
        print("vLLM's metrics are missing or were not accepted. Start it with --enable-per-request-metrics.")
        return False
    size = f"{inferred.prompt_tokens} tokens in and {inferred.generation.output_tokens} out"
    print(f"vLLM serving {job.target.model}: {len(seen.usual)} calls with {size}. The error has no target.\n")
    head("Figure", "Inferred, ms (95% interval)", "vLLM's own, ms", "Error")
    for stage in own:
        part = inferred.holder(stage)
        own_ms = sum(said.time.ms for said in checked.section.reported if said.name in part.stages)
        for name, ours, theirs in (
            (part.name, part.time, own_ms),
            (f"{stage}, a token", part.per_token, own[stage].per_token.value),
        ):
            interval = f"{ours.value:.4g} ({ours.low:.4g} to {ours.high:.4g})"
            row(name, interval, f"{theirs:.4g}", f"{ours.value / theirs - 1:+.1%}" if theirs else "")
    return True


def head(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("server", nargs="?", default="pipeline", choices=["pipeline", *ORDERS, "vllm"])
    parser.add_argument("--url", help="a vLLM that is already running (default: start one)")
    args = parser.parse_args()
    return 0 if (compare_with_vllm(args.url) if args.server == "vllm" else validate(args.server)) else 1


if __name__ == "__main__":
    sys.exit(main())
