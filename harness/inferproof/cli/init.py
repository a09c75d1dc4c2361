"""inferproof init"""

import argparse
from pathlib import Path

from inferproof_base.errors import ConfigError
from inferproof_base.printable import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="the endpoint's base URL")
    parser.add_argument("--model", metavar="NAME", help="the model (default: the only one served)")
    parser.add_argument(
        "--out", type=Path, default=Path("inferproof.toml"), metavar="FILE", help="where the profile goes (%(default)s)"
    )
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    parser.add_argument("--api-key-env", metavar="VARIABLE", help="the variable that holds the key")
    parser.add_argument("--api-key-header", metavar="NAME", help="the header for the key, if not Authorization")
    parser.add_argument(
        "--header-env", type=_pair, action="append", default=[], metavar="NAME=VARIABLE", help="an extra header"
    )
    parser.add_argument("--ca-bundle", type=Path, metavar="FILE", help="the certificate of a private CA")
    parser.add_argument("--proxy", metavar="URL", help="an HTTP proxy (default: HTTPS_PROXY)")


def _pair(text: str) -> tuple[str, str]:
    name, separator, variable = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError("must be a header and the variable that holds its value, as in X-Team=TEAM")
    return name, variable


def run(args: argparse.Namespace) -> int:
    from inferproof.cli.profile_draft import draft_profile
    from inferproof.cli.terminal import TerminalProgress
    from inferproof.job import Job
    from inferproof.target import Target
    from inferproof_base.files import write_text

    path = args.out / "inferproof.toml" if args.out.is_dir() else args.out
    if path.exists() and not args.force:
        raise ConfigError(f"{path} exists already.", fix="Choose another --out, or add --force to replace it.")
    target = Target.load(
        args.url,
        model=args.model,
        api_key_env=args.api_key_env,
        api_key_header=args.api_key_header,
        headers_env=dict(args.header_env) or None,
        ca_bundle=args.ca_bundle and str(args.ca_bundle.absolute()),
        proxy=args.proxy,
    )
    with TerminalProgress() as progress, Job(target, progress=progress) as job:
        write_text(path, target.redactor.text(draft_profile(job)))
    print(printable(f"Wrote {path}. Read it, then run: inferproof check {path}"))
    return 0
