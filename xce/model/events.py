"""What a controller tells a scheduler.

A job id without an index means every element of an array. Attempts count from 1: each dispatch
or forced start begins the next. A stale or repeated event changes nothing, and neither does one
for an unknown job, host or queue.
"""

from collections.abc import Iterable
from typing import Annotated, TypeAlias

from attrs import define, frozen

from xce.model.checks import (
    Flag,
    check_count,
    check_integer,
    check_positive,
    check_text,
    instance,
    instances,
    optional,
)
from xce.model.decisions import Allocation
from xce.model.errors import InputError
from xce.model.fields import amended, checked
from xce.model.hostsets import HostOrder
from xce.model.jobs import JobId, JobSpec, check_parsed
from xce.model.resources import Amounts, Attributes, Host, Limit, check_amounts, check_pairs
from xce.model.resreq import Request, check_tasks, counted_tasks

AnyJob: TypeAlias = Annotated[JobId, check_count]
_Known: TypeAlias = Annotated[str, check_text]  # an unknown name is no error


@frozen(field_transformer=checked)
class Modify:
    """Change the given fields of a pending job, unless its tasks and request would disagree.

    A new request with a compound in it sets the task count, if `tasks` is not given.
    """

    job: AnyJob
    priority: Annotated[int | None, optional(check_integer)] = None
    queue: Annotated[str | None, optional(check_text)] = None
    project: Annotated[str | None, optional(check_text)] = None
    tasks: Annotated[int | None, optional(check_positive)] = None
    request: Annotated[Request | None, optional(check_parsed)] = None

    def applied_to(self, spec: JobSpec) -> JobSpec:
        request = spec.request if self.request is None else self.request
        tasks = self.tasks or counted_tasks(request) or spec.tasks
        try:
            check_tasks(request, tasks)
        except InputError:
            return spec
        return amended(
            spec,
            request=request,
            tasks=tasks,
            min_tasks=spec.min_tasks if tasks == spec.tasks else None,
            priority=spec.priority if self.priority is None else self.priority,
            queue=spec.queue if self.queue is None else self.queue,
            project=spec.project if self.project is None else self.project,
        )


@frozen(field_transformer=checked)
class Kill:
    job: AnyJob


@frozen(field_transformer=checked)
class Tick:
    """`JOB_RUSAGE`: what a running job measures itself to use. It changes no charge."""

    job: AnyJob
    used: Annotated[Amounts, check_amounts] = ()


@define(unsafe_hash=True)
class AttemptEvent:
    """An event about one attempt. In a workload the attempt is 0: the controller fills it in.

    A run builds two for every job, so these alone are neither checked nor frozen.
    """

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


@frozen(field_transformer=checked)
class AddHost:
    host: Annotated[Host, instance(Host, "a Host")]


@frozen(field_transformer=checked)
class RemoveHost:
    """The host is gone, and each job that runs on it returns to PEND."""

    name: _Known


@frozen(field_transformer=checked)
class UpdateHost:
    """Set these attributes and keep the others."""

    name: _Known
    attributes: Annotated[Attributes, check_pairs]


@frozen(field_transformer=checked)
class SetHostClosed:
    name: _Known
    closed: Flag


@frozen(field_transformer=checked)
class SetQueueClosed:
    name: _Known
    closed: Flag


@frozen(field_transformer=checked)
class Reconfigure:
    """Replace all limits, all shared resources, or both. `None` keeps what there is."""

    limits: Annotated[tuple[Limit, ...] | None, optional(instances(Limit))] = None
    shared: Annotated[Amounts | None, optional(check_amounts)] = None


ClusterEvent: TypeAlias = (
    AddHost | RemoveHost | UpdateHost | SetHostClosed | SetQueueClosed | Reconfigure
)

Event: TypeAlias = JobSpec | Modify | Kill | Tick | AttemptEvent | ForceStart | ClusterEvent


def follow_hosts(order: HostOrder, arrived: Iterable[Event]) -> None:
    """Add and remove the hosts that these events do."""
    for event in arrived:
        if isinstance(event, AddHost):
            order.add(event.host.name)
        elif isinstance(event, RemoveHost):
            order.remove(event.name)
