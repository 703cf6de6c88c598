from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import final

__all__ = ["VERSION", "Certificate", "Finished", "Table", "call", "main", "parquet_as_json", "save"]

VERSION: str

@final
class Table:
    @staticmethod
    def from_arrow(name: str, stream: object) -> Table: ...
    @staticmethod
    def from_columns(
        name: str, columns: Sequence[tuple[str, tuple[str, bytes] | list[str | None]]]
    ) -> Table: ...
    @staticmethod
    def from_bytes(name: str, content: bytes) -> Table: ...

@final
class Finished:
    @property
    def job(self) -> str: ...
    @property
    def is_fine(self) -> bool: ...
    @property
    def json(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def warnings(self) -> list[str]: ...
    @property
    def inputs(self) -> list[Path]: ...
    @property
    def out(self) -> Path | None: ...
    def files(self) -> list[tuple[str, bytes]]: ...

@final
class Certificate:
    @staticmethod
    def load(path: str | PathLike[str]) -> Certificate: ...
    @staticmethod
    def parse(text: str) -> Certificate: ...
    def to_json(self) -> str: ...
    def approves(
        self, table: Table | str | PathLike[str], rows: str | None, tier: str | None, alpha: float | None
    ) -> list[bool]: ...

def call(
    words: Sequence[str],
    tables: Sequence[Table],
    progress: Callable[[int, int | None], object] | None,
    labeller: Callable[[list[int], list[str], list[list[str]]], list[bool | None]] | None,
) -> Finished: ...
def save(
    job: str,
    folder: str | PathLike[str],
    files: Sequence[tuple[str, bytes]],
    inputs: Sequence[Path],
    force: bool,
) -> None: ...
def parquet_as_json(content: bytes) -> str: ...
def main(words: Sequence[str]) -> int: ...
