"""Every kind of table gives the file's result, and answers come back in the caller's own kind."""

import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dvasim

SCORES = "fixtures/scores.csv"
KINDS: dict[str, Callable[[Any], Any]] = {
    "pandas": lambda frame: frame,
    "pandas with an index and categories": lambda frame: frame.astype({"topic": "category"}).set_index("id"),
    "pandas with mixed objects": lambda frame: frame.assign(
        other=[1, "a"] * (len(frame) // 2)
    ).convert_dtypes(),
    "pandas in float32": lambda frame: frame.astype({"judge_a": "float32", "correct": "bool"}),
    "polars": pl.from_pandas,
    "polars with categories": lambda frame: pl.from_pandas(frame).cast({"topic": pl.Categorical}),
    "pyarrow in slices": lambda frame: pa.Table.from_batches(pa.table(frame).to_batches(max_chunksize=999)),
    "arrays": lambda frame: {name: cells.to_numpy() for name, cells in frame.items()},
    "lists": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_dict("records"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_in_memory_gives_the_files_result(kind: str) -> None:
    table = KINDS[kind](pd.read_csv(SCORES))
    from_file = dvasim.calibrate(SCORES, score="judge_a", alpha=0.1, group="topic")
    result = dvasim.calibrate(table, score="judge_a", alpha=0.1, group="topic")
    assert result.results == from_file.results
    approved = np.array(result.certificate.approves(table), dtype=bool)
    assert approved.tolist() == from_file.certificate.approves(SCORES)
    assert approved.sum() == result.approved > 0


def test_answers_are_of_the_callers_library() -> None:
    frame = pd.read_csv(SCORES).sample(frac=1, random_state=1)
    result = dvasim.calibrate(frame, score="judge_a", alpha=0.1)
    assert frame[result.certificate.approves(frame)].equals(frame[frame.judge_a >= result.cutoff])
    assert isinstance(result.curves, pd.DataFrame)
    assert result.curves.set_index("threshold").approved[result.threshold] == result.approved

    other = pl.read_csv(SCORES)
    assert other.filter(result.certificate.approves(other)).height == result.approved
    assert isinstance(dvasim.calibrate(other, score="judge_a").curves, pl.DataFrame)


def test_a_missing_score_is_never_approved() -> None:
    certificate = dvasim.calibrate(SCORES, score="judge_a", alpha=0.1).certificate
    assert certificate.approves({"judge_a": [None, np.nan, pd.NA, 1]}) == [False, False, False, True]
    assert certificate.approves({"judge_a": []}) == []
    assert certificate.approves({"judge_a": np.ma.array([1.0, 1.0], mask=[True, False])}) == [False, True]


def test_labels_may_be_a_frame_and_repeats_in_an_index_are_seen() -> None:
    frame = pd.read_csv(SCORES)
    joined = dvasim.calibrate(
        frame.drop(columns="correct"), labels=frame[["id", "correct"]][::-1], score="judge_a"
    )
    assert joined.results == dvasim.calibrate(frame, score="judge_a").results
    with pytest.raises(dvasim.InvalidInputError, match="row 4001"):
        dvasim.calibrate(pd.concat([frame, frame]).set_index("id"), score="judge_a")


def test_what_is_no_table_is_refused() -> None:
    with pytest.raises(dvasim.InvalidInputError, match="one length"):
        dvasim.calibrate({"s": [0.1, 0.2], "correct": [1]}, score="s")
    with pytest.raises(TypeError, match="column's name"):
        dvasim.calibrate(SCORES, score=pd.read_csv(SCORES).judge_a)
    for no_table in (np.zeros((3, 2)), pl.Series([0.5]), {"s": 0.5}):
        with pytest.raises(TypeError):
            dvasim.calibrate(no_table, score="s")


def test_a_function_labels_rows_and_its_errors_are_the_callers() -> None:
    frame = pd.read_csv(SCORES)
    pool = frame.drop(columns="correct")
    asked: list[int] = []

    def look_up(rows: Any) -> Any:
        asked.extend(rows.index)
        return frame.correct[rows.index]

    result = dvasim.label(pool, look_up, score="judge_a", alpha=0.1, budget=300)
    assert result.labels == len(asked) == len(set(asked)) <= 300
    assert frame.correct[result.certificate.approves(pool)].mean() >= 0.9
    with pytest.raises(ZeroDivisionError):
        dvasim.label(pool, lambda rows: [1 // 0], score="judge_a")
    with pytest.raises(dvasim.InvalidInputError, match="'no'"):
        dvasim.label(pool, lambda rows: ["no"] * len(rows), score="judge_a")


@pytest.mark.parametrize("absent", ["pyarrow polars", "pyarrow polars pandas numpy"])
def test_no_frame_library_is_needed(absent: str) -> None:
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent.split()}))
import dvasim
table = {{"s": [0.9] * 100, "correct": [True] * 100}}
if "pandas" not in sys.modules:
    import pandas
    table = pandas.DataFrame(table)
result = dvasim.calibrate(table, score="s")
assert result.approved == max(result.curves["approved"]) == 100
"""
    subprocess.run([sys.executable, "-c", script], check=True)
