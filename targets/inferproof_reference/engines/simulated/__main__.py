"""The engine's process: python -m inferproof_reference.engines.simulated PORT [SETTINGS_AS_JSON]"""

import json
import sys

from inferproof_reference.engines.serving import serve
from inferproof_reference.engines.simulated.server import application
from inferproof_reference.engines.simulated.settings import EngineSettings

if __name__ == "__main__":
    serve(application(EngineSettings(**json.loads(sys.argv[2] if len(sys.argv) > 2 else "{}"))), int(sys.argv[1]))
