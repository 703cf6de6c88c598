"""Frames of pandas, polars and pyarrow, in and out. None of those packages is required."""

import importlib
import importlib.util
import json
import math
import os
from collections.abc import Mapping, Sequence, Sized
from typing import Any, Literal, TypeGuard

from . import _native

Library = Literal["pandas", "polars", "pyarrow", "dict"]
_LIBRARIES: tuple[Library, ...] = ("pandas", "polars", "pyarrow")


def is_path(value: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


def is_records(value: object) -> TypeGuard[Sequence[Mapping[str, Any]]]:
    return isinstance(value, list | tuple) and all(isinstance(row, Mapping) for row in value)


def library_of(table: object) -> Library | None:
    """The library whose frame this is, if it is a frame."""
    if isinstance(table, Mapping):
        return "dict"
    packages = {kind.__module__.partition(".")[0] for kind in type(table).__mro__}
    return next((library for library in _LIBRARIES if library in packages), None)


def has_no_rows(table: Any) -> bool:
    if isinstance(table, Mapping):
        return all(isinstance(cells, Sized) and len(cells) == 0 for cells in table.values())
    return not is_path(table) and isinstance(table, Sized) and len(table) == 0


def to_table(name: str, table: Any) -> _native.Table:
    if library_of(table) == "pandas" and hasattr(table, "columns"):
        return _from_pandas(name, table)
    if isinstance(table, Mapping):
        return _native.Table.from_columns(name, [(str(key), _column(table[key])) for key in table])
    if is_records(table):
        return _native.Table.from_bytes(name, json_lines(table))
    if hasattr(table, "__arrow_c_stream__"):
        return _native.Table.from_arrow(name, table.__arrow_c_stream__())
    raise TypeError(
        f"expected a path, a pandas, polars or pyarrow frame, a dict of columns or a list of rows, "
        f"not {type(table).__name__}"
    )


def json_lines(records: Sequence[Mapping[str, Any]]) -> bytes:
    return "".join(json.dumps(dict(record), default=plain) + "\n" for record in records).encode()


def plain(value: Any) -> Any:
    """What JSON can hold of a value from numpy or pandas, or of a date or a path."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)


def _from_pandas(name: str, frame: Any) -> _native.Table:
    # An index with a name is a column that was moved there, and is often the id.
    named = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = (frame.reset_index(level=named) if named else frame).reset_index(drop=True)
    try:
        stream = frame.__arrow_c_stream__()
    except (ImportError, AttributeError, TypeError, ValueError, NotImplementedError, OverflowError):
        # pandas needs pyarrow for this, and pyarrow refuses a column that mixes types.
        return _native.Table.from_columns(name, [(str(key), _column(cells)) for key, cells in frame.items()])
    return _native.Table.from_arrow(name, stream)


def _column(cells: Any) -> tuple[str, bytes] | list[str | None]:
    if is_path(cells) or not hasattr(cells, "__len__") or getattr(cells, "ndim", 1) != 1:
        raise TypeError("each column must be a list, or an array of one dimension")
    if isinstance(cells, Mapping):
        cells = list(cells.values())
    if type(cells).__name__ == "MaskedArray":
        cells = cells.tolist()
    kind = str(getattr(cells, "dtype", ""))
    if kind in ("int8", "int16", "int32", "uint8", "uint16", "uint32") and hasattr(cells, "astype"):
        cells, kind = cells.astype("int64"), "int64"
    if kind in ("bool", "int64", "float32", "float64"):
        return kind, (cells.to_numpy() if hasattr(cells, "to_numpy") else cells).tobytes()
    return [_text(cell) for cell in (cells.to_pylist() if hasattr(cells, "to_pylist") else cells)]


def _text(cell: Any) -> str | None:
    if isinstance(cell, str) or cell is None:
        return cell
    if isinstance(cell, dict | list | tuple) or getattr(cell, "ndim", 0) > 0:
        return json.dumps(cell, default=plain)
    return None if is_missing(cell) else str(cell)


def is_missing(cell: Any) -> bool:
    value = cell if cell is None or isinstance(cell, int | float) else plain(cell)
    return value is None or (isinstance(value, float) and math.isnan(value))


def from_columns(columns: dict[str, list[Any]], library: Library | None) -> Any:
    """A frame of this library or, with none, of the first that is installed."""
    if library is None:
        library = next((name for name in _LIBRARIES if importlib.util.find_spec(name)), "dict")
    if library == "dict":
        return columns
    module = importlib.import_module(library)
    return module.table(columns) if library == "pyarrow" else module.DataFrame(columns)


def take(table: Any, positions: list[int]) -> Any:
    """These rows of a table in memory, in a table of the same kind."""
    library = library_of(table)
    if library == "dict":
        return {key: take(cells, positions) for key, cells in table.items()}
    if library == "polars":
        return table[positions]
    return table.take(positions) if hasattr(table, "take") else [table[position] for position in positions]


def mask(values: list[bool], like: Any) -> Any:
    """One value for each row of a table, in the form that filters it."""
    library = library_of(like)
    if library is None or library == "dict":
        return values
    module = importlib.import_module(library)
    if library == "pandas":
        return module.Series(values, index=like.index, name="approved", dtype=bool)
    if library == "polars":
        return module.Series("approved", values, dtype=module.Boolean)
    return module.array(values, type=module.bool_())
