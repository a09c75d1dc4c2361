"""--upstream, for the commands that run the checks: the engine behind the target."""

import argparse
from typing import TYPE_CHECKING

from inferproof_base.errors import ConfigError, InferproofError

if TYPE_CHECKING:
    from inferproof.cli.measuring import Measurement
    from inferproof.job import Job

KEY_VARIABLE = "INFERPROOF_UPSTREAM_API_KEY"


def add_upstream_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("gateway or engine?")
    group.add_argument(
        "--upstream", metavar="URL|PROFILE", help=f"the engine behind TARGET, checked too (its key: {KEY_VARIABLE})"
    )
    group.add_argument("--upstream-model", metavar="NAME", help="default: the only one served, or the target's")


def upstream_job(args: argparse.Namespace, measurement: "Measurement", job: "Job") -> "Job | None":
    """Makes first contact, so that a wrong address costs no run."""
    from inferproof.job import Job
    from inferproof.target import Target, find_profile

    if not args.upstream:
        if args.upstream_model:
            raise ConfigError("--upstream-model names the model of --upstream.", fix="Add the engine's URL.")
        return None
    profile = find_profile(args.upstream.strip())
    # `init` and the shipped profiles name the usual variable, which here holds the gateway's key.
    own_key = profile.api_key_env not in (None, "INFERPROOF_API_KEY", job.target.key_variable)
    changes = {
        "model": args.upstream_model or profile.model,
        "api_key_env": profile.api_key_env if own_key else None,
        "timeout_s": args.timeout or profile.timeout_s,
        "tolerances": [*profile.tolerances, *job.target.profile.tolerances],
        "rate_limit": None,
        "other_tenant_key_env": None,
    }
    target = Target(profile.model_copy(update=changes))
    target.key_variable = target.key_variable if own_key else KEY_VARIABLE
    job.target.redactor.add(target.api_key() or "")  # a gateway's error may quote it
    engine = measurement.enter_context(Job(target, seed=job.seed, progress=job.progress, routes=args.route))
    try:
        _contact(engine, job)
    except InferproofError as error:
        advice = str(error).replace("--model", "--upstream-model")
        raise type(error)(f"The engine of --upstream cannot be tested. {advice}") from None
    return engine


def _contact(engine: "Job", gateway: "Job") -> None:
    try:
        _ = engine.preflight
    except ConfigError:
        if engine.target.model or not gateway.target.model:
            raise
        engine.target.model = gateway.target.model
        _ = engine.preflight
