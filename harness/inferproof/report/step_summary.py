"""The summary page of a GitHub Actions step."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from inferproof_base.printable import printable

_LIMIT_BYTES = 1 << 20  # GitHub drops a step's whole summary above this


def add_to_step_summary(forms: Iterable[str]) -> None:
    """Append the first form that fits beside what the step has already written. Failing to is not a failed run."""
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(name).open("ab") as file:
            room = _LIMIT_BYTES - file.tell()
            encoded = (f"\n{form}\n".encode() for form in forms)
            file.write(next((data for data in encoded if len(data) <= room), b""))
    except OSError as error:
        print(printable(f"inferproof: cannot write the step summary {name}: {error.strerror}."), file=sys.stderr)
