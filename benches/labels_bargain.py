"""Runs BARGAIN on the settings of labels.json, for benches/labels.rs to compare with.

    pip install bargain==0.1.3
    python benches/labels_bargain.py "$REFERENCE_DIR" > bargain.json

It prints, for each setting, the mean share of the pool approved after every 25 labels.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from BARGAIN import BARGAIN_P
from numpy.typing import NDArray

POOL_ROWS = 20_000
DELTA = 0.05
DRAWS = 24
BUDGETS = range(0, 1201, 25)

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]


class Pool:
    """Stands in for both of BARGAIN's models: the scores are its proxy, and the truth its oracle."""

    def __init__(self, scores: Floats, right: Floats) -> None:
        self.scores, self.right = scores, right

    def reset(self) -> None:
        """BARGAIN clears its models' caches before a run, and this has none."""

    def get_preds_and_scores(self, rows: Indexes, _records: Indexes) -> tuple[Floats, Floats]:
        return np.ones(len(rows)), self.scores[rows]

    def get_pred(self, _records: Indexes, rows: Indexes) -> Floats:
        return self.right[rows]


class Recorded(BARGAIN_P):  # type: ignore[misc]
    """Notes each threshold as it is accepted. A smaller budget only cuts a run short, so one run is all."""

    def __init__(self, pool: Pool, alpha: float, seed: int) -> None:
        super().__init__(pool, pool, delta=DELTA, target=1 - alpha, budget=BUDGETS[-1], seed=seed)
        self.accepted: list[tuple[int, float]] = []

    def _BARGAIN_P__sample_till_confident(self, *arguments: Any) -> Any:
        outcome = super()._BARGAIN_P__sample_till_confident(*arguments)
        is_accepted, *_, labels_used = outcome
        *_, last_row, _records = arguments
        if is_accepted:
            self.accepted.append((labels_used, (last_row + 1) / POOL_ROWS))
        return outcome


def population(setting: dict[str, Any], reference: Path) -> tuple[Floats, Floats]:
    """Each row's score from 0 to 1, and its chance of being wrong."""
    if "table" not in setting:
        scores = (np.arange(POOL_ROWS, dtype=np.float64) + 0.5) / POOL_ROWS
        return scores, 0.3 * (1 - scores)
    table = pd.read_csv(reference / "data" / "scores" / setting["table"])
    low, high = setting.get("scale", [0, 1])
    mean = table[setting["judges"]].mean(axis=1).to_numpy()
    return (mean - low) / (high - low), 1.0 - table["correct"].to_numpy()


def coverage(scores: Floats, chance_wrong: Floats, alpha: float, seed: int) -> list[float]:
    draws = np.random.default_rng(seed)
    rows = draws.integers(len(scores), size=POOL_ROWS)
    right = (draws.random(POOL_ROWS) >= chance_wrong[rows]).astype(np.float64)
    run = Recorded(Pool(scores[rows], right), alpha, seed)
    run.process(np.arange(POOL_ROWS))
    return [max((share for used, share in run.accepted if used <= budget), default=0.0) for budget in BUDGETS]


def main() -> None:
    curves = []
    for setting in json.loads(Path(__file__).with_name("labels.json").read_text()):
        scores, chance_wrong = population(setting, Path(sys.argv[1]))
        runs = [coverage(scores, chance_wrong, setting["alpha"], seed) for seed in range(DRAWS)]
        curves.append(np.mean(runs, axis=0).tolist())
    print(json.dumps(curves))


if __name__ == "__main__":
    main()
