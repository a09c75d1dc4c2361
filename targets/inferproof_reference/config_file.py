"""Reading the operator's configuration file."""

import os
from pathlib import Path

from inferproof_base.files import load_toml
from inferproof_reference.call import Json
from inferproof_reference.config import Config

PATHS = (("tls", "certificate"), ("tls", "private_key"), ("tls", "local_ca"), ("billing", "ledger"))


def read_config(path: Path) -> Json:
    """What the file states, checked. A path in it starts from the file's own folder."""
    table = load_toml(path, Config).model_dump(exclude_unset=True)
    for section, key in PATHS:
        if key in table.get(section, {}):
            table[section][key] = path.absolute().parent / os.path.expanduser(table[section][key])
    for settings, key in [
        *((model, "tokenizer") for model in table.get("models", {}).values()),
        (table.get("moderation", {}), "model"),
    ]:
        if key in settings and (folder := path.absolute().parent / settings[key]).is_dir():
            settings[key] = str(folder)
    return table
