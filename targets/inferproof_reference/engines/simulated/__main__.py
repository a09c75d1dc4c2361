"""The engine's process: python -m inferproof_reference.engines.simulated PORT [SETTINGS_AS_JSON]"""

import json
import sys

import uvloop
from aiohttp import web

from inferproof_reference.engines.simulated.server import application
from inferproof_reference.engines.simulated.settings import EngineSettings

if __name__ == "__main__":
    web.run_app(
        application(EngineSettings(**json.loads(sys.argv[2] if len(sys.argv) > 2 else "{}"))),
        host="127.0.0.1",
        port=int(sys.argv[1]),
        backlog=4096,
        handler_cancellation=True,
        shutdown_timeout=0.1,
        access_log=None,
        print=None,
        loop=uvloop.new_event_loop(),
    )
