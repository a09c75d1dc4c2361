"""Where a run's files go. No run replaces another, and no folder holds files of two."""

import contextlib
import fcntl
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from inferproof_base.errors import ConfigError

# A copy and not a link, because `cp -r`, `mv` and some CI uploads would take the link and leave the files.
LATEST = Path("reports/latest")
_FILES = ("report.json", "report.html", "report.md", "junit.xml")


def prepare_folder(folder: Path) -> None:
    """Fail before anything is spent, not after."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"Cannot create {folder}: {error.strerror}.", fix="Choose another --out.") from None
    for needed in (folder.parent, folder) if _is_latest(folder) else (folder,):
        if not os.access(needed, os.W_OK):
            raise ConfigError(f"Cannot write to {needed}.", fix="Choose another --out.")


def store_run(files: Mapping[str, bytes], out: Path) -> Path:
    """Gives the folder in which the run will stay. On an OSError, `out` is as it was."""
    out.mkdir(parents=True, exist_ok=True)
    with _locked(out), _staged(files, out) as staged:
        home = out
        if _is_latest(out):
            home = out.parent / _name(files["report.json"])
            with _staged(files, out.parent) as copy:
                _move_to_new_folder(list(copy.iterdir()), home)
        _set_aside(out, out.parent if _is_latest(out) else out / "earlier")
        for name in files:
            (staged / name).replace(out / name)
    return home


def stored_runs(out: Path) -> list[Path]:
    """The report.json of each run that was written to `out`, newest first."""
    if _is_latest(out):
        return sorted(out.parent.glob("[0-9]*Z-*/report.json"), reverse=True)
    return [*out.glob("report.json"), *sorted(out.glob("earlier/*/report.json"), reverse=True)]


def store_renderings(pages: Mapping[str, bytes], source: Path, folder: Path) -> None:
    """Pages made again from the report in `source`. They never land beside the report.json of another run."""
    try:
        beside = folder / "report.json"
        if beside.exists() and beside.read_bytes() != source.read_bytes():
            raise ConfigError(f"{folder} holds another run.", fix="Give the pages a folder of their own with --out.")
        with _staged(pages, folder) as staged:
            for name in pages:
                (staged / name).replace(folder / name)
    except OSError as error:
        raise ConfigError(f"Cannot write to {folder}: {error.strerror}.", fix="Choose another --out.") from None


def _is_latest(folder: Path) -> bool:
    return os.path.abspath(folder) == os.path.abspath(LATEST)


def _name(report: bytes) -> str:
    """The same for the same run, which tells whether it has a folder already."""
    started = re.search(rb'"started": ?"([\d-]{10}T[\d:]{8})', report)
    time = f"{started[1].decode().replace(':', '')}Z" if started else "undated"
    return f"{time}-{hashlib.sha256(report).hexdigest()[:8]}"


def _set_aside(folder: Path, archive: Path) -> None:
    held = [folder / name for name in _FILES if (folder / name).is_file()]
    if held and not (home := archive / _name(held[0].read_bytes())).exists():
        # CI collects every junit.xml below the folder that it is given.
        _move_to_new_folder([path for path in held if path.name != "junit.xml"], home)
    for path in held:
        path.unlink(missing_ok=True)


def _move_to_new_folder(paths: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(OSError):
        (folder / ".gitignore").write_text("*\n")
    for path in paths:
        path.replace(folder / path.name)


@contextlib.contextmanager
def _staged(files: Mapping[str, bytes], parent: Path) -> Iterator[Path]:
    """All that needs room on the disk is done before anything is moved."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=parent) as name:
        for file, data in files.items():
            Path(name, file).write_bytes(data)
        yield Path(name)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
