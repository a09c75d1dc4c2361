"""Keys come from environment variables, never from the configuration file."""

import os

from inferproof_base.errors import ConfigError


def secret(variable: str, setting: str) -> str:
    value = os.environ.get(variable, "").strip()
    # The name is not quoted back: people paste the key itself where its variable's name belongs.
    if not value:
        raise ConfigError(f"The environment variable that {setting} names is not set.", fix="Set it to the key.")
    if not (value.isascii() and value.isprintable()):
        raise ConfigError(f"The key that {setting} points to is not printable ASCII.", fix="Copy the key again.")
    return value


def bearer(variable: str | None, setting: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {secret(variable, setting)}"} if variable else {}
