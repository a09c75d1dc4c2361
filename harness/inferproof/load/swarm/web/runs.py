"""The loads whose reports are in the output folder, for the page's list."""

import contextlib
import functools
import hashlib
from pathlib import Path
from typing import Any

from inferproof.report.digest import Digest
from inferproof.report.folders import stored_runs
from inferproof.results.stored import load_report
from inferproof_base.errors import ConfigError

_MOST_RUNS = 30


def listed_runs(out: Path) -> dict[Path, dict[str, Any]]:
    """Newest first. A report that cannot be read is left out."""
    runs = {}
    for path in stored_runs(out)[:_MOST_RUNS]:
        with contextlib.suppress(OSError):
            if row := _row(path, path.stat().st_mtime_ns):
                runs[path] = row
    return runs


@functools.lru_cache(2 * _MOST_RUNS)
def _row(path: Path, modified_ns: int) -> dict[str, Any] | None:
    try:
        report = load_report(path)
    except ConfigError:
        return None
    if not (load := report.load):
        return None
    return {
        "id": hashlib.sha256(path.read_bytes()).hexdigest()[:12],  # it stays when a later run moves the file
        "started": report.started.isoformat(),
        "host": report.target.base_url,
        "workload": load.workload,
        "calls": load.calls,
        "errors": load.errors,
        "requests_per_s": load.requests_per_s,
        "outcome": Digest(report).outcome,
    }
