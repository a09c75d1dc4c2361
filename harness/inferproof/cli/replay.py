"""inferproof replay"""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from inferproof.api.routes import ROUTES
from inferproof.cli.options import add_budget_arguments, positive_float
from inferproof_base.errors import ConfigError
from inferproof_base.printable import printable

if TYPE_CHECKING:
    from inferproof.results.checks import Finding
    from inferproof.results.report import Report
    from inferproof.target import Target

_STATUS = {True: ("fixed", 0), False: ("still broken", 1), None: ("cannot tell", 3)}
_STILL_APPLY = {
    *("api_key_env", "api_key_header", "headers_env", "extra_body", "embedding_model", "timeout_s"),
    *("context_window", "tolerances", "rate_limit", "moderation", "query", "other_tenant_key_env"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="REPORT.json|REQUEST.json", help="a report, or a request's body")
    parser.add_argument("id", nargs="?", metavar="ID", help="with a report: the rule whose finding to send again")
    parser.add_argument(
        "--target", metavar="TARGET", help="a base URL, profile or file (needed for all but your own report)"
    )
    parser.add_argument("--model", metavar="NAME", help="the model (default: the target's, or the file's)")
    add_budget_arguments(parser)
    group = parser.add_argument_group("with a request")
    group.add_argument("--route", type=str.lower, choices=list(ROUTES), help="default: told from the body")
    group.add_argument("--timeout", type=positive_float, metavar="S", help="the longest that one call may take")
    group.add_argument("--out", type=Path, metavar="DIR", help="where the smallest request goes (default: beside it)")
    group.add_argument("--fail-on", choices=("fail", "warn"), default="fail", help="warn: shrink a broken SHOULD too")


def run(args: argparse.Namespace) -> int:
    from inferproof.cli import replay_request

    return replay_request.run(args) if args.id is None else _replay_finding(args)


def _replay_finding(args: argparse.Namespace) -> int:
    from inferproof.checks.replay import replay
    from inferproof.cli.terminal import TerminalProgress
    from inferproof.job import Job
    from inferproof.results.provenance import is_own
    from inferproof.results.stored import load_report, report_file
    from inferproof.rules.catalogue import all_rules
    from inferproof.wire.budget import Budget

    report, rule_id = load_report(args.file), args.id.strip().lower()
    own = is_own(report_file(args.file))
    breaches, target = _breaches(report, rule_id), _target(args, report, own)
    if rule_id not in all_rules():
        raise ConfigError(f"This inferproof does not know the rule {rule_id!r}.", fix="Upgrade inferproof.")
    budget = Budget(args.budget_tokens, args.budget_requests)
    with TerminalProgress() as progress, Job(target, budget=budget, seed=report.seed, progress=progress) as job:
        outcome = replay(job, all_rules()[rule_id], breaches, report.target.model, own=own)
    word, status = _STATUS[outcome.fixed]
    print(printable(target.redactor.text(f"{rule_id}: {word} at {target.base_url}. {outcome.account}")))
    return status


def _breaches(report: "Report", rule_id: str) -> list["Finding"]:
    from inferproof_base.files import suggest

    results = [*report.load_checks, *(report.checks or [])]
    findings = {result.id: result.breaches for result in results if result.breaches}
    if breaches := findings.get(rule_id):
        if any(breach.exchanges for breach in breaches):
            return breaches
        if report.audit:
            raise ConfigError(f"An audit keeps no request of {rule_id}.", fix="Run it with --prompts-in-report yes.")
        raise ConfigError(f"The requests of {rule_id} are withheld.", fix="Run the load with --prompts-in-report yes.")
    for fault in report.faults or []:
        if rule_id in (fault.id, *(result.id for result in fault.findings)):
            raise ConfigError(
                f"{rule_id} needs its fault.", fix=f"Run: inferproof chaos --scenario {shlex.quote(fault.id)}"
            )
    advice = suggest(rule_id, list(findings)) if findings else "It holds no findings at all."
    raise ConfigError(f"The report has no finding for {rule_id!r}.", fix=advice)


def _target(args: argparse.Namespace, report: "Report", own: bool) -> "Target":
    from inferproof.target import Target
    from inferproof.target.profile import Profile
    from inferproof_base.files import validate

    if args.target:
        target = Target.load(args.target, model=args.model)
        target.model = target.model or report.target.model
        return target
    if not own:
        raise ConfigError(
            "This report is not one that your own run wrote here, so it may not choose where your key goes.",
            got=repr(report.target.base_url[:200]),
            fix="Add --target with your own profile, or with a URL that may have the key in INFERPROOF_API_KEY.",
        )
    if report.target.withheld and (needed := report.target.withheld.settings):
        raise ConfigError(f"The run needed {needed[0]}, which a report leaves out.", fix="Add the run's --target.")
    kept = {name: value for name, value in report.target.profile.items() if name in _STILL_APPLY}
    address = {"base_url": report.target.base_url, "model": args.model or report.target.model or None}
    return Target(validate(kept | address, Profile, str(args.file)))
