"""The arguments that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from inferproof.report.folders import LATEST


def positive_int(text: str) -> int:
    digits = text.replace(",", "").replace("_", "")
    if not digits.isdecimal() or int(digits) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more, not {text!r}")
    return int(digits)


def int_up_to(most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) > most:
            raise argparse.ArgumentTypeError(f"must be a whole number from 0 to {most}, not {text!r}")
        return int(text)

    return whole_number


def positive_float(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number above 0, not {text!r}")
    return number


def comma_list(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def route_names(text: str) -> list[str]:
    from inferproof.api.routes import ROUTES

    names = comma_list(text.lower())
    if not names or set(names) - set(ROUTES):
        raise argparse.ArgumentTypeError(f"must be one of {', '.join(ROUTES)}, not {text!r}")
    return names


def add_list_argument(parser: argparse._ActionsContainer, flag: str, metavar: str, help: str) -> None:
    """It takes words with commas between them, and may be repeated."""
    parser.add_argument(flag, type=comma_list, action="extend", default=[], metavar=metavar, help=help)


def add_target_arguments(parser: argparse.ArgumentParser, *, optional: bool = False) -> None:
    parser.add_argument(
        "target", metavar="TARGET", nargs="?" if optional else None, help="a base URL, a profile's name or a TOML file"
    )
    parser.add_argument("--model", metavar="NAME", help="the model (default: the profile's, or the only one served)")
    parser.add_argument("--timeout", type=positive_float, metavar="S", help="the longest that one call may take")


def add_out_argument(parser: argparse.ArgumentParser) -> None:
    where = "where the report goes (default: a new folder in reports/, with a copy in %(default)s)"
    parser.add_argument("--out", type=Path, default=LATEST, metavar="DIR", help=where)


def add_measuring_arguments(parser: argparse.ArgumentParser) -> None:
    add_out_argument(parser)
    parser.add_argument(
        "--route",
        type=route_names,
        action="extend",
        default=[],
        metavar="chat|completions|responses|messages",
        help="this route alone (default: check tests all that are offered; the other parts call the first)",
    )
    parser.add_argument("--seed", type=int, metavar="N", help="repeat an earlier run's choices (default: random)")
    add_budget_arguments(parser)
    add_fail_on_argument(parser)


def add_budget_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--budget-tokens",
        type=positive_int,
        metavar="N",
        help="hard limit on tokens (200,000; a check adds "
        "up to 300,000 only if a larger window fails to refuse an overflow)",
    )
    parser.add_argument("--budget-requests", type=positive_int, metavar="N", help="hard limit on requests (3,000)")


def add_fail_on_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on",
        choices=("fail", "warn", "inconclusive"),
        default="fail",
        help="the mildest verdict that fails the run (%(default)s)",
    )
