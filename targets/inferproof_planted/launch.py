"""Running the proxy on a background thread."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from yarl import URL

from inferproof_base.errors import SetupError
from inferproof_planted.catalogue import select
from inferproof_planted.facts import Facts
from inferproof_planted.hooks import Plant
from inferproof_planted.proxy import Proxy
from inferproof_planted.upstream import Upstream
from inferproof_reference.gateway.listener import listen


@dataclass(frozen=True)
class RunningProxy:
    base_url: str
    profile: dict[str, Any]  # the endpoint's, with the proxy's URL and the tolerances that its dialects need


@contextlib.contextmanager
def start_planted(
    profile: Mapping[str, Any],
    env: Mapping[str, str] | None = None,
    *,
    defects: Iterable[str | Plant] = (),
    dialects: Iterable[str | Plant] = (),
    host: str = "127.0.0.1",
    port: int = 0,
) -> Iterator[RunningProxy]:
    """Stand in front of the endpoint that `profile` describes (only base_url is needed); `env` holds its keys.

    If a hook crashed, leaving the block raises: a defect that broke by accident must not count as caught.
    """
    plants = [*select("defect", defects), *select("dialect", dialects)]
    facts = Facts.of(profile, {**os.environ, **(env or {})})
    crashes: list[Exception] = []
    stop: Future[None] = Future()

    async def serve() -> None:
        upstream = Upstream(profile["base_url"])
        server = web.Server(Proxy(upstream, plants, facts, crashes).handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=1024).start()
        await asyncio.wrap_future(stop)
        await runner.cleanup()
        await upstream.close()

    # The socket listens at once, so a client need not wait for the thread.
    with listen(host, port) as listener:
        thread = threading.Thread(target=lambda: asyncio.run(serve()), name="planting proxy", daemon=True)
        path = URL(profile["base_url"]).path.rstrip("/")
        base_url = str(URL.build(scheme="http", host=host, port=listener.getsockname()[1], path=path))
        tolerances = [*profile.get("tolerances", []), *(name for plant in plants for name in plant.tolerances)]
        thread.start()
        try:
            yield RunningProxy(base_url, {**profile, "base_url": base_url, "tolerances": sorted(set(tolerances))})
        finally:
            stop.set_result(None)
            thread.join()
    if crashes:
        names = ", ".join(plant.name for plant in plants)
        raise SetupError(f"A hook of the planting proxy crashed ({names}).", got=repr(crashes[0])) from crashes[0]
