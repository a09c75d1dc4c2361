"""Which reports this user's own runs wrote. The record lies outside the report, where no sender can forge it."""

import contextlib
import hashlib
from pathlib import Path

from inferproof_base.files import cache_dir


def remember_as_own(report_json: str) -> None:
    with contextlib.suppress(OSError, RuntimeError):  # without a home to write to, `replay` asks for --target
        record = _record(report_json)
        record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        record.touch()


def is_own(report_file: Path) -> bool:
    try:
        return _record(report_file.read_text(errors="replace") if report_file.is_file() else "").exists()
    except (OSError, RuntimeError):
        return False


def _record(report_json: str) -> Path:
    return cache_dir() / "own-reports" / hashlib.sha256(report_json.strip().encode()).hexdigest()
