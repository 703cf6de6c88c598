"""A certified rule, to keep and to apply to new rows."""

import json
import os
from typing import Any

from . import _frames, _native
from ._record import Fields


class Certificate(Fields):
    """A rule for approving rows with no review, and what is guaranteed of it.

    The fields of `certificate.json` are its attributes: `rule`, `cutoffs`, `delta`, `data` and the rest.
    """

    def __init__(self, text: str) -> None:
        """Reads the text of a `certificate.json`."""
        self._rule = _native.Certificate.parse(text)
        super().__init__(self._rule.to_json())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Certificate":
        """Reads a `certificate.json`, or the one in a report's folder."""
        return cls(_native.Certificate.load(path).to_json())

    def to_json(self) -> str:
        """The text of its `certificate.json`."""
        return self._json

    def approves(
        self, table: Any, *, tier: str | None = None, alpha: float | None = None, rows: str | None = None
    ) -> Any:
        """Whether each row is approved. The table needs the rule's score columns, and no labels.

        The answer can filter the frame: it is a Series for pandas and polars, an array for pyarrow, and
        otherwise a list. If the certificate has several cutoffs, choose one with `tier` or `alpha`.
        """
        if _frames.has_no_rows(table):
            return _frames.mask([], like=table)
        given = table if _frames.is_path(table) else _frames.to_table("<frame>", table)
        return _frames.mask(self._rule.approves(given, rows, tier, alpha), like=table)

    def __reduce__(self) -> tuple[type["Certificate"], tuple[str]]:
        return type(self), (self._json,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Certificate) and self._json == other._json

    def __hash__(self) -> int:
        return hash(self._json)

    def __repr__(self) -> str:
        return f"Certificate({json.dumps(self.to_dict(), indent=2)})"
