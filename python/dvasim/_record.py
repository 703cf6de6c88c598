"""A JSON document whose fields are attributes."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any


class Record(dict[str, Any]):
    """A dict whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no field {name!r}; the fields are {', '.join(self)}")
        return self[name]

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self]


class Fields:
    """Gives the fields of a JSON document as attributes."""

    def __init__(self, text: str) -> None:
        self._json = text

    def to_dict(self) -> Any:
        """The whole document, as plain dicts and lists."""
        return json.loads(self._json)

    @cached_property
    def _document(self) -> Any:
        return json.loads(self._json, object_hook=Record)

    def _fields(self) -> Record:
        return self._document if isinstance(self._document, Record) else Record()

    def __getattr__(self, name: str) -> Any:
        # pickle and notebooks probe for private names, and do so before there is a document.
        if name.startswith("_"):
            raise AttributeError(name)
        return Record.__getattr__(self._fields(), name)

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self._fields()]
