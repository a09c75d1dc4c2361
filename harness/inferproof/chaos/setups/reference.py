"""The reference pipeline: client, gateway, two replicas of the engine and Redis, with Toxiproxy on every link."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from inferproof.api.exchange import Ending, Exchange, Request
from inferproof.api.prompt import Prompt, user
from inferproof.api.routes import CHAT
from inferproof.chaos.caller import PROMPT, REPLY_TOKENS
from inferproof.chaos.faults import Link, Program
from inferproof.chaos.ledger import Ledger
from inferproof.chaos.rig import Promises, Rig
from inferproof.chaos.setups.wiring import Wiring
from inferproof.chaos.toxiproxy import Address
from inferproof.chaos.upstream import Engine
from inferproof.chaos.waiting import wait_for
from inferproof.job import Job
from inferproof.results.faults import LinkName
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof.wire.client import Client
from inferproof_base.errors import SetupError
from inferproof_base.files import validate
from inferproof_reference.config import Config
from inferproof_reference.defaults import default_table, merged
from inferproof_reference.engines import RunningEngine
from inferproof_reference.launch import start_pipeline, start_redis

SLOTS = 8
_KEEP_ALIVE_S = 0.7
_FLUSH_S = 0.05
_SLACK_S = 6.0  # for a busy machine
_ENGINE_START_S = 1800.0
_BUSY_FOR_S = 2.5


@contextlib.contextmanager
def reference_rig(job: Job, engine: RunningEngine, overrides: Mapping[str, Any]) -> Iterator[Rig]:
    reply = _timed_reply(engine)
    settings = _settings(reply.ended_s)
    with Wiring(job.progress) as wiring:
        links: dict[LinkName, Link] = {}
        program = Program(engine.child, lambda: _await_restart(engine, job)) if engine.child else None
        links["gateway-engine"] = wiring.engine_link(Engine(engine.base_url), [None, None], program)
        proxies = links["gateway-engine"].proxies
        replicas = [dataclasses.replace(engine, base_url=f"http://{proxy.listen}/v1") for proxy in proxies]
        try:
            redis = wiring.enter_context(start_redis(wiring.workdir, job.progress))
        except SetupError as error:
            job.progress.note(f"The Redis scenarios cannot run. {error}")
        else:
            proxy = wiring.proxy(Address.local(redis.port))
            links["gateway-redis"] = Link([proxy], program=Program(redis.child, redis.wait_until_ready))
            settings["limiter"]["redis_url"] = f"redis://{proxy.listen}"
        pipeline = wiring.enter_context(start_pipeline(replicas, wiring.workdir, merged(settings, overrides)))
        for key in pipeline.env.values():
            job.target.redactor.add(key)
        target = Target(Profile(**pipeline.profile), pipeline.env)
        if job.target.base_url == engine.base_url:  # the job has no pipeline of its own to name
            job.report.target.base_url = target.base_url
        routes = [route.name for route in job.chosen_routes]
        own_job = Job(target, budget=job.budget, seed=job.seed, progress=job.progress, routes=routes)
        wiring.enter_context(own_job)
        _ = own_job.preflight
        upstream, gateway = links["gateway-engine"].upstream, Program(pipeline.child, pipeline.wait_until_ready)
        links["client-gateway"], caller = wiring.client_link(own_job, upstream, gateway)

        config = pipeline.config
        longest_wait_s = max(config.upstream.first_byte_timeout_s, config.upstream.idle_timeout_s)
        promises = Promises(
            deadline_s=len(replicas) * longest_wait_s + 3 * reply.ended_s + _SLACK_S,
            recover_within_s=longest_wait_s + 2 * _SLACK_S,
            slots_within_s=config.limiter.lease_s + _SLACK_S,
            keep_alive_within_s=config.server.keep_alive_s + 1.0,
        )
        ledger = Ledger(config.billing.ledger, loss_s=0.5)
        rig = Rig("reference", own_job, caller, links, promises, upstream, ledger, config.keys["default"].concurrency)
        times_s = reply.reply.token_times_s
        token_s = (times_s[-1] - times_s[0]) / (len(times_s) - 1) if len(times_s) > 1 else 0.0
        wanted = max(round(_BUSY_FOR_S / max(token_s, 0.001)), 64)
        rig.long_reply_tokens = min(wanted, engine.context_window // 2) if engine.context_window else wanted
        yield rig


def check_overrides(engine: RunningEngine, overrides: Mapping[str, Any], scenario: str) -> None:
    """So that a mistake is found before the first scenario, not in the middle of the run."""
    table = merged(default_table([engine, engine], None, Path("ledger")), _settings(0.0))
    validate(merged(table, overrides), Config, f"[pipeline] of the scenario {scenario}")


def _settings(reply_s: float) -> dict[str, Any]:
    """Short timeouts, so that a silent link costs seconds; on a slow engine they grow with its measured pace."""
    return {
        "server": {"keep_alive_s": _KEEP_ALIVE_S},
        "keys": {
            # Any limit sends a key's calls through Redis. The long window makes used quota stay countable.
            "default": {"concurrency": SLOTS, "tokens": 10**9, "window_s": 86_400},
            "low-quota": {"requests": 3, "tokens": None, "concurrency": None, "window_s": 60},
        },
        "limiter": {"timeout_s": 0.75, "lease_s": 1.5},
        "upstream": {"first_byte_timeout_s": max(2.5, 4 * reply_s), "idle_timeout_s": max(2.0, 3 * reply_s)},
        "billing": {"flush_interval_s": _FLUSH_S},
    }


def _ask_engine(engine: RunningEngine) -> Exchange:
    profile = Profile(base_url=engine.base_url, api_key_env="KEY" if engine.api_key else None)
    prompt = Prompt([user(PROMPT)], engine.model, REPLY_TOKENS, stream=True)
    with Client(Target(profile, {"KEY": engine.api_key or ""})) as client:
        return client.send(Request.of(CHAT, prompt))  # the pipeline's own way to its engine


def _timed_reply(engine: RunningEngine) -> Exchange:
    for reply in (_ask_engine(engine), _ask_engine(engine)):  # the first may find the engine cold
        if not reply.answered:
            raise SetupError("The engine does not answer a plain request.", got=reply.summary())
    return reply


def _await_restart(engine: RunningEngine, job: Job) -> None:
    """The time to recover is the pipeline's, so it runs from when the engine is up and warm."""
    assert engine.child
    child = engine.child

    def listening() -> bool:
        job.progress.status("Chaos: waiting for the engine to start again")
        return _ask_engine(engine).ending is not Ending.NO_CONNECTION

    child.wait_until(listening, _ENGINE_START_S)
    if not wait_for(lambda: _ask_engine(engine).answered, _SLACK_S):
        raise SetupError(f"{child.name} was started again, but does not answer. Its log ends:\n{child.log_tail()}")
