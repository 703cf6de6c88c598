"""Turns a function's arguments into a command's words."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from . import _frames, _native

# Options that take a table, and options for which True and False are values and not switches.
_TABLES = ("labels",)
_VALUES = ("right",)
# Options that name columns. A longer list can only be a column's values, given by mistake.
_COLUMNS = ("score", "label", "id", "group", "cluster")
_COLUMNS_MAX = 100
# Options whose list is one value with commas. Any other list repeats its option.
_JOINED = ("long", "right")


class Command:
    """A job's words, and the tables in memory that they name."""

    def __init__(self, job: str, inputs: Iterable[Any], options: Mapping[str, Any]) -> None:
        self.tables: list[_native.Table] = []
        self.library: _frames.Library | None = None
        paths = [self._path(item, "frame") for given in inputs for item in _each_input(given)]
        flags = [flag for name, value in options.items() for flag in self._flags(name, value)]
        self.words = [job, *paths, *flags]

    def _path(self, table: Any, role: str) -> str:
        if _frames.is_path(table):
            path = os.fspath(table)
            return f"./{path}" if path.startswith("-") and path != "-" else path
        name = f"<{role}>" if role != "frame" or not self.tables else f"<{role} {len(self.tables) + 1}>"
        self.tables.append(_frames.to_table(name, table))
        self.library = self.library or _frames.library_of(table)
        return name

    def _flags(self, name: str, value: Any) -> list[str]:
        flag = "--" + name.replace("_", "-")
        if value is None:
            return []
        if name in _TABLES:
            return [f"{flag}={self._path(value, name)}"]
        value = _frames.plain(value) if hasattr(value, "tolist") else value
        if name in _COLUMNS and _is_list(value) and len(value) > _COLUMNS_MAX:
            raise TypeError(f"{name} takes a column's name and not its values, which belong in the table")
        if isinstance(value, bool) and name not in _VALUES:
            return [flag] if value else []
        if isinstance(value, Mapping):
            return [
                f"{flag}={key}={_setting(item) if name == 'set' else _word(item)}"
                for key, item in value.items()
            ]
        if name == "scale":
            return [f"{flag}={scale}" for scale in _scales(value)]
        if _is_list(value) and name not in _JOINED:
            return [f"{flag}={_word(item)}" for item in value]
        return [f"{flag}={_word(value)}"]


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _each_input(given: Any) -> list[Any]:
    """A list of rows is one table, and any other list is several inputs."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) and not _frames.is_records(given) else [given]


def _word(value: Any) -> str:
    if _frames.is_path(value):
        return os.fspath(value)
    if _is_list(value):
        return ",".join(_word(item) for item in value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _scales(value: Any) -> list[str]:
    """A scale is its text or a pair of ends, and a list of those has one for each judge."""
    if not _is_list(value):
        return [str(value)]
    if all(not isinstance(end, Iterable) for end in value):
        return ["..".join(str(end) for end in value)]
    return [text for scale in value for text in _scales(scale)]


def _setting(value: Any) -> str:
    """A value as `--set` reads it, which is TOML or else plain text."""
    return _word(value) if _frames.is_path(value) else _toml(value)


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if _is_list(value):
        return "[" + ", ".join(_toml(item) for item in value) + "]"
    return json.dumps(value, default=_frames.plain, ensure_ascii=False)
