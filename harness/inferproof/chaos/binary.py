"""Finding the Toxiproxy server: on PATH, in the cache, built with Go, or downloaded and verified."""

import hashlib
import io
import os
import platform
import shutil
import tarfile
import tempfile
from pathlib import Path

import httpx

from inferproof_base.errors import SetupError
from inferproof_base.files import cache_dir
from inferproof_base.processes import Child
from inferproof_base.progress import Progress

VERSION = "2.11.0"
PROGRAM = "toxiproxy-server"
RELEASE_URL = f"https://github.com/Shopify/toxiproxy/releases/download/v{VERSION}"
# Of the release's archives, as a package manager's public manifest lists them.
SHA256 = {
    "linux_amd64": "4ead80247dd7b17d3575f59f05141dce3c44f7873ce9bd4a815bc33efac14c5e",
    "linux_arm64": "c7478f7038ddc3d7d82f619ffbd10c506b4d9f2873beb87e55c22f9b84ac40f5",
    "darwin_amd64": "786485ce922bbf57a10dfddbb3541c067bb42b198b296933afc925b189d55138",
    "darwin_arm64": "8907aa2f8125dd49c0bc50ca162952bbea668123b9162a3204af3252e2246503",
}
_BUILD_TIMEOUT_S = 900
_MAX_ARCHIVE_BYTES = 64 << 20


def toxiproxy_binary(progress: Progress) -> Path:
    if on_path := shutil.which(PROGRAM):
        return Path(on_path)
    cached = cache_dir() / f"{PROGRAM}-{VERSION}"
    if os.access(cached, os.X_OK):
        return cached
    failures = []
    for obtain in (_build, _download):
        try:
            cached.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
                obtain(Path(scratch), progress).replace(cached)
            return cached
        except (SetupError, OSError) as error:
            failures.append(str(error))
    raise SetupError(
        "Chaos did not run: Toxiproxy is not installed, and could be neither built nor downloaded.",
        got="\n     ".join(failures),
        fix=f"Put {PROGRAM} on PATH (brew install toxiproxy, or a binary from "
        "https://github.com/Shopify/toxiproxy/releases), or install Go and run this again.",
    )


def _build(folder: Path, progress: Progress) -> Path:
    go = shutil.which("go")
    if go is None:
        raise SetupError("Go is not on PATH.")
    progress.note(f"Building Toxiproxy {VERSION} with Go; this happens once.")
    command = [go, "install", f"github.com/Shopify/toxiproxy/v2/cmd/server@v{VERSION}"]
    with Child("go install", command, folder / "go.log", {"GOBIN": str(folder), "CGO_ENABLED": "0"}) as build:
        build.wait_until(lambda: not build.running, _BUILD_TIMEOUT_S)
        if build.process.returncode:
            raise SetupError(f"go install failed: {build.log_tail(1)}")
    return folder / "server"


def system_name() -> str:
    machine = platform.machine().lower()
    return f"{platform.system().lower()}_{ {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(machine, machine) }"


def _download(folder: Path, progress: Progress) -> Path:
    system = system_name()
    if system not in SHA256:
        raise SetupError(f"No release is pinned for {system}.")
    url = f"{RELEASE_URL}/toxiproxy_{VERSION}_{system}.tar.gz"
    progress.note(f"Downloading {url}")
    archive = _fetch(url)
    if hashlib.sha256(archive).hexdigest() != SHA256[system]:
        raise SetupError(f"{url} does not match its pinned checksum, so it was not used.")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        members = [files.extractfile(member) for member in files if Path(member.name).name == PROGRAM]
        if not members or members[0] is None:
            raise SetupError(f"{url} holds no {PROGRAM}.")
        program = folder / PROGRAM
        program.write_bytes(members[0].read())
    program.chmod(0o755)
    return program


def _fetch(url: str) -> bytes:
    archive = bytearray()
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=30) as reply:
            if not reply.is_success:
                raise SetupError(f"{url} answers HTTP {reply.status_code}.")
            for data in reply.iter_bytes():
                archive += data
                if len(archive) > _MAX_ARCHIVE_BYTES:
                    raise SetupError(f"{url} is far larger than the release.")
    except httpx.HTTPError as error:
        raise SetupError(f"Cannot download {url}: {error}") from None
    return bytes(archive)
