"""Finding recordings, and telling their format by what they hold."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import webencodings

from inferproof.api.values import as_dict, parse_json
from inferproof.audit import cassette, har
from inferproof.audit.recorded import RecordedCall
from inferproof.audit.safe_yaml import load_yaml
from inferproof_base.errors import ConfigError

MAX_FILE_BYTES = 512 << 20
_SUFFIX = re.compile(r"\.(har|ya?ml|json)(\.gz)?$", re.I)
_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__"}
_YAML_CASSETTE = re.compile(r"^((http_)?interactions|requests):", re.M)
_JSON_RECORDING = re.compile(r'\s*\{\s*"log"\s*:|.*"(http_)?interactions"\s*:\s*\[', re.S)


@dataclass(frozen=True)
class Source:
    path: Path
    name: str  # from the folder that the user named, as a report may be sent to others
    named: bool  # by the user, and not found in a folder


def find_sources(paths: Sequence[Path]) -> list[Source]:
    found: dict[Path, Source] = {}
    for path in paths:
        if not path.exists():
            raise ConfigError(f"There is no {path}.", fix="Name HAR files, cassettes, or folders that hold them.")
        for source in _below(path) if path.is_dir() else [Source(path, path.name, named=True)]:
            found.setdefault(source.path.resolve(), source)
    return list(found.values())


def _below(top: Path) -> Iterator[Source]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if name not in _NOT_SEARCHED and not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names) if _SUFFIX.search(name)):
            if path.is_file():
                yield Source(path, str(top.resolve().name / path.relative_to(top)), named=False)


def read_calls(path: Path) -> list[RecordedCall] | None:
    """None for a file of some other kind. Raises ValueError for a recording that cannot be read."""
    text = _text(path)
    if text.lstrip().startswith("{"):
        document = parse_json(text)
        if document is None and (".har" in path.name.lower() or _JSON_RECORDING.match(text[:4096])):
            raise ValueError("it is not valid JSON, and may be cut short")
    else:
        document = load_yaml(text) if _YAML_CASSETTE.search(text) else None
    calls = har.calls_in(as_dict(document))
    return cassette.calls_in(as_dict(document)) if calls is None else calls


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            packed = file.peek(2).startswith(b"\x1f\x8b")
            too_large = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
            data = b"" if too_large else (gzip.GzipFile(fileobj=file) if packed else file).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(getattr(error, "strerror", None) or "its gzip data is damaged") from None
    if too_large or len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    text: str = webencodings.decode(data, "utf-8")[0]
    return text
