"""The open-file limit (ulimit -n), which bounds the calls that one process can have in flight."""

import contextlib
import resource

_MOST_FILES = 1 << 20
_SPARE_FILES = 64  # for imports, logs, Locust's own sockets and the result


def raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, hard if 0 < hard < _MOST_FILES else _MOST_FILES), hard))


def most_connections() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(soft - _SPARE_FILES, 1) if soft > 0 else _MOST_FILES
