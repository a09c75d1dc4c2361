"""The command line of scripts/real-servers."""

import argparse
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from inferproof.cli.upstream import KEY_VARIABLE as UPSTREAM_KEY_ENV
from inferproof.target import Target
from inferproof_base.errors import InferproofError, SetupError
from inferproof_reference.defaults import KEY_ENV, new_key
from scripts.real_servers import install
from scripts.real_servers.record import record
from scripts.real_servers.servers import KEYS, PORTS, SERVERS, profile_of

REPORTED = ["reference", *SERVERS]


def serve(name: str) -> int:
    made_up, profile = _make_missing_keys(name), profile_of(name)
    with SERVERS[name]() as child:
        print(f"{name} is ready at {Target.load(profile).base_url}. Its log is {child.log}. In another terminal:")
        for variable in made_up:
            print(f"  export {variable}={os.environ[variable]}")
        print(f"  inferproof check {profile}", flush=True)
        child.process.wait()
        raise SetupError(f"{name} exited with status {child.process.returncode}. Its log ends:\n{child.log_tail()}")


def report(names: list[str], out: Path, run_arguments: list[str]) -> int:
    """Findings are the point, so only a server or a run that breaks down makes this fail."""
    reports, broken = [], []
    for name in names:
        path, started = out / name / "report.json", time.time()
        try:
            status = _run_against(name, ["--out", str(path.parent), *run_arguments])
        except InferproofError as error:
            print(error, file=sys.stderr)
            status = error.exit_status
        if status in (0, 1) and path.exists() and path.stat().st_mtime >= started:
            reports.append(str(path))
        else:
            broken.append(name)
    compared = _inferproof("compare", *reports, "--out", str(out / "comparison")) if len(reports) > 1 else 0
    if broken:
        raise SetupError(f"No complete report on: {', '.join(broken)}.")
    return 0 if compared in (0, 1) else compared


def _run_against(name: str, arguments: list[str]) -> int:
    if name == "reference":
        install.vllm()
        return _inferproof("run", "--engine", "vllm", *arguments)
    made_up = _make_missing_keys(name)
    if name == "litellm":  # for `--upstream llama-cpp`
        os.environ[UPSTREAM_KEY_ENV] = os.environ[KEY_ENV]
    try:
        with SERVERS[name]():
            return _inferproof("run", profile_of(name), *arguments)
    finally:
        for variable in made_up:  # or the next server, which may ask for none, is blamed for not checking it
            del os.environ[variable]


def _inferproof(*arguments: str) -> int:
    print(f"$ inferproof {' '.join(arguments)}", flush=True)
    with subprocess.Popen([Path(sys.executable).with_name("inferproof"), *arguments]) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            process.wait()  # it got the same Ctrl-C, and is writing what it has found
            raise
        finally:
            process.terminate()


def _make_missing_keys(name: str) -> list[str]:
    missing = [variable for variable in KEYS.get(profile_of(name), []) if not os.environ.get(variable)]
    os.environ.update({variable: new_key() for variable in missing})
    return missing


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="scripts/real-servers", description="Run real servers, and report on them.")
    commands = parser.add_subparsers(dest="command", required=True)
    serving = commands.add_parser("serve", help="install one server under .tools/ and run it until Ctrl-C")
    serving.add_argument("name", choices=SERVERS)
    reporting = commands.add_parser(
        "report", help="report on each server, then compare", epilog="Whatever follows -- goes to `inferproof run`."
    )
    reporting.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"of {', '.join(REPORTED)} (default: all but the last two)",
    )
    reporting.add_argument("--out", type=Path, default=Path("reports"), help="where each gets a folder (reports)")
    recording = commands.add_parser("record", help="record a few calls to one server, for the tests")
    recording.add_argument("name", choices=PORTS)
    split = arguments.index("--") if "--" in arguments else len(arguments)
    args = parser.parse_args(arguments[:split])
    for name in getattr(args, "names", []):
        if name not in REPORTED:
            reporting.error(f"there is no server {name!r} (choose from {', '.join(REPORTED)})")

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if args.command == "serve":
            return serve(args.name)
        if args.command == "record":
            _make_missing_keys(args.name)
            with SERVERS[args.name]():
                record(args.name)
            return 0
        return report(args.names or ["reference", *PORTS], args.out, arguments[split + 1 :])
    except InferproofError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
