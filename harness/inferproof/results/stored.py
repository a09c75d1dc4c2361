"""Storing a report, and opening it again."""

import json
from pathlib import Path

from pydantic import ValidationError

from inferproof.api.values import as_dict, parse_json
from inferproof.results.checks import merged
from inferproof.results.migration import migrated
from inferproof.results.report import Report
from inferproof_base.errors import ConfigError
from inferproof_base.files import read_text

MAX_REPORT_BYTES = 128 << 20
_UNFOLDED_LEVELS = 2


def report_json(report: Report) -> str:
    """One line for each rule, fault and stage: small, and fit for grep and diff."""
    return _unfolded(report.model_dump(mode="json", exclude_none=True), 0) + "\n"


def _unfolded(value: object, level: int) -> str:
    if level == _UNFOLDED_LEVELS or not (value and isinstance(value, dict | list)):
        return json.dumps(value, separators=(",", ":"))
    if isinstance(value, dict):
        brackets, rows = "{}", [f"{json.dumps(name)}: {_unfolded(item, level + 1)}" for name, item in value.items()]
    else:
        brackets, rows = "[]", [_unfolded(item, level + 1) for item in value]
    margin = "\n" + " " * level
    return f"{brackets[0]}{margin} {f',{margin} '.join(rows)}{margin}{brackets[1]}"


def report_file(path: Path) -> Path:
    """From a report.json, a page beside it, or their folder."""
    path = path / "report.json" if path.is_dir() else path
    return path.with_suffix(".json") if path.name in ("report.html", "report.md") else path


def load_report(path: Path) -> Report:
    path = report_file(path)
    data = as_dict(parse_json(read_text(path, MAX_REPORT_BYTES)))
    version = data.get("format_version")
    if version is None:
        raise ConfigError(f"{path} is not an inferproof report, or is cut short.", fix="Name a run's report.json.")
    if version not in (1, 2):
        raise ConfigError(f"{path} has format version {version!r}; this inferproof reads 1 and 2.", fix="Upgrade it.")
    try:
        report = Report.model_validate(migrated(data))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ConfigError(f"{path}: {place}: {first['msg']}.", fix="Use the file as it was written.") from None
    report.checks = report.checks and merged(report.checks)  # a retired rule joins its successor
    return report
