"""The user's own gateway, between our client and our upstream."""

import contextlib
import re
import time
from collections.abc import Iterator, Sequence

from inferproof.chaos.burst import find_slots
from inferproof.chaos.faults import Link
from inferproof.chaos.polling import steady_calls
from inferproof.chaos.rig import Promises, Rig
from inferproof.chaos.setups.wiring import Wiring
from inferproof.chaos.toxiproxy import Address
from inferproof.chaos.upstream import Engine
from inferproof.job import Job
from inferproof.results.faults import LinkName
from inferproof_base.errors import ConfigError, SetupError, UnreachableError

DEFAULT_LISTEN = Address("127.0.0.1", 9400)
_NOT_READY = re.compile(r"HTTP (429|5\d\d)|Connection refused|broke the connection|lists no model\.\nGot: HTTP 200")


@contextlib.contextmanager
def gateway_rig(job: Job, listen: Sequence[Address], engine_url: str | None) -> Iterator[Rig]:
    promises = Promises(deadline_s=job.target.profile.timeout_s)
    with Wiring(job.progress) as wiring:
        engine = Engine(engine_url) if engine_url else wiring.simulated_engine()
        engine_link = wiring.engine_link(engine, listen or [DEFAULT_LISTEN])
        upstream = engine_link.upstream
        assert upstream
        upstream.listed_model = job.target.model or None
        upstream.on_key = job.target.redactor.add  # a gateway's error may quote its own key
        job.report.target.simulated = engine_url is None
        job.report.target.engine = None if engine_url else "simulated engine, behind the instrumented upstream"
        job.progress.note(f"The gateway's upstream is served at {_addresses(engine_link)}")
        job.progress.note(f"The gateway has {promises.recover_within_s:.0f} s to find it, and to answer.")
        _await_gateway(job, engine_link, promises.recover_within_s)
        client_link, caller = wiring.client_link(job, upstream)
        links: dict[LinkName, Link] = {"client-gateway": client_link, "gateway-engine": engine_link}
        rig = Rig("gateway", job, caller, links, promises, upstream)
        if not any(call.attempts for call in steady_calls(rig, None)) and rig.serving:
            raise SetupError("The gateway answers, but not from our upstream.", fix=_advice(engine_link))
        # Counting takes a burst of calls, which a declared quota might not allow.
        limit = job.target.profile.rate_limit
        if limit is None or limit.api_key_env or not (limit.requests or limit.tokens):
            rig.slots = find_slots(rig)
        yield rig


def _await_gateway(job: Job, link: Link, most_s: float) -> None:
    """It may have found the upstream dead before we served it, and be waiting out a cool-down.

    Or it listens, or lists the model, only once a health check of its upstream has passed.
    """
    until_s = time.monotonic() + most_s
    while True:
        try:
            _ = job.preflight
            return
        except (UnreachableError, ConfigError) as error:
            assert link.upstream
            waiting_may_help = _NOT_READY.search(str(error)) and not link.upstream.other_posts
            if waiting_may_help and (left_s := until_s - time.monotonic()) > 0:
                job.progress.status(f"Waiting up to {left_s:.0f} s for the gateway to find {_addresses(link)}")
                time.sleep(1)
            elif waiting_may_help or link.upstream.other_posts:
                raise UnreachableError(str(error), fix=_advice(link)) from None
            else:
                raise


def _addresses(link: Link) -> str:
    return " and ".join(f"http://{proxy.listen}/v1" for proxy in link.proxies)


def _advice(link: Link) -> str:
    posts = sorted(link.upstream.other_posts) if link.upstream else []
    seen = f" It called {', '.join(posts[:3])}, where no fault is injected." if posts else ""
    return f"Make {_addresses(link)} the gateway's only OpenAI-compatible upstream for this model.{seen}"
