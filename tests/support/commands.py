"""Running the command line as a user does."""

import json
import os
import subprocess
import sys

import tomli_w

COMMAND = [sys.executable, "-m", "inferproof"]


def inferproof(*arguments, env=None, cwd=None, timeout=300):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | (env or {}),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def write_profile(folder, profile, **changes):
    path = folder / "profile.toml"
    path.write_text(tomli_w.dumps(profile | changes))
    return path


def read_report(folder):
    return json.loads((folder / "report.json").read_text())


def verdicts(folder):
    return {check["id"]: check["verdict"] for check in read_report(folder)["checks"]}
