"""One function for each job.

A keyword is the command's option of that name, with `_` for `-`, so `dvasim JOB --help` lists them all.
True gives a switch, a list repeats an option, and a dict gives `NAME=VALUE` pairs:

    calibrate(frame, engine={"claude": "a", "openai": "b"}, alpha={"FULL": 0.05}, fit_weights=True)

A table is a path, a pandas, polars or pyarrow frame, a dict of arrays, a list of dicts, or a list of tables.
Every job also takes `progress`: True, False, or a function of how much is done and how much there is.
"""

import contextlib
import os
import pathlib
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from . import _frames, _native, _progress
from ._command import Command
from .certificate import Certificate
from .errors import DvasimWarning, InvalidInputError
from .results import Calibration, Decisions, Result

Path = str | os.PathLike[str]
Columns = str | Sequence[str]
Labeller = Callable[[Any], Iterable[Any]]
_NativeLabeller = Callable[[list[int], list[str], list[list[str]]], list[bool | None]]
_R = TypeVar("_R", bound=Result)


def calibrate(
    *inputs: Any,
    score: Columns | None = None,
    label: Columns | None = None,
    alpha: float | Sequence[float] | Mapping[str, float] | None = None,
    delta: float | None = None,
    **options: Any,
) -> Calibration:
    """Finds the lowest threshold at which, with confidence 1 - delta, at most alpha of approvals are wrong.

    The input is a table, a ledger or scenarios; with none, it is the built-in scenario. `score` names the
    judge's column, and `label` the column that says whether each answer was right. Other common options are
    `scale=(1, 5)`, `lower_is_better=True`, `right=">=4"`, `combine="logistic"`, `group`, `cluster`, and
    `labels`, a second table to join by `id`. Nothing is written unless you give `out`, or call `save`.
    """
    options.update(score=score, label=label, alpha=alpha, delta=delta)
    return _call(Calibration, "calibrate", inputs, options)


def label(
    pool: Any,
    labeller: Labeller | None = None,
    *,
    score: Columns | None = None,
    alpha: float | None = None,
    delta: float | None = None,
    budget: int | None = None,
    **options: Any,
) -> Calibration:
    """Certifies a threshold with as few labels as it can, by choosing which rows of the pool to label.

    With no `labeller`, it reads the batches in the folder `out` and writes the next one, for you to fill in.
    A `labeller` is called with each batch, as rows of the pool, and returns for each row True if its answer
    is right, False if it is wrong, or None to stop there. It is asked for at most `budget` labels. Give `out`
    as well to keep them, so that a later call can go on from there.
    """
    options.update(score=score, alpha=alpha, delta=delta, budget=budget)
    if labeller is None:
        options["out"] = options.get("out") or "labelling"
    return _call(Calibration, "label", [pool], options, labeller=labeller and _asking(labeller, pool))


def monitor(*audits: Any, certificate: Certificate | Path, **options: Any) -> Result:
    """Checks new labelled rows, in time order, against a certificate. `alarm` says if it stopped holding."""
    if not isinstance(certificate, Certificate):
        return _call(Result, "monitor", audits, {"certificate": certificate, **options})
    with _as_file("certificate.json", certificate.to_json().encode()) as path:
        return _call(Result, "monitor", audits, {"certificate": path, **options})


def run(
    scenario: Path | None = None, *, decisions: int | None = None, seed: int | None = None, **options: Any
) -> Result:
    """Simulates a scenario. `policy` names a policy file, and `set` changes values, by their dotted keys."""
    return _call(Result, "run", [scenario], {"decisions": decisions, "seed": seed, **options})


def test(*paths: Path, **options: Any) -> Result:
    """Holds scenarios to their expectations and snapshots. `ok` says whether all of them passed."""
    return _call(Result, "test", paths, options)


# pytest would otherwise collect it from any test module that imports it.
test.__test__ = False  # type: ignore[attr-defined]


def compare(a: Path, b: Path, **options: Any) -> Result:
    """Shows what a change from one policy or scenario to another does, and what it newly lets through."""
    return _call(Result, "compare", [a, b], options)


def sweep(scenario: Path | None = None, *, vary: Mapping[str, Any] | Columns, **options: Any) -> Result:
    """Runs a grid of one or two values, as in `vary={"tiers.FULL.threshold": [0.9, 0.95]}`."""
    return _call(Result, "sweep", [scenario], {"vary": vary, **options})


def fit(table: Any, *, engine: Mapping[str, str] | Columns, **options: Any) -> Result:
    """Writes a scenario whose engines behave like a table's columns, to `out` or else to `fitted.toml`."""
    return _call(Result, "fit", [table], {"engine": engine, **options})


def explore(scenario: Path | None = None, **options: Any) -> Result:
    """Hunts for the ways in which a `policy` lets the wrong thing through."""
    return _call(Result, "explore", [scenario], options)


def replay(*sources: Any, **options: Any) -> Result:
    """Audits ledgers or, with `map`, any log of decisions: are they intact, and do they follow the rules?"""
    return _call(Result, "replay", sources, options)


def decide(cases: Path | Mapping[str, Any] | Sequence[Mapping[str, Any]], **options: Any) -> Decisions:
    """Decides one case, a list of cases, or a file of them. Each case stands alone."""
    if isinstance(cases, str | os.PathLike):
        return _call(Decisions, "decide", [cases], options)
    lines = _frames.json_lines([cases] if isinstance(cases, Mapping) else cases)
    with _as_file("cases.jsonl", lines) as path:
        return _call(Decisions, "decide", [path], options)


def merge(*shards: Path | Sequence[Path], **options: Any) -> Calibration:
    """Joins the files that `run` or `calibrate` wrote with `shard="I/N"`, into the result of the whole."""
    return _call(Calibration, "merge", shards, options)


def _call(
    result_type: type[_R],
    job: str,
    inputs: Iterable[Any],
    options: dict[str, Any],
    labeller: _NativeLabeller | None = None,
) -> _R:
    progress = options.pop("progress", _progress.has_audience())
    line = _progress.ProgressLine(job)
    command = Command(job, inputs, options)
    try:
        finished = _native.call(
            command.words, command.tables, line if progress is True else progress or None, labeller
        )
    finally:
        line.clear()
    for warning in finished.warnings:
        warnings.warn(warning, DvasimWarning, stacklevel=3)
    result = result_type(finished, command.library)
    if finished.out is not None and options.get("out") is not None:
        result.save(finished.out, force=bool(options.get("force")))
    return result


@contextlib.contextmanager
def _as_file(name: str, content: bytes) -> Iterator[pathlib.Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, name)
        path.write_bytes(content)
        yield path


def _asking(labeller: Labeller, pool: Any) -> _NativeLabeller:
    def ask(positions: list[int], names: list[str], cells: list[list[str]]) -> list[bool | None]:
        if _frames.library_of(pool) or _frames.is_records(pool):
            rows = _frames.take(pool, positions)
        else:
            rows = _frames.from_columns(
                {name: [row[at] for row in cells] for at, name in enumerate(names)}, None
            )
        answers: Any = labeller(rows)
        return [
            _verdict(answer) for answer in (answers.to_pylist() if hasattr(answers, "to_pylist") else answers)
        ]

    return ask


def _verdict(answer: Any) -> bool | None:
    """Only True and False, or 1 and 0, are labels. To Python the text "no" would be true."""
    if _frames.is_missing(answer):
        return None
    if answer not in (0, 1):
        raise InvalidInputError(f"the labeller returned {answer!r} for a row; it must be True, False or None")
    return bool(answer)
