"""The gateway as launch.py runs it: python -m inferproof_reference CONFIG_AS_JSON_FILE"""

import sys
from pathlib import Path

from inferproof_base.errors import InferproofError
from inferproof_reference.config import Config
from inferproof_reference.server import serve

if __name__ == "__main__":
    try:
        serve(Config.model_validate_json(Path(sys.argv[1]).read_bytes()))
    except InferproofError as error:
        sys.exit(str(error))
