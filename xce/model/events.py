"""What a controller tells a scheduler.

A job id without an index means every element of an array. Attempts count from 1: each dispatch
or forced start begins the next. A stale or repeated event changes nothing, and neither does one
for an unknown job, host or queue.
"""

from typing import TypeAlias

from attrs import frozen

from xce.model.decisions import Allocation
from xce.model.errors import InputError
from xce.model.jobs import JobId, JobSpec
from xce.model.resources import Amounts, Host, Limit, Value
from xce.model.resreq import Request, check_tasks, counted_tasks


@frozen
class Modify:
    """Change the given fields of a pending job, unless its tasks and request would disagree.

    A new request with a compound in it sets the task count, if `tasks` is not given.
    """

    job: JobId
    priority: int | None = None
    queue: str | None = None
    project: str | None = None
    tasks: int | None = None
    request: Request | None = None

    def applied_to(self, spec: JobSpec) -> JobSpec:
        request = spec.request if self.request is None else self.request
        tasks = self.tasks or counted_tasks(request) or spec.tasks
        try:
            check_tasks(request, tasks)
        except InputError:
            return spec
        return spec._replace(
            request=request,
            tasks=tasks,
            min_tasks=spec.min_tasks if tasks == spec.tasks else None,
            priority=spec.priority if self.priority is None else self.priority,
            queue=spec.queue if self.queue is None else self.queue,
            project=spec.project if self.project is None else self.project,
        )


@frozen
class Kill:
    job: JobId


@frozen
class Tick:
    """`JOB_RUSAGE`: what a running job measures itself to use. It changes no charge."""

    job: JobId
    used: Amounts = ()


@frozen
class AttemptEvent:
    """An event about one attempt. In a workload the attempt is 0: the controller fills it in."""

    job: JobId
    attempt: int = 0


class Acknowledge(AttemptEvent):
    """STARTING becomes RUN. For a pending job's next attempt, it acts as `Forced` does."""

    __slots__ = ()


class Refuse(AttemptEvent):
    """STARTING returns to PEND."""

    __slots__ = ()


class Finish(AttemptEvent):
    """STARTING or RUN is gone."""

    __slots__ = ()


class Requeue(AttemptEvent):
    """STARTING or RUN returns to PEND."""

    __slots__ = ()


class Forced(AttemptEvent):
    """A forced start as recorded: a bare RUN, whose allocation is a leading dispatch."""

    __slots__ = ()


@frozen
class ForceStart:
    """Run a pending job's next attempt on this allocation, unchecked. Recorded as `Forced`."""

    job: JobId
    attempt: int
    allocation: Allocation


@frozen
class AddHost:
    host: Host


@frozen
class UpdateHost:
    """Set these attributes and keep the others."""

    name: str
    attributes: tuple[tuple[str, Value], ...]


@frozen
class SetHostClosed:
    name: str
    closed: bool


@frozen
class SetQueueClosed:
    name: str
    closed: bool


@frozen
class Reconfigure:
    """Replace all limits, all shared resources, or both. `None` keeps what there is."""

    limits: tuple[Limit, ...] | None = None
    shared: Amounts | None = None


ClusterEvent: TypeAlias = AddHost | UpdateHost | SetHostClosed | SetQueueClosed | Reconfigure

Event: TypeAlias = JobSpec | Modify | Kill | Tick | AttemptEvent | ForceStart | ClusterEvent
