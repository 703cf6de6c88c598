"""Certify when a judge's score is high enough to skip human review, and test and audit the rules around it.

Each job of the `dvasim` command is a function here, with the command's options as keywords:

    result = dvasim.calibrate(frame, score="judge", label="correct", alpha=0.05)
    result.cutoff
    result.certificate.approves(new_rows)
"""

from ._native import VERSION as __version__
from .certificate import Certificate
from .errors import (
    DvasimError,
    DvasimWarning,
    FileError,
    InvalidInputError,
    LimitError,
    MissingFileError,
    ProtectedFileError,
)
from .jobs import calibrate, compare, decide, explore, fit, label, merge, monitor, replay, run, sweep, test
from .results import Calibration, Decisions, Record, Result

__all__ = [
    "Calibration",
    "Certificate",
    "Decisions",
    "DvasimError",
    "DvasimWarning",
    "FileError",
    "InvalidInputError",
    "LimitError",
    "MissingFileError",
    "ProtectedFileError",
    "Record",
    "Result",
    "__version__",
    "calibrate",
    "compare",
    "decide",
    "explore",
    "fit",
    "label",
    "merge",
    "monitor",
    "replay",
    "run",
    "sweep",
    "test",
]
