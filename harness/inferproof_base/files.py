"""Reading the files that users write, and writing files so that a crash loses nothing."""

import contextlib
import difflib
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import webencodings
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from inferproof_base.errors import ConfigError

MAX_TOML_BYTES = 1 << 20
MAX_NESTING = 32
_IN_TOML_WORDS = {  # by the type of pydantic's error
    "missing": "is required. Add it.",
    "string_too_short": "is empty. Fill it in, or remove it.",
    "string_type": 'must be text in "quotes".',
    "list_type": 'must be a list: ["a", "b"], or for tables a heading in [[double brackets]].',
    **dict.fromkeys(("dict_type", "model_type"), 'must be a table, such as { name = "value" }.'),
    **dict.fromkeys(("int_parsing", "int_from_float"), "must be a whole number in plain digits, such as 8192."),
    **dict.fromkeys(("float_parsing", "decimal_parsing"), "must be a number without a unit, such as 1.5."),
}


def _first_version(version: int) -> int:
    if version != 1:
        raise ValueError(f"version {version} is not one that this inferproof reads. Upgrade inferproof.")
    return version


FormatVersion = Annotated[int, AfterValidator(_first_version)]


class Settings(BaseModel):
    """Base of every table in a user's TOML file: keys and keywords in any case, a suggestion for an unknown key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _canonical_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = {field.alias or name: field.annotation for name, field in cls.model_fields.items()}
        canonical: dict[str, Any] = {}
        for key, value in table.items():
            name = str(key).strip().lower().replace("-", "_")
            if name not in known:
                advice = cls.advice_for_unknown_key(name) or suggest(name, list(known))
                raise PydanticCustomError("unknown_key", "unknown key. {advice}", {"key": key, "advice": advice})
            if name in canonical:
                raise PydanticCustomError("unknown_key", "given twice, in two spellings. Remove one.", {"key": key})
            canonical[name] = _keyword(value, known[name])
        return canonical

    @classmethod
    def advice_for_unknown_key(cls, key: str) -> str | None:
        return None


SettingsT = TypeVar("SettingsT", bound=Settings)


def _keyword(value: Any, annotation: Any) -> Any:
    if get_origin(annotation) is not Literal or not isinstance(value, str):
        return value
    return value.strip().lower() if value.strip().lower() in get_args(annotation) else value


def suggest(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    if close:
        return f"Did you mean {str(close[0])!r}?"
    return f"Choose from: {', '.join(known[:30])}{', ...' if len(known) > 30 else ''}."


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a UTF-8 or UTF-16 file, with plain newlines and no byte-order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.", fix="Check the path.") from None
    if len(data) > max_bytes:
        raise ConfigError(f"{path} is larger than the limit of {max_bytes:,} bytes.", fix="Use a smaller file.")
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}: the text is not UTF-8.", fix="Save the file as UTF-8.") from None
    if "\0" in text:
        raise ConfigError(f"{path} is binary, UTF-32, or UTF-16 without a byte-order mark.", fix="Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def load_toml(path: Path, model: type[SettingsT]) -> SettingsT:
    text = read_text(path, MAX_TOML_BYTES)
    too_deep = ConfigError(f"{path} nests deeper than the limit of {MAX_NESTING} levels.", fix="Flatten it.")
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.", fix=_syntax_advice(text, str(error))) from None
    if nesting(table) > MAX_NESTING:
        raise too_deep
    return validate(table, model, str(path), text)


def _syntax_advice(text: str, problem: str) -> str:
    if place := re.search(r"line (\d+), column (\d+)", problem):
        character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not (character.isascii() or character.isalnum()):  # as pasted from a document, and often invisible
            return f"A {unicodedata.name(character, 'special character').lower()} stands there. Type the plain one."
    if re.search("overwrite|twice", problem):
        return "It is set twice. Remove one."
    return 'Write each setting as name = "text", with straight quotes, and start a title or comment with #.'


def validate(table: dict[str, Any], model: type[SettingsT], origin: str, text: str = "") -> SettingsT:
    """Check a table against its model. Values are never quoted back: one might be a key."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        problems = []
        for detail in error.errors()[:10]:
            place = [*detail["loc"], *([detail["ctx"]["key"]] if detail["type"] == "unknown_key" else [])]
            name = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
            line = None if detail["type"] == "missing" else _line_of(place, text)
            message = _IN_TOML_WORDS.get(detail["type"], detail["msg"]).replace("Input should be", "must be")
            if detail["type"] == "unknown_key" and text and detail["loc"] and place[-1] in model.model_fields:
                message = "is not a key of this table. Move it above the first [table] of the file."
            where = origin + (f", line {line}" if line else "") + (f": {name}" if name else "")
            problems.append(f"{where}: {message.removeprefix('Value error, ')}")
        raise ConfigError("\n".join(problems)) from None


def _line_of(place: list[str | int], text: str) -> int | None:
    position = None
    for part, following in zip(place, [*place[1:], None], strict=False):
        if isinstance(part, str):
            word = re.escape(part).replace("_", "[-_]")
            pattern = re.compile(rf"^[^#\n]*?(?<![\w-]){word}\"?[ \t]*[=\].]", re.I | re.M)
            start = text.rfind("\n", 0, position or 0) + 1
            matches = [match.start() for match in pattern.finditer(text, start)]
            if matches:
                position = matches[min(following, len(matches) - 1) if isinstance(following, int) else 0]
    return None if position is None else text.count("\n", 0, position) + 1


def nesting(table: dict[str, Any]) -> int:
    depth, level = 0, list[Any]([table])
    while level:
        depth += 1
        level = [child for value in level for child in _children(value)]
    return depth


def _children(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        yield from value.values() if isinstance(value, dict) else value


def write_text(path: Path, text: str) -> None:
    """Replace the file in one step, so that an interrupted write leaves the old one whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")
        partial.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise ConfigError(f"Cannot write {path}: {error.strerror}.", fix="Choose a folder you can write to.") from None


def cache_dir() -> Path:
    """Where downloaded and built programs are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "inferproof"
