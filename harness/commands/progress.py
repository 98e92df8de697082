"""A progress line on a terminal, for work that turns out to take a while."""

import sys
from time import perf_counter
from typing import Any

from xce.workload.values import Workload

_QUIET_SECONDS = 0.5  # most failures are found sooner than a progress bar is imported


class ProgressLine:
    def __init__(self, total: int | None = None) -> None:
        self._total = total
        self._count = 0
        self._due = perf_counter() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
        self._bar: Any = None

    def checked(self) -> None:
        self._count += 1
        if self._is_shown():
            self._bar.update(self._count - self._bar.n)

    def shrinking(self, workload: Workload) -> None:
        if self._is_shown():
            from harness.shrink.order import size_text

            self._bar.bar_format = f"shrinking: {size_text(workload)} (Ctrl-C keeps this)"
            self._bar.refresh()

    def clear(self) -> None:
        """Make way for other output. The line comes back with the next step."""
        if self._bar is not None:
            self._bar.close()
        self._bar = None

    def _is_shown(self) -> bool:
        if self._bar is None and perf_counter() > self._due:
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # its thread would not survive a worker's fork
            self._bar = tqdm(total=self._total, initial=self._count, unit=" checked", leave=False)
        return self._bar is not None
