"""The shrinker: which passes run, in what order."""

from collections.abc import Callable
from itertools import cycle
from typing import NamedTuple

from harness.shrink import details, halving, removal, tidying, trades
from harness.shrink.progress import Progress
from xce.workload.values import Workload

_PASSES = (
    details.plain_topics,
    details.scale_topics,
    details.plain_spots,
    details.lower_numbers,
    removal.remove_each,
)


class Shrunk(NamedTuple):
    workload: Workload
    checks: int
    interrupted: bool  # by Ctrl-C: the workload fails, but may not be minimal


def shrink(
    workload: Workload,
    still_fails: Callable[[Workload], bool],
    *,
    failed_at: int | None = None,
    on_progress: Callable[[Workload], None] | None = None,
) -> Shrunk:
    """The simplest workload that it can reach from this failing one.

    `still_fails` sees only valid workloads, each once. `failed_at` is the failing round's time.
    """
    progress = Progress(workload, still_fails, on_progress)
    try:
        if failed_at is not None:
            removal.cut_after(progress, failed_at)
        halving.cut_down(progress)
        removal.remove_runs(progress)
        tidying.tidy(progress)
        while True:
            _settle(progress)
            if _changes(progress, trades.trade):
                continue
            # A failure can depend on names and order, so tidying may have left a job idle.
            if not (_changes(progress, tidying.tidy) and _changes(progress, removal.remove_each)):
                break
    except KeyboardInterrupt:
        return Shrunk(progress.best, progress.checks, True)
    return Shrunk(progress.best, progress.checks, False)


def _settle(progress: Progress) -> None:
    """Until no pass changes anything."""
    passes, idle = cycle(_PASSES), 0
    while idle < len(_PASSES):
        idle = 0 if _changes(progress, next(passes)) else idle + 1


def _changes(progress: Progress, shrink_pass: Callable[[Progress], None]) -> bool:
    before = progress.best
    shrink_pass(progress)
    return progress.best is not before
