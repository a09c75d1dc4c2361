"""A master and two workers, each with a network stack of its own: python -m benchmarks.load_namespaces

It needs Linux, iproute2 and user namespaces. The namespaces have no names and no link to the host, and end with it.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from inferproof.bundled_files import bundled
from inferproof_base.processes import Child

MASTER, WORKERS, USERS, CALLS = "10.0.0.1", 2, 64, 640
URL = f"http://{MASTER}:8000"
LOCUST = [sys.executable, "-m", "locust", "-f", str(bundled("locustfile.py"))]


def ip(*lines: str, inside: Child | None = None) -> None:
    enter = ["nsenter", "--net", f"--target={inside.process.pid}"] if inside else []
    subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(lines), text=True, check=True)


def start_worker(number: int, folder: Path, stack: contextlib.ExitStack) -> None:
    """It keeps trying to reach the master, so it can start before its link is up."""
    command = ["unshare", "--net", *LOCUST, "--worker", f"--master-host={MASTER}"]
    worker = stack.enter_context(Child("a worker", command, folder / f"{number}.log"))
    pid = worker.process.pid
    worker.wait_until(lambda: os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net"), 10)
    ip(f"link add to{number} type veth peer name eth0 netns {pid}", f"link set to{number} master switch up")
    ip(f"address add 10.0.0.{number + 2}/24 dev eth0", "link set eth0 up", inside=worker)


def run(folder: Path, stack: contextlib.ExitStack) -> int:
    ip("link set lo up", "link add switch type bridge", f"address add {MASTER}/24 dev switch", "link set switch up")
    script = str(Path(__file__).with_name("metronome.py"))
    server = Child("the metronome", [sys.executable, script, f"--host={MASTER}", "--port=8000"], folder / "server.log")
    stack.enter_context(server).wait_until(lambda: bool(server.log_tail()), 60)
    for number in range(WORKERS):
        start_worker(number, folder, stack)
    role = ["--master", f"--master-bind-host={MASTER}", f"--expect-workers={WORKERS}", "--headless"]
    load = [f"-H{URL}/v1", f"-u{USERS}", f"--requests={CALLS}", "--budget-tokens=1000000", f"--out={folder / 'out'}"]
    master = stack.enter_context(Child("the master", [*LOCUST, *role, *load], folder / "master.log"))
    if master.process.wait(180):
        sys.exit(master.log_tail(40))
    ours, truth = json.loads((folder / "out/report.json").read_text())["load"], httpx.get(f"{URL}/truth").json()
    rows = {
        "Workers": (ours["generator"]["processes"], WORKERS),
        "Calls": (ours["requests"], truth["requests"]),
        "Output tokens": (ours["output_tokens"], truth["tokens"]),
    }
    print("| | Reported | True |\n|---|--:|--:|")
    for name, (reported, true) in (rows | {"TTFT p50, ms": (ours["ttft_ms"]["p50"], truth["ttft_ms"]["p50"])}).items():
        print(f"| {name} | {round(reported, 1):,} | {round(true, 1):,} |")
    return int(any(reported != true for reported, true in rows.values()))


def main() -> int:
    if sys.argv[1:] != ["inside"]:
        env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        again = [sys.executable, "-m", "benchmarks.load_namespaces", "inside"]
        return subprocess.run(["unshare", "--map-root-user", "--net", *again], env=env).returncode
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        return run(Path(folder), stack)


if __name__ == "__main__":
    sys.exit(main())
