"""What `inferproof serve` does: start the engine, then run the gateway in this process until it is stopped."""

import argparse
import contextlib
import os
import tempfile
from pathlib import Path
from typing import Any

import tomli_w

from inferproof.cli.engine_options import engines_for, has_engine_options
from inferproof.cli.terminal import TerminalProgress
from inferproof_base.errors import ConfigError
from inferproof_base.files import validate, write_text
from inferproof_base.printable import printable
from inferproof_base.processes import free_port
from inferproof_reference import defaults
from inferproof_reference.config import Config
from inferproof_reference.config_file import read_config
from inferproof_reference.gateway.listener import listen
from inferproof_reference.server import serve

Table = dict[str, Any]


def serve_pipeline(args: argparse.Namespace) -> None:
    stated = read_config(args.config) if args.config else {}
    planted = _checked_plants(args, stated)
    server = stated.get("server", {})
    host = args.host or server.get("host", "127.0.0.1")
    asked_port = server.get("port", 8000) if args.port is None else args.port
    with listen(host, asked_port) as trial:  # tried now, since an engine can take minutes to start
        port = trial.getsockname()[1]
    keys, made_up = _keys(stated.get("keys", {}), low_quota=planted or bool(args.write_profile))
    os.environ.update(made_up)

    with contextlib.ExitStack() as stack:
        # Kept by port, so that a restart finds its batches again.
        workdir = _state_dir() / f"port-{port}"
        if not asked_port:
            workdir = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="inferproof-")))
        table, behind = _start_engines(args, stated, workdir, stack)
        table["keys"] = {name: key for name, key in table["keys"].items() if name in keys}
        address = {"host": "127.0.0.1", "port": free_port()} if planted else {"host": host, "port": port}
        config = validate(
            defaults.merged(defaults.merged(table, stated), {"server": address}), Config, str(args.config or "Settings")
        )

        def ready() -> None:
            profile = defaults.profile_for(config)
            if planted:
                from inferproof_planted import start_planted

                proxy = start_planted(profile, defects=args.plant, dialects=args.dialect, host=host, port=port)
                profile = stack.enter_context(proxy).profile
            lines = [f"Serving {profile['base_url']}", f"Engine: {behind}", f"Models: {', '.join(config.models)}"]
            lines += [f"Planted: {', '.join(args.plant + args.dialect)}"] if planted else []
            lines += [f"Ledger: {config.billing.ledger}", *(f"export {name}={key}" for name, key in made_up.items())]
            if args.write_profile:
                write_text(args.write_profile, tomli_w.dumps(profile))
                lines.append(f"Check it: inferproof check {args.write_profile}")
            print(printable("\n".join(lines)), flush=True)

        serve(config, ready)


def _checked_plants(args: argparse.Namespace, stated: Table) -> bool:
    if not (args.plant or args.dialect):
        return False
    from inferproof_planted import select

    select("defect", args.plant)
    select("dialect", args.dialect)
    if "tls" in stated:
        raise ConfigError("The planting proxy speaks plain HTTP only.", fix="Remove [tls], or --plant and --dialect.")
    return True


def _keys(stated: Table, *, low_quota: bool) -> tuple[list[str], dict[str, str]]:
    """Which of the default keys to accept, and values for those that the environment does not give."""
    names: list[str] = []
    made_up: dict[str, str] = {}
    for name, variable, needed in (
        ("default", defaults.KEY_ENV, not stated),
        (defaults.LOW_QUOTA, defaults.LOW_QUOTA_KEY_ENV, low_quota and not stated),
    ):
        given = bool(os.environ.get(variable, "").strip())
        if (given or needed) and name not in stated and all(key.get("env") != variable for key in stated.values()):
            names.append(name)
            made_up |= {} if given else {variable: defaults.new_key()}
    return names, made_up


def _start_engines(
    args: argparse.Namespace, stated: Table, workdir: Path, stack: contextlib.ExitStack
) -> tuple[Table, str]:
    ledger = workdir / "ledger.sqlite3"
    if stated.get("replicas"):
        if args.model or has_engine_options(args):
            problem = f"{args.config} lists its own replicas, so no engine is started."
            raise ConfigError(problem, fix="Leave out --engine, --model and the engine's other flags, or [replicas].")
        return defaults.default_table([], None, ledger), f"the replicas in {args.config}"
    with TerminalProgress() as progress:
        engine, embedding_engine = stack.enter_context(engines_for(args, workdir, progress))
    return defaults.default_table([engine], embedding_engine, ledger), engine.description


def _state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "inferproof"
