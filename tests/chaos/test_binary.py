import hashlib
import http.server
import io
import subprocess
import tarfile
import threading

import pytest

from inferproof.chaos import binary
from inferproof.chaos.run import run_chaos
from inferproof.results.gate import INCOMPLETE, exit_status
from inferproof_base.errors import SetupError
from inferproof_base.progress import Progress
from tests.support.faults import job_for

PROGRAM = b"#!/bin/sh\necho downloaded\n"


def _archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as files:
        for name, data in {"README.md": b"Hello", "toxiproxy-server": PROGRAM}.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            files.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def release(tmp_path, monkeypatch):
    """A machine with nothing on PATH and an empty cache, and a release on loopback. Yields the paths asked for."""
    archive, asked = _archive(), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(archive)

        def log_message(self, *_):
            pass

    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(binary, "SHA256", {binary.system_name(): hashlib.sha256(archive).hexdigest()})
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setattr(binary, "RELEASE_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield asked
        server.shutdown()


def _install(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_one_on_path_comes_first(release, tmp_path):
    _install(tmp_path / "bin" / "toxiproxy-server", "")
    assert binary.toxiproxy_binary(Progress()) == tmp_path / "bin" / "toxiproxy-server"
    assert not release


def test_go_is_tried_before_the_download(release, tmp_path):
    _install(tmp_path / "bin" / "go", 'echo "$@" > "$GOBIN/server"')
    assert f"cmd/server@v{binary.VERSION}" in binary.toxiproxy_binary(Progress()).read_text()
    assert not release


def test_a_failed_build_falls_back_to_the_release_which_is_then_cached(release, tmp_path):
    _install(tmp_path / "bin" / "go", "exit 1")
    program = binary.toxiproxy_binary(Progress())
    assert subprocess.run([program], capture_output=True, check=True).stdout == b"downloaded\n"
    assert binary.toxiproxy_binary(Progress()) == program
    assert release == [f"/toxiproxy_{binary.VERSION}_{binary.system_name()}.tar.gz"]


def test_a_download_with_another_checksum_is_not_kept(release, tmp_path):
    binary.SHA256[binary.system_name()] = "0" * 64
    with pytest.raises(SetupError, match=r"(?s)Go is not on PATH.*pinned checksum.*Put toxiproxy-server on PATH"):
        binary.toxiproxy_binary(Progress())
    assert not list((tmp_path / "cache" / "inferproof").iterdir())


def test_without_toxiproxy_the_report_says_that_chaos_did_not_run(engine, release):
    binary.SHA256.clear()
    with job_for(engine.base_url) as job, job.part("chaos"):
        run_chaos(job)
    assert job.report.faults is None
    assert "Chaos did not run" in job.report.problems[0].message
    assert exit_status(job.report) == INCOMPLETE
