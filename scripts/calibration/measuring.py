"""What each client does in each case, and what `check` finds there. Both are kept, so a run can be taken up again."""

import json
import tempfile
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.results.stored import report_json
from inferproof.rules.catalogue import select_rules
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_base.errors import SetupError
from inferproof_base.files import write_text
from inferproof_planted import Call, Reply, dialect, start_planted
from inferproof_reference.engines.simulated import start_simulated
from inferproof_reference.launch import RunningPipeline, start_pipeline
from scripts.calibration.cases import ROUTES_OF, Case
from scripts.calibration.engine import WINDOW, scripted_engine
from scripts.calibration.install import TOOLS
from scripts.calibration.real_clients import Outcome, RealClients

KEPT = TOOLS / "calibration"
_MOST_CALLS = 20


def _outcome_file(case: Case, client: str) -> Path:
    return KEPT / "outcomes" / client / f"{case}.json"


def report_file(case: Case) -> Path:
    return KEPT / "reports" / f"{case}.json"


def outcome(case: Case, client: str) -> Outcome | None:
    path = _outcome_file(case, client)
    return Outcome(*json.loads(path.read_text())) if path.exists() else None


@dialect.request()
def _loop_ended(call: Call) -> Reply | None:
    """Refuses a client that would never stop."""
    call.state["calls"] = call.state.get("calls", 0) + 1
    return Reply.refusal(400, "The client keeps asking.") if call.state["calls"] > _MOST_CALLS else None


def run_clients(cases: Sequence[Case], names: Collection[str] = ROUTES_OF) -> None:
    stopping = threading.Event()

    def run(client: str, pipeline: RunningPipeline) -> None:
        with RealClients() as clients:
            for case in (case for case in cases if client in case.clients and not outcome(case, client)):
                if stopping.is_set():
                    return
                planted = start_planted(pipeline.profile, pipeline.env, defects=case.defects, dialects=[_loop_ended])
                try:
                    with planted as proxy:
                        found = clients.run(client, case.route, proxy.base_url, pipeline.api_key, not case.defect)
                    if not stopping.is_set():  # Ctrl-C also ends the gateway
                        write_text(_outcome_file(case, client), json.dumps(found))
                except SetupError as error:
                    print(f"{case} is left out for {client}: {error}")

    with (
        tempfile.TemporaryDirectory() as folder,
        scripted_engine() as engine,
        start_pipeline(engine, Path(folder)) as pipeline,
        ThreadPoolExecutor(len(names)) as pool,
    ):
        try:
            list(pool.map(lambda client: run(client, pipeline), names))
        finally:
            stopping.set()


def run_checks(cases: Sequence[Case]) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        start_simulated(Path(folder), context_window=WINDOW, reasoning_tokens=4) as engine,  # as the script thinks
        start_pipeline(engine, Path(folder)) as pipeline,
    ):
        for case in (case for case in cases if not report_file(case).exists()):
            with (
                start_planted(pipeline.profile, pipeline.env, defects=case.defects) as proxy,
                Job(Target(Profile(**proxy.profile), pipeline.env)) as job,
            ):
                with job.part("check"):
                    CheckRunner(job, select_rules(["clients"], routes=[case.route])).settle_all()
                write_text(report_file(case), report_json(job.finished_report()))
