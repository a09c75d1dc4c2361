"""Waiting for a condition that another thread or process brings about."""

import time
from collections.abc import Callable


def wait_for(condition: Callable[[], object], most_s: float) -> bool:
    until_s = time.monotonic() + most_s
    while not condition():
        if time.monotonic() >= until_s:
            return False
        time.sleep(0.01)
    return True
