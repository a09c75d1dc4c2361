"""A profile's `known_failures`: checking their ids, and rewriting them in the user's file."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT

from inferproof.rules.catalogue import all_rules
from inferproof.target.profile import Profile
from inferproof.target.retired import SUCCESSORS
from inferproof_base.errors import ConfigError
from inferproof_base.files import MAX_TOML_BYTES, read_text, suggest, validate, write_text

_REMOVED = "# inferproof removes this heading"


def validate_known_failures(profile: Profile) -> None:
    """A misspelt id would accept nothing, in silence. One without a dot names a fault scenario, perhaps the user's."""
    unknown = [entry.id for entry in profile.known_failures if "." in entry.id and entry.id not in all_rules()]
    if unknown:
        from inferproof.chaos.invariants import all_invariants

        for name in (name for name in unknown if name not in all_invariants()):
            advice = suggest(name, [*all_rules(), *all_invariants()])
            raise ConfigError(f"known_failures lists {name!r}, which is not a rule.", fix=advice)


def write_known_failures(path: Path, wanted: Mapping[str, list[str]], reason: str) -> None:
    """Give each id these breaches, or remove it where it has none. Comments, reasons and other settings stay."""
    path = path.resolve()
    before = read_text(path, MAX_TOML_BYTES)
    document, waiting = tomlkit.parse(before), dict(wanted)
    entries = document.get(_spelt(document, "known_failures"), tomlkit.aot())
    for position, entry in reversed(list(enumerate(entries))):
        stated = str(entry[_spelt(entry, "id")])
        name = SUCCESSORS.get(stated, stated)
        if breaches := waiting.pop(name, None):
            entry.update({_spelt(entry, "id"): name} if name != stated else {})
            if entry.get(key := _spelt(entry, "breaches")) != breaches:
                entry[key] = tomlkit.item(breaches).multiline(isinstance(entries, AoT))
        elif name in wanted and isinstance(entries, AoT):
            for key in list(entry):  # and not the table, which holds the comments above the next one
                del entry[key]
            entry.comment(_REMOVED)
        elif name in wanted:
            del entries[position]
    added = ""
    for name, breaches in ((name, breaches) for name, breaches in waiting.items() if breaches):
        if isinstance(entries, AoT):
            entry = {"id": name, "reason": reason, "breaches": tomlkit.item(breaches).multiline(True)}
            added += "\n" + tomlkit.dumps({_spelt(document, "known_failures"): [entry]})
        else:
            entries.append({"id": name, "reason": reason, "breaches": breaches})
    after = re.sub(rf"(?m)^.*{_REMOVED}\n", "", tomlkit.dumps(document))
    after = after.removesuffix("\n") + "\n" + added if added else after
    if after != before:
        validate(tomllib.loads(after), Profile, f"{path}, with the baseline")
        if len(after.encode()) > MAX_TOML_BYTES:
            raise ConfigError(f"The baseline would make {path} too large to read.", fix="Fix some findings first.")
        _replace(path, after.replace("\n", "\r\n") if b"\r" in path.read_bytes() else after)


def _spelt(table: Mapping[str, Any], key: str) -> str:
    """A profile's keys may be in any letter case."""
    return next((name for name in table if name.strip().lower().replace("-", "_") == key), key)


def _replace(path: Path, text: str) -> None:
    """A profile can hold header values, so the new file is never more readable than the old."""
    mode, mask = path.stat().st_mode, os.umask(0o077)
    try:
        write_text(path, text)
    finally:
        os.umask(mask)
    path.chmod(mode)
