"""Times the Python functions, and `calibrate` of a frame beside MAPIE on the same arrays.

Run it with a release wheel, numpy, pandas and mapie installed.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from mapie.risk_control import BinaryClassificationController

import dvasim


def seconds(name: str, work: Callable[[], object]) -> float:
    """Prints and returns the least wall time of three runs."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print(f"{name:<44}{min(times) * 1000:>9.0f} ms")
    return min(times)


def table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    right = rng.random(rows) < 0.8
    score = 1 - (rng.random(rows) * rng.random(rows)) ** np.where(right, 3.0, 0.6)
    return pd.DataFrame({"score": score, "correct": right.astype(np.int64)})


def with_mapie(frame: pd.DataFrame) -> None:
    controller = BinaryClassificationController(
        predict_function=lambda scores: np.hstack([1 - scores, scores]),
        risk="precision",
        target_level=0.95,
        confidence_level=0.95,
    )
    controller.calibrate(frame[["score"]].to_numpy(), frame["correct"].to_numpy())


def main() -> None:
    for rows in (5_000, 1_000_000):
        frame = table(rows)
        ours = seconds(
            f"calibrate, {rows:,} rows", partial(dvasim.calibrate, frame, score="score", alpha=0.05)
        )
        theirs = seconds(f"MAPIE, {rows:,} rows", partial(with_mapie, frame))
        print(f"  times MAPIE's speed: {theirs / ours:.1f}")
    for decisions in (1_000, 1_000_000):
        seconds(f"run, {decisions:,} decisions", partial(dvasim.run, decisions=decisions))
    with tempfile.TemporaryDirectory() as folder:
        dvasim.run(decisions=100_000, ledger=f"{folder}/ledger.jsonl")
        seconds("replay, 100,000 decisions", partial(dvasim.replay, f"{folder}/ledger.jsonl"))


if __name__ == "__main__":
    main()
