"""One line of progress on standard error, which a terminal and a notebook both redraw."""

import sys
import time

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.25


def has_audience() -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)


class ProgressLine:
    """Shows nothing for a job that ends within a second."""

    def __init__(self, job: str) -> None:
        self._job = job
        self._started = time.monotonic()
        self._next_draw = self._started + _QUIET_SECONDS
        self._width = 0

    def __call__(self, done: int, total: int | None) -> None:
        now = time.monotonic()
        if now < self._next_draw:
            return
        self._next_draw = now + _REDRAW_SECONDS
        count = f"{done:,} of {total:,} ({done / total:.0%}), " if total else f"{done:,}, " if done else ""
        self._draw(f"{self._job}: {count}{now - self._started:.0f} s")

    def clear(self) -> None:
        if self._width:
            self._draw("")

    def _draw(self, line: str) -> None:
        print(f"\r{line:{self._width}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._width = len(line)
