"""Where a target's keys come from."""

import re
import shlex
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping

from inferproof_base.errors import ConfigError

_COMMAND_TIMEOUT_S = 30
_TOKEN_LIFETIME_S = 120
_NAMES_A_SECRET = re.compile(
    r"(^|api|access|secret|auth|session).?(key|token)$|secret|password|authorization|credential|connection.?string",
    re.I,
)


def header_safe(value: str, origin: str) -> str:
    value = value.strip()
    if not (value.isascii() and value.isprintable()):
        raise ConfigError(
            f"{origin} holds a line break or a character that cannot stand in an HTTP header.",
            fix="Copy the value again, as one line of plain ASCII.",
        )
    return value


def from_variable(name: str, env: Mapping[str, str], setting: str) -> str:
    value = header_safe(env.get(name, ""), f"The variable named by {setting}")
    if not value:
        # A pasted key can look like a name, so only a conventional name is repeated.
        shown = name if name.isupper() else "<the name in the profile>"
        raise ConfigError(f"The variable {shown}, named by {setting}, is not set.", fix=f"Run: export {shown}=...")
    return value


def secrets_in_body(value: object, name: str = "") -> Iterator[str]:
    """Gateways take a provider's key in the body, and Azure takes a search index's."""
    if isinstance(value, str) and _NAMES_A_SECRET.search(name):
        yield value
    elif isinstance(value, dict | list):
        for inner, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from secrets_in_body(item, inner)


class KeyCommand:
    """A short-lived token, fetched again before it can expire."""

    def __init__(self, command: str | list[str]) -> None:
        self._command = command
        self._lock = threading.Lock()
        self._token, self._fetched = "", 0.0

    def token(self) -> str:
        with self._lock:
            if not self._token or time.monotonic() - self._fetched > _TOKEN_LIFETIME_S:
                self._token, self._fetched = self._fetch(), time.monotonic()
            return self._token

    def _fetch(self) -> str:
        fix = "Run it by hand: it must print the token alone, and exit with status 0."
        try:
            words = shlex.split(self._command) if isinstance(self._command, str) else self._command
            done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL, timeout=_COMMAND_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise ConfigError(f"api_key_command took more than {_COMMAND_TIMEOUT_S} s.", fix=fix) from None
        except (OSError, ValueError, IndexError):
            raise ConfigError("api_key_command could not be started.", fix=fix) from None
        if done.returncode or not done.stdout.strip():
            raise ConfigError(f"api_key_command gave no token (exit status {done.returncode}).", fix=fix)
        return header_safe(done.stdout.decode("latin-1"), "The output of api_key_command")
