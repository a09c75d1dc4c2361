"""No run is lost to a later one, a signal or a full disk."""

import errno
import json
import os
import shutil
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from inferproof.cli import main
from inferproof.report.folders import LATEST, store_run
from inferproof.report.output import publish
from inferproof_base.errors import ConfigError
from tests.support.reports import SAMPLE, report_of, sample

NAMES = ("report.json", "report.html", "report.md", "junit.xml")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def run(mark):
    return dict.fromkeys(NAMES, f'{{"started": "2026-03-01T09:30:00Z", "seed": {mark}}}'.encode())


def seeds(pattern):
    return sorted(json.loads(path.read_text())["seed"] for path in Path().glob(pattern))


def test_each_run_keeps_a_folder_and_so_does_one_that_an_older_release_left():
    LATEST.mkdir(parents=True)
    (LATEST / "report.json").write_bytes(run(0)["report.json"])
    (LATEST / "notes.txt").write_text("mine")
    homes = [store_run(run(mark), LATEST) for mark in (1, 2)]
    assert seeds("reports/2026-*/report.json") == [0, 1, 2] and seeds("reports/latest/report.*") == [2, 2, 2]
    assert {path.name for path in homes[0].iterdir()} == {*NAMES, ".gitignore"}
    assert not LATEST.is_symlink() and (LATEST / "notes.txt").read_text() == "mine"


def test_a_named_folder_holds_the_newest_run_and_keeps_the_earlier():
    assert [store_run(run(mark), Path("out")) for mark in (1, 2, 3)] == [Path("out")] * 3
    assert seeds("out/earlier/*/report.json") == [1, 2] and seeds("out/**/junit.xml") == [3]


def test_runs_that_end_together_are_neither_lost_nor_mixed():
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda mark: store_run(run(mark), LATEST), range(16)))
    assert seeds("reports/2026-*/report.json") == list(range(16)) and len(set(seeds("reports/latest/*"))) == 1


@pytest.mark.parametrize("out", [LATEST, Path("out")])
def test_a_full_disk_keeps_the_summary_the_earlier_run_and_the_json(out, monkeypatch, capsys):
    store_run(run(1), out)
    before, write = sorted(out.parent.rglob("*")), Path.write_bytes

    def fills_up(path, data):
        if path.name == "report.md":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fills_up)
    assert publish(report_of(sample() | {"seed": 2}), out) != 0
    shown = capsys.readouterr()
    assert "Seed 2" in shown.out and "Report:" not in shown.out and "No space left" in shown.err
    (rescued,) = Path().glob("inferproof-report-*.json")
    assert seeds(rescued.name) == [2] and rescued.name in shown.err
    assert seeds(f"{out}/*") == [1] * 4 and set(out.parent.rglob("*")) - {rescued} == set(before)


def test_a_closed_terminal_costs_neither_the_report_nor_the_exit_status(monkeypatch):
    with open("/dev/full", "w") as terminal:
        monkeypatch.setattr("sys.stdout", terminal)
        assert publish(report_of(sample()), Path("out")) == 1
    assert Path("out/report.html").exists()


def test_pages_are_not_rendered_beside_another_run(capsys):
    store_run(run(1), Path())
    shutil.copy(SAMPLE, "theirs.json")
    assert main(["report", "theirs.json"]) == 2 and "holds another run" in capsys.readouterr().err
    assert seeds("report.*") == [1] * 3


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGHUP, 130), (signal.SIGTERM, 130), (None, 2)])
def test_what_was_found_is_written_however_the_run_ends(ending, status, monkeypatch):
    def checks(job, *_, **__):
        try:
            if ending is None:
                raise ConfigError("The key has expired.")
            signal.raise_signal(ending)
        finally:
            if ending:
                signal.raise_signal(ending)  # a second one must not cut the first one's work short
            job.report.checks = report_of(sample()).checks

    monkeypatch.setattr("inferproof.checks.suite.run_checks", checks)
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup it is ignored
    try:
        assert main(["check", "http://127.0.0.1:1/v1"]) == status  # nothing is sent
    finally:
        signal.signal(signal.SIGHUP, before)
    assert json.loads((LATEST / "report.json").read_text())["checks"]
