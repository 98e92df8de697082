"""Stops inside a round: after its events, or just before one job's decision.

The replay itself never pauses there. A side replay runs the round as far as the stop and is left
as it stands, to be looked at. Going on then runs the whole round in the replay proper.
"""

from collections.abc import Callable, Iterator

from attrs import frozen

from xce.core.core import Core
from xce.core.jobs import Job
from xce.model.jobs import job_label
from xce.repl.timeline import Cursor


@frozen
class Inside:
    core: Core  # as the picker saw it
    job: Job | None  # whose decision is next; none before selection begins

    def text(self) -> str:
        where = f"in round {self.core.round} (time {self.core.time})"
        if self.job:
            return f"{where}, before the decision for job {job_label(self.job.id)}"
        return f"{where}, after its events and before selection"


class _Halt(BaseException):
    """It is no `Exception`, which the core would take for a plugin's error."""


class _Halting:
    """A tracer that ends the round at the stop."""

    def __init__(self, core: Core, wanted: Callable[[Job], bool] | None) -> None:
        self.reached: Inside | None = None
        self._core = core
        self._wanted = wanted

    def watch(self, jobs: Iterator[Job]) -> Iterator[Job]:
        target = None
        if self._wanted:
            pending = (job for each in self._core.picker.classes() for job in each.pending)
            target = min(filter(self._wanted, pending), key=lambda job: job.rank, default=None)
            if target is None:
                raise _Halt
            # A job that pends with its class never comes, so its place in the order is what counts.
            for job in jobs:
                if job.rank >= target.rank:
                    break
                yield job
        self.reached = Inside(self._core, target)
        raise _Halt

    def try_job(self, job: Job) -> None:
        return None


def run_into(side: Cursor, wanted: Callable[[Job], bool] | None) -> Inside | None:
    """Run the upcoming round up to selection, or up to the first wanted job if one is pending.

    The side replay cannot go on afterwards.
    """
    halting = _Halting(side.core, wanted)
    try:
        side.advance(halting, None)
    except _Halt:
        side.core.tracer = None
    return halting.reached
