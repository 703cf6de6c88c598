"""What jobs return."""

import html
import json
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from . import _frames, _native
from ._record import Fields, Record
from .certificate import Certificate
from .errors import InvalidInputError

__all__ = ["Calibration", "Decisions", "Record", "Result"]


class Result(Fields):
    """A job's result. Each field of the command's `--json` is an attribute, and `to_dict()` is all of them.

    It prints as the command does, and a notebook shows its report.
    """

    def __init__(self, finished: _native.Finished, library: _frames.Library | None) -> None:
        super().__init__(finished.json)
        self._finished = finished
        self._job = finished.job
        self._text = finished.text
        self._inputs = finished.inputs
        self._library = library
        self.ok: bool = finished.is_fine
        """False if the job found something, where the command would exit with 1."""

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return dict(self._finished.files())

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes the report, its figures and its data, as the command's `--out` does.

        A job with no report writes its `--json` as `result.json`. Without `force`, only files that dvasim
        wrote there before are replaced. An input, a key or a ledger never is.
        """
        files = self._files or {"result.json": f"{self._json}\n".encode()}
        _native.save(self._job, folder, list(files.items()), self._inputs, force)

    @cached_property
    def frames(self) -> dict[str, Any]:
        """The report's tables, by name.

        They are frames of the library that the job was given. For a file, they are of the first that is
        installed among pandas, polars and pyarrow, or else dicts of lists.
        """
        tables = {name: content for name, content in self._files.items() if name.endswith(".parquet")}
        return {
            name.removesuffix(".parquet"): _frames.from_columns(
                json.loads(_native.parquet_as_json(content)), self._library
            )
            for name, content in tables.items()
        }

    @property
    def curves(self) -> Any:
        """The numbers behind the report's main figure, as a frame."""
        if not self.frames:
            raise InvalidInputError(f"this result of {self._job} has no curves")
        return self.frames.get("curves", next(iter(self.frames.values())))

    def __getstate__(self) -> dict[str, Any]:
        kept = {
            name: value
            for name, value in vars(self).items()
            if name not in ("_finished", "_document", "frames")
        }
        return {**kept, "_files": self._files}

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str | None:
        page = next((content for name, content in self._files.items() if name.endswith(".html")), None)
        if page is None:
            return None
        # A frame keeps the report's style sheet away from the notebook's.
        style = "width: 100%; height: 700px; border: 0; background: white"
        return (
            f'<iframe title="Report" sandbox style="{style}" srcdoc="{html.escape(page.decode())}"></iframe>'
        )


class Calibration(Result):
    """The result of `calibrate` or `label`.

    If it has a single result, that one's fields are attributes too: `cutoff`, `verdict`, `approved`.
    """

    @cached_property
    def certificate(self) -> Certificate:
        """The certified rule. If nothing was certified, it approves nothing."""
        if "certificate.json" not in self._files:
            raise InvalidInputError(f"this result of {self._job} has no certificate")
        return Certificate(self._files["certificate.json"].decode())

    def _fields(self) -> Record:
        fields = super()._fields()
        results = fields.get("results", [])
        return Record({**results[0], **fields}) if len(results) == 1 else fields


class Decisions(Result):
    """The result of `decide`: one record for each case, in order."""

    def __len__(self) -> int:
        return len(self._document)

    def __iter__(self) -> Iterator[Record]:
        yield from self._document

    def __getitem__(self, index: int) -> Record:
        record: Record = self._document[index]
        return record
