"""inferproof replay"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from inferproof_base.errors import ConfigError
from inferproof_base.printable import printable

if TYPE_CHECKING:
    from inferproof.results.checks import Finding
    from inferproof.results.report import Report
    from inferproof.target import Target

_STATUS = {True: ("fixed", 0), False: ("still broken", 1), None: ("cannot tell", 3)}
_SAFE_TO_TAKE = {
    *("api_key_env", "api_key_header", "headers_env", "extra_body", "embedding_model", "timeout_s"),
    *("context_window", "tolerances", "rate_limit", "moderation", "query"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("report", type=Path, metavar="REPORT.json")
    parser.add_argument("id", metavar="ID", help="the rule whose finding to send again")
    parser.add_argument("--target", metavar="TARGET", help="a base URL, profile or file (default: the report's)")
    parser.add_argument("--model", metavar="NAME", help="the model (default: the target's, or the report's)")


def run(args: argparse.Namespace) -> int:
    from inferproof.checks.replay import replay
    from inferproof.cli.terminal import TerminalProgress
    from inferproof.job import Job
    from inferproof.results.stored import load_report
    from inferproof.rules.catalogue import all_rules

    report, rule_id = load_report(args.report), args.id.strip().lower()
    finding, target = _finding(report, rule_id), _target(args, report)
    if rule_id not in all_rules():
        raise ConfigError(f"This inferproof does not know the rule {rule_id!r}.", fix="Upgrade inferproof.")
    with TerminalProgress() as progress, Job(target, seed=report.seed, progress=progress) as job:
        outcome = replay(job, all_rules()[rule_id], finding, report.target.model)
    word, status = _STATUS[outcome.fixed]
    print(printable(target.redactor.text(f"{rule_id}: {word} at {target.base_url}. {outcome.account}")))
    return status


def _finding(report: "Report", rule_id: str) -> "Finding":
    from inferproof_base.files import suggest

    results = [*(report.load.findings if report.load else []), *(report.checks or [])]
    findings = {result.id: result.finding for result in results if result.finding}
    if rule_id in findings and not findings[rule_id].exchanges:
        raise ConfigError(f"The requests of {rule_id} are withheld.", fix="Run the load with --prompts-in-report yes.")
    if rule_id in findings:
        return findings[rule_id]
    for fault in report.faults or []:
        if rule_id in (fault.id, *(result.id for result in fault.findings)):
            raise ConfigError(f"{rule_id} needs its fault.", fix=f"Run: inferproof chaos --scenario {fault.id}")
    advice = suggest(rule_id, list(findings)) if findings else "It holds no findings at all."
    raise ConfigError(f"The report has no finding for {rule_id!r}.", fix=advice)


def _target(args: argparse.Namespace, report: "Report") -> "Target":
    from inferproof.target import Target, is_loopback
    from inferproof.target.profile import Profile
    from inferproof_base.files import validate

    if args.target:
        target = Target.load(args.target, model=args.model)
        target.model = target.model or report.target.model
        return target
    kept = {name: value for name, value in report.target.profile.items() if name in _SAFE_TO_TAKE}
    address = {"base_url": report.target.base_url, "model": args.model or report.target.model or None}
    profile = validate(kept | address, Profile, str(args.report))
    names_secrets = (
        profile.api_key_env or profile.headers_env or (profile.rate_limit and profile.rate_limit.api_key_env)
    )
    # A report can come from anyone, so it must not choose both a secret of ours and where that goes.
    if names_secrets and not is_loopback(urlsplit(profile.base_url).hostname):
        raise ConfigError(
            "The report names the variables that hold its keys, and a report is not trusted with that.",
            got=profile.base_url,
            fix="Add --target with your own profile, or with that URL to use the key in INFERPROOF_API_KEY.",
        )
    return Target(profile)
