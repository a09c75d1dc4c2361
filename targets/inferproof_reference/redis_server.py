"""A throwaway Redis on loopback, for tests and chaos runs."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from inferproof_base.errors import SetupError
from inferproof_base.files import cache_dir
from inferproof_base.processes import Child, free_port, port_is_open
from inferproof_base.progress import Progress

_FETCH_TIMEOUT_S = 180
_DEBIAN_PACKAGES = ("redis-server", "redis-tools")
_LAUNCHER = """#!/bin/sh
root=${0%/*}/../debian
for folder in "$root"/lib/*-linux-* "$root"/usr/lib/*-linux-*; do
  LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done
export LD_LIBRARY_PATH
exec "$root/usr/bin/redis-server" "$@"
"""


@dataclass(frozen=True)
class RunningRedis:
    url: str
    port: int
    child: Child

    def wait_until_ready(self) -> None:
        self.child.wait_until(lambda: port_is_open(self.port), timeout_s=30)

    def restart(self) -> None:
        """Kill it, and start it again on the same port, empty."""
        self.child.restart()
        self.wait_until_ready()


def find_redis(progress: Progress | None = None) -> str:
    """The system's server. Else the distribution's or conda-forge's build is unpacked into the cache, without root."""
    folder = cache_dir() / "redis"
    program = folder / "bin" / "redis-server"
    if found := shutil.which("redis-server") or shutil.which("valkey-server") or shutil.which(program):
        return found
    failures = []
    for obtain in (_from_apt, _from_conda_forge):
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                unpacked = obtain(Path(scratch), progress or Progress())
                _run(Path(scratch), str(unpacked / "bin" / "redis-server"), "--version")
                if not program.exists():  # else another run was quicker
                    unpacked.rename(folder)
            return str(program)
        except (SetupError, OSError) as error:
            failures.append(str(error))
    raise SetupError(
        "redis-server is not on PATH, and could not be fetched.",
        got="\n     ".join(failures),
        fix="Install it: apt install redis-server, dnf install valkey, or brew install redis.",
    )


def _from_apt(scratch: Path, progress: Progress) -> Path:
    """With package lists of its own, apt checks the signatures and changes nothing in the system."""
    if not shutil.which("apt-get"):
        raise SetupError("apt-get is not on PATH.")
    progress.note("Fetching the distribution's Redis with apt; this happens once.")
    lists, archives, root = scratch / "lists", scratch / "archives", scratch / "root"
    for needed in (lists / "partial", archives / "partial", root / "bin"):
        needed.mkdir(parents=True)
    options = [f"Dir::State::Lists={lists}", f"Dir::Cache={scratch}", "Debug::NoLocking=1", "Acquire::Retries=0"]
    apt = ["apt-get", "-qq", *(f"-o{option}" for option in options)]
    _run(scratch, *apt, "update")
    _run(scratch, *apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *_DEBIAN_PACKAGES)
    for package in archives.glob("*.deb"):
        _run(scratch, "dpkg-deb", "--extract", str(package), str(root / "debian"))
    (root / "bin" / "redis-server").write_text(_LAUNCHER)
    (root / "bin" / "redis-server").chmod(0o755)
    return root


def _from_conda_forge(scratch: Path, progress: Progress) -> Path:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        raise SetupError("Neither micromamba nor conda is on PATH.")
    progress.note("Fetching Redis from conda-forge; this happens once.")
    source = ["--override-channels", "--channel", "conda-forge", "redis-server"]
    _run(scratch, conda, "create", "--quiet", "--yes", "--prefix", str(scratch / "root"), *source)
    return scratch / "root"


def _run(scratch: Path, *command: str) -> None:
    with Child(Path(command[0]).name, command, scratch / "fetch.log") as child:
        child.wait_until(lambda: not child.running, _FETCH_TIMEOUT_S)
        if child.process.returncode:
            raise SetupError(f"{child.name} failed: {child.log_tail(1)}")


@contextlib.contextmanager
def start_redis(workdir: Path, progress: Progress | None = None) -> Iterator[RunningRedis]:
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dbfilename", f"none-{port}.rdb"]
    command = [find_redis(progress), *options, "--dir", str(workdir)]
    with Child("Redis", command, workdir / f"redis-{port}.log") as child:
        redis = RunningRedis(f"redis://127.0.0.1:{port}", port, child)
        redis.wait_until_ready()
        yield redis
