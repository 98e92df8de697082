"""The shrinker: which passes run, in what order."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import cycle

from attrs import frozen

from harness.shrink import bulk, compound, details, removal, tidying
from harness.shrink.reduction import SEVERAL, Reduction
from xce.workload.values import Workload

_PASSES = (
    details.plain_topics,
    details.scale_topics,
    details.plain_fields,
    details.lower_numbers,
    removal.remove_each,
    bulk.shorten_together,
)


@frozen
class Shrunk:
    workload: Workload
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
    reduction = Reduction(workload, still_fails, on_progress)
    try:
        if failed_at is not None:
            removal.cut_after(reduction, failed_at)
        bulk.cut_down(reduction)
        removal.remove_runs(reduction)
        if max(reduction.size) > SEVERAL:
            bulk.replace_crowds(reduction)
        tidying.tidy(reduction)
        while True:
            _settle(reduction)
            if _changes(reduction, bulk.replace_crowds) or _changes(reduction, compound.combine):
                continue
            # A failure can depend on names and order, so tidying may have left a job idle.
            if not (_changes(reduction, tidying.tidy) and _changes(reduction, removal.remove_each)):
                break
    except KeyboardInterrupt:
        return Shrunk(reduction.best, interrupted=True)
    return Shrunk(reduction.best, interrupted=False)


def upcoming(
    workload: Workload, answers: Mapping[Workload, bool], count: int, failed_at: int | None
) -> list[Workload]:
    """The candidates that `shrink` will ask about after these answers, if none of them fails."""
    asked: list[Workload] = []

    def guess(candidate: Workload) -> bool:
        if candidate not in answers:
            asked.append(candidate)
            if len(asked) == count:
                raise _Enough
        return answers.get(candidate, False)

    with suppress(_Enough):
        if shrink(workload, guess, failed_at=failed_at).interrupted:
            raise KeyboardInterrupt
    return asked


class _Enough(Exception):
    pass


def _settle(reduction: Reduction) -> None:
    """Until no pass changes anything."""
    passes, idle = cycle(_PASSES), 0
    while idle < len(_PASSES):
        idle = 0 if _changes(reduction, next(passes)) else idle + 1


def _changes(reduction: Reduction, shrink_pass: Callable[[Reduction], None]) -> bool:
    before = reduction.best
    shrink_pass(reduction)
    return reduction.best is not before
