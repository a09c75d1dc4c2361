"""inferproof replay REQUEST.json"""

import argparse
import json
from pathlib import Path

from rich.console import Console
from rich.text import Text

from inferproof.api.routes import ROUTES
from inferproof.api.values import as_str
from inferproof.checks.own_request.diagnosis import TRIES, Diagnoser, Diagnosis
from inferproof.checks.own_request.reading import read_request
from inferproof.checks.own_request.symptom import Judged
from inferproof.cli.terminal import TerminalProgress
from inferproof.job import Job
from inferproof.report.screen import labelled, show, styled
from inferproof.report.wording import clipped, counted
from inferproof.results import gate
from inferproof.target import Target
from inferproof.target.credentials import secrets_in_body
from inferproof.wire.budget import Budget
from inferproof.wire.curl import curl
from inferproof_base.errors import ConfigError
from inferproof_base.files import write_text

_LONGEST_CURL = 4000


def run(args: argparse.Namespace) -> int:
    request = read_request(args.file, ROUTES.get(args.route))
    if not args.target:
        raise ConfigError("A request's body does not say where to send it.", fix="Add --target with a URL or profile.")
    target = Target.load(args.target, model=args.model, timeout_s=args.timeout)
    target.model = target.model or as_str(request.json.get("model"))
    for secret in secrets_in_body(request.json):
        target.redactor.add(secret)
    out = (args.out or args.file.parent) / f"{args.file.stem}.smallest.json"
    budget = Budget(args.budget_tokens, args.budget_requests)
    with (
        TerminalProgress() as progress,
        Job(target, budget=budget, progress=progress, routes=[request.route_name]) as job,
    ):
        diagnoser = Diagnoser(job, warnings_fail=args.fail_on == "warn")
        try:
            diagnoser.run(request)
        finally:
            if diagnoser.diagnosis:
                _tell(job, diagnoser.diagnosis, out)
    return gate.FAILED if diagnoser.diagnosis and diagnoser.diagnosis.symptom else gate.PASSED


def _tell(job: Job, found: Diagnosis, out: Path) -> None:
    console, target, first = Console(), job.target, found.first.exchange

    def say(label: str, lines: list[str], tone: str = "title") -> None:
        parts = [part for line in lines for part in target.redactor.text(line).split("\n")]
        show(console, labelled(label, parts, tone))

    say("Sent", [f"{len(first.request.body):,} bytes to {target.base_url}{first.request.path}, for {target.model}."])
    if found.symptom and not found.symptom.violation:
        say("FAIL", [first.summary()], "fail")
    for one in found.first.violations:
        lines = [f"{one.rule.id}: {one.rule.statement}", f"Expected: {one.broken.expected}"]
        say("FAIL" if one.fails else "warn", [*lines, f"Got:      {one.broken.got}"], "fail" if one.fails else "warn")
    if not found.symptom:
        kept = counted(found.first.held, "rule")
        say("Passed", [f"It was served {counted(found.tries, 'time')}, and the last reply kept {kept}."], "pass")
    elif len(found.failures) > 1:
        say("Shrunk", _shrunk(found, found.failures[-1], target))
    say("Note", [*found.remarks, *_how_often(found)], "dim")
    spent = f"Spent {counted(job.budget.requests, 'request')} and {counted(job.budget.tokens, 'token')}."
    footer: list[Text] = [styled(spent, "dim")]
    if len(found.failures) > 1:
        smallest = found.failures[-1].exchange.request.json
        write_text(out, target.redactor.text(json.dumps(smallest, ensure_ascii=False)) + "\n")
        footer.append(styled(f"Smallest request: {out}"))
    show(console, footer)


def _shrunk(found: Diagnosis, smallest: Judged, target: Target) -> list[str]:
    request, wanted = smallest.exchange.request, found.symptom and found.symptom.violation
    broken = [one.broken.got for one in smallest.violations if wanted and one.rule is wanted.rule]
    got = f"Got: {clipped(broken[0] if broken else smallest.exchange.summary(), 300)}"
    command = curl(request, target)
    lines = [f"To {len(request.body):,} bytes, which fail in the same way.", got]
    return [*lines, command] if len(command) <= _LONGEST_CURL else lines


def _how_often(found: Diagnosis) -> list[str]:
    lines = [f"It failed only on try {found.tries}."] if found.symptom and found.tries > 1 else []
    return lines if found.recurred is None else [*lines, f"Sent again, it failed {found.recurred} of {TRIES} times."]
