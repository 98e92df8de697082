"""The shrinker: which passes run, in what order."""

from collections.abc import Callable
from typing import NamedTuple

from harness.shrink import details, halving, removal, tidying, trades
from harness.shrink.progress import Progress
from xce.workload.values import Workload

_PASSES = (
    removal.remove_items,
    details.plain_topics,
    details.scale_topics,
    details.plain_spots,
    details.lower_numbers,
    tidying.tidy,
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
        before = None
        while progress.best is not before:
            before = progress.best
            for shrink_pass in _PASSES:
                shrink_pass(progress)
            if progress.best is before:
                trades.trade(progress)
    except KeyboardInterrupt:
        return Shrunk(progress.best, progress.checks, True)
    return Shrunk(progress.best, progress.checks, False)
