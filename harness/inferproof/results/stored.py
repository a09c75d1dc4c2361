"""Opening a stored report."""

from pathlib import Path

from pydantic import ValidationError

from inferproof.errors import ConfigError
from inferproof.files import read_text
from inferproof.results.report import Report
from inferproof.wire.values import as_dict, parse_json

MAX_REPORT_BYTES = 128 << 20


def load_report(path: Path) -> Report:
    """From a report.json, or the folder that holds one."""
    path = path / "report.json" if path.is_dir() else path
    data = as_dict(parse_json(read_text(path, MAX_REPORT_BYTES)))
    version = data.get("format_version")
    if version is None:
        raise ConfigError(f"{path} is not an inferproof report, or is cut short.", fix="Name a run's report.json.")
    if version != 1:
        raise ConfigError(f"{path} has format version {version!r}, and this inferproof reads 1.", fix="Upgrade it.")
    try:
        return Report.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ConfigError(f"{path}: {place}: {first['msg']}.", fix="Use the file as it was written.") from None
