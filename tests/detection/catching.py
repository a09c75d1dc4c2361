"""One defect on one route, met by the checks as `inferproof check` runs them."""

import contextlib
import itertools
import zlib
from dataclasses import dataclass
from unittest import mock

from inferproof.checks.suite import run_checks
from inferproof.job import Job
from inferproof.results.gate import FAILED, exit_status
from inferproof.results.tally import Tally
from inferproof.rules.catalogue import all_rules, select_rules
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_planted import Plant, start_planted
from inferproof_reference import defaults
from inferproof_reference.launch import start_pipeline
from tests.detection.reproducing import unreproduced

WINDOW_S = 2.0  # a busy machine can use up the quota within it
TENANT = {"other_tenant_key_env": "OTHER_TENANT_KEY"}
_SPARE_KEYS = [f"SPARE_QUOTA_KEY_{number}" for number in range(12)]
_spare_keys = itertools.cycle(_SPARE_KEYS)


@dataclass(frozen=True)
class Planting:
    plant: Plant
    route: str | None  # None: the defect is not about a route that writes text

    def __str__(self):
        return f"{self.plant.rules[0]}:{self.plant.name}" + (f"@{self.route}" if self.route else "")


def plantings(plant):
    """On each route that can express the defect and that its rules run on."""
    if not plant.text_routes:
        return [Planting(plant, None)]
    judged = [{route.name for route in all_rules()[rule].routes} for rule in plant.rules]
    return [Planting(plant, route) for route in plant.text_routes if all(route in routes for routes in judged)]


def in_rotation(plant):
    """The one that CI tries. The name decides, so that a new defect moves no other."""
    each = plantings(plant)
    return each[zlib.crc32(plant.name.encode()) % len(each)]


def start_detection_pipeline(engine, workdir):
    """With spare low-quota keys, so that no case waits for the quota that the last one used up."""
    quota = defaults.QUICK_QUOTA | {"window_s": WINDOW_S}
    keys = {name.lower(): quota | {"env": name} for name in _SPARE_KEYS} | {defaults.LOW_QUOTA: quota}
    keys["other-tenant"] = {"env": TENANT["other_tenant_key_env"]}
    # Without the model's tokenizer the filter rightly refuses token ids, which would be a finding.
    moderation = {"unscreened": ["images", "token_ids"]} if engine.tokenizer is None else {}
    return start_pipeline(
        engine,
        workdir,
        {"keys": keys, "moderation": moderation},
        env={name: defaults.new_key() for name in [*_SPARE_KEYS, *TENANT.values()]},
    )


def shortfalls(planting, pipeline, *, seed=0, quick=False):
    """What is wrong with the way the defect was caught; nothing, if all is well.

    A quick run calls only the defect's route, and ends at the breach. A full one calls every route, and runs the
    finding's curl lines.
    """
    plant, route = planting.plant, planting.route
    env = pipeline.env | {defaults.LOW_QUOTA_KEY_ENV: pipeline.env[next(_spare_keys)]}
    rules = select_rules(plant.rules, routes=[route] if quick and route else ())
    with (
        start_planted(pipeline.profile | TENANT, env, defects=[plant.on(route) if route else plant]) as proxy,
        Job(Target(Profile(**proxy.profile), env), seed=seed) as job,
    ):
        job.report.fail_on = "warn"
        with job.part("check"), _budget_ends_at_breach(job, rules) if quick else contextlib.nullcontext():
            run_checks(job, rules)
        report = job.finished_report()
        wrong = [problem.message for problem in report.problems]
        for result in report.checks or []:
            wrong += _misjudged(result, route) or ([] if quick else unreproduced(result, env))
    status = exit_status(report)
    return wrong or [f"the run exits with {status}"] * (status != FAILED)


def _misjudged(result, route):
    if result.verdict != ("fail" if result.level == "MUST" else "warn"):
        return [f"{result.id}: {result.verdict} ({result.reason or (result.finding and result.finding.got)})"]
    named = sorted({breach.route for breach in result.breaches})
    return [f"{result.id}: the findings name {', '.join(named)}"] if route and named != [route] else []


@contextlib.contextmanager
def _budget_ends_at_breach(job, rules):
    """No later call could undo a breach, and most of a check's calls come after it."""
    record = Tally.record

    def recording(tally, *arguments, **keywords):
        judgement = record(tally, *arguments, **keywords)
        if all((breach := tally.score(rule).smallest) and not breach.tolerated for rule in rules):
            job.budget.max_requests = 0
        return judgement

    with mock.patch.object(Tally, "record", recording):
        yield
