"""The `inferproof` command. A subcommand's module is imported only when chosen, which keeps `--help` quick."""

import argparse
import atexit
import gc
import importlib
import os
import re
import sys
from collections.abc import Sequence

from inferproof import __version__
from inferproof_base.errors import ConfigError, InferproofError
from inferproof_base.printable import printable
from inferproof_base.signals import termination_as_interrupt

_COMMANDS = {
    "run": "check, load, break and time the reference pipeline, or a target, into one report",
    "check": "test whether a target keeps the API's promises",
    "load": "put a target under load with Locust",
    "chaos": "break the links with Toxiproxy, and judge what the client is told",
    "stages": "show at which stage a target's latency arises",
    "serve": "serve the reference pipeline",
    "init": "probe an endpoint and write a profile for it",
    "baseline": "accept a run's findings in a profile, so that only new ones fail",
    "report": "render a report.json as HTML, Markdown and JUnit",
    "compare": "put reports side by side, or find regressions",
    "audit": "judge recorded traffic, HAR files and cassettes, and send nothing",
    "replay": "send a finding again and say whether it is fixed, or judge and shrink a request of your own",
}
_YOUNG_OBJECTS = 50_000  # at Python's 700, collections would take a fifth of the start-up
_EXIT_STATUSES = "exit status: 0 passed; 1 something failed; 2 bad usage; 3 incomplete; 130 interrupted"


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="inferproof",
        description="Conformance, load and chaos harness for OpenAI-compatible endpoints.",
        epilog=_EXIT_STATUSES,
    )
    parser.add_argument("--version", action="version", version=f"inferproof {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        # Without abbreviations, a later flag can never change what an existing command line means.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in words[:1]:
            module = importlib.import_module(f"inferproof.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args, unknown = parser.parse_known_args(words or ["--help"])
    if unknown:
        raise _misuse(commands.choices[args.command], unknown)
    return args


def _misuse(command: argparse.ArgumentParser, unknown: list[str]) -> ConfigError:
    """Only a flag's name is repeated: its value, or a stray word, may be a key."""
    from inferproof_base.files import suggest

    flags = [found[0] for word in unknown if (found := re.match(r"--[\w-]+|-[a-zA-Z]", word))]
    if not flags:
        fix = f"Put commas in a list, and quotes around a path with spaces. See {command.prog} --help."
        return ConfigError("There are too many arguments.", fix=fix)
    if re.fullmatch(r"--((api[-_]?)?key|token)", flags[0], re.I):
        fix = "A key is never given on the command line. Put it in the variable INFERPROOF_API_KEY."
    else:
        fix = suggest(flags[0], re.findall(r"\[(--[\w-]+)", command.format_usage()))
    return ConfigError(f"{flags[0]} is not a flag of this command.", fix=fix)


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # else Python searches all that was imported for garbage, several times, as it exits
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # httpx's own command, with click and pygments
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        with termination_as_interrupt():
            return int(args.run(args))
    except InferproofError as error:
        print(f"inferproof: {printable(str(error))}", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:  # the output went to a program such as `head`, which has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("inferproof: interrupted", file=sys.stderr)
        return 130
