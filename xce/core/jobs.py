"""A live job, and the class of jobs that it must fare the same as."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from xce.model.decisions import Allocation, Cause, CauseKind, Reason
from xce.model.jobs import JobId, JobSpec, JobState
from xce.model.resreq import Request

if TYPE_CHECKING:
    from xce.core.demands import Demand
    from xce.core.limits import Instance

ClassKey: TypeAlias = tuple[Request, int, str, str, str, bool, int]
Rank: TypeAlias = tuple[int, int, int, JobId]


_THROTTLED = Reason((Cause(CauseKind.THROTTLED),))


class Gate:
    """The dependencies and the throttle of one job number, which all its classes share."""

    __slots__ = ("awaited", "held", "running", "throttle")

    def __init__(self, spec: JobSpec) -> None:
        self.awaited = list(reversed(spec.after))  # the last of them is not gone
        self.held: list[JobClass] = []
        self.throttle = spec.throttle
        self.running = 0

    def reason(self) -> Reason | None:
        """Why its jobs are not tried, if they are not."""
        if self.awaited:
            return Reason((Cause(CauseKind.WAITING, str(self.awaited[-1])),))
        return _THROTTLED if self.throttle and self.running >= self.throttle else None


class JobClass:
    """Jobs with the same request, task count, user, queue, project, exclusivity and gate."""

    __slots__ = (
        "cache_key",
        "counted",
        "demand",
        "exclusive",
        "gate",
        "held",
        "matched",
        "matches",
        "pending",
        "preempts",
        "project",
        "queue",
        "request",
        "tasks",
        "user",
    )

    def __init__(self, spec: JobSpec) -> None:
        self.request = spec.request
        self.tasks = spec.tasks
        self.user = spec.user
        self.queue = spec.queue
        self.project = spec.project
        self.pending: deque[Job] = deque()  # by rank
        self.matches: tuple[Instance, ...] = ()  # the limit instances that apply
        self.matched = -1  # the version of the limits that they were matched under
        self.demand: Demand | None = None
        self.cache_key: object = None  # its demand's key in the cache
        self.exclusive = spec.exclusive
        self.gate: Gate | None = None
        self.held = False  # out of the picker's passes, while it waits for a job
        self.preempts: tuple[str, ...] = ()
        self.counted = False  # a throttle or a preempting queue must know which of its jobs run

    def fares_by_demand(self) -> bool:
        """Whether it must fail where a class with the same demand does, and for that reason."""
        return not (self.preempts or (self.gate and self.gate.throttle))


class Job:
    __slots__ = ("allocation", "attempt", "forced_onto", "id", "job_class", "rank", "spec", "state")

    job_class: JobClass
    rank: Rank  # lowest first
    state: JobState

    def __init__(self, job: JobId, spec: JobSpec) -> None:
        self.id = job
        self.spec = spec
        self.attempt = 0
        self.allocation: Allocation | None = None
        self.forced_onto: Allocation | None = None  # until a driver adopts it


class RangeSet:
    """A set of job numbers that stays small when most of them are consecutive."""

    def __init__(self, ranges: Iterable[tuple[int, int]]) -> None:
        self._bounds = [bound for pair in ranges for bound in pair]

    def __contains__(self, number: int) -> bool:
        return bool(bisect_right(self._bounds, number) & 1)

    def ranges(self) -> tuple[tuple[int, int], ...]:
        """Ascending [from, to) pairs."""
        return tuple(zip(self._bounds[::2], self._bounds[1::2], strict=True))

    def add(self, number: int) -> bool:
        """Whether the number is new."""
        bounds = self._bounds
        if bounds and bounds[-1] == number:  # as nearly always
            bounds[-1] += 1
            return True
        at = bisect_right(bounds, number)
        if at & 1:
            return False
        if at and bounds[at - 1] == number:
            bounds[at - 1] += 1
        else:
            bounds[at:at] = number, number + 1
            at += 2
        if at < len(bounds) and bounds[at] == number + 1:
            del bounds[at - 1 : at + 1]
        return True
