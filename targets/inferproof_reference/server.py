"""The gateway's process: listen, serve until SIGTERM or Ctrl-C, let open calls end, and write the ledger."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
from collections.abc import AsyncIterator, Callable

import uvloop
from aiohttp import web
from aiohttp.http import HttpProcessingError

from inferproof_reference.application import open_application
from inferproof_reference.config import Config
from inferproof_reference.gateway.listener import Listener
from inferproof_reference.gateway.tls import server_context

# Longer than the idle limit of common clients and load balancers, so that they close a connection first.
IDLE_CONNECTION_S = 620.0
OPEN_FILES = 65_536


def serve(config: Config, on_ready: Callable[[], None] = lambda: None) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("aiohttp.server").addFilter(is_our_fault)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):  # every stream takes two sockets
        wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    uvloop.run(_serve(config, on_ready))


def is_our_fault(record: logging.LogRecord) -> bool:
    """Broken HTTP is the client's, and its traceback would quote the headers, key included."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError))


async def _serve(config: Config, on_ready: Callable[[], None]) -> None:
    async with listening(config):
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        gc.freeze()  # a full collection need not walk what lives as long as the process
        gc.set_threshold(20_000)  # calls leave few cycles, so frequent collections would find nothing
        on_ready()
        await stop.wait()


@contextlib.asynccontextmanager
async def listening(config: Config) -> AsyncIterator[None]:
    host, port = config.server.host, config.server.port
    tls = server_context(config.tls, host) if config.tls else None
    async with open_application(config) as application:
        runner = web.AppRunner(
            application,
            handler_cancellation=True,  # a client that leaves cancels its generation
            access_log=None,
            keepalive_timeout=IDLE_CONNECTION_S,
            shutdown_timeout=config.server.drain_s / 2,  # aiohttp waits this long twice
        )
        await runner.setup()
        try:
            assert runner.server
            with contextlib.closing(Listener(host, port, tls, runner.server)):
                yield
        finally:
            await runner.cleanup()
