"""Serving Locust's web UI for a target, until the user ends it."""

import contextlib
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from inferproof.load.locust_process import start_locust
from inferproof.target import Target
from inferproof_base.errors import ConfigError, SetupError
from inferproof_base.processes import port_is_open
from inferproof_base.progress import Progress

_START_TIMEOUT_S = 60.0
_REPORT_TIMEOUT_S = 20.0


def serve_web_ui(target: Target, arguments: Sequence[str], processes: int, port: int, progress: Progress) -> int:
    """Each run started there writes its own report. Gives the exit status of the last."""
    if port_is_open(port):
        raise ConfigError(f"Port {port} is in use.", fix="Choose another with --ui-port.")
    address = ["--host", target.base_url, "--web-host", "127.0.0.1", "--web-port", str(port), "--only-summary"]
    # Even one generator is a worker of its own here, so that serving the page cannot delay it.
    with tempfile.TemporaryDirectory(prefix="inferproof-load-") as folder:
        child = start_locust(target, [*address, *arguments], processes, Path(folder, "locust.log"))
        try:
            child.wait_until(lambda: port_is_open(port), _START_TIMEOUT_S)
            progress.note(f"Locust's web UI: http://127.0.0.1:{port}/ (Ctrl-C ends it, and keeps the results)")
            with contextlib.suppress(KeyboardInterrupt):
                while child.running:
                    time.sleep(0.2)
                raise SetupError(f"Locust ended by itself. Its log ends:\n{child.log_tail()}")
        finally:
            child.stop(_REPORT_TIMEOUT_S)
    return child.process.returncode if child.process.returncode >= 0 else SetupError.exit_status
