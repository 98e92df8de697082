"""How a workload brings about the state in which a recording begins."""

from collections.abc import Sequence
from itertools import groupby

from xce.model.decisions import Allocation
from xce.model.events import Modify, SetQueueClosed
from xce.model.hostsets import indexes_of
from xce.model.jobs import JobId, JobSpec, index_of, number_of
from xce.model.recordings import Snapshot
from xce.model.resources import Queue
from xce.workload.values import Action, Force, Placement


def opening_events(snapshot: Snapshot) -> tuple[list[JobSpec], Sequence[Queue], list[Action]]:
    """The snapshot's jobs, the queues to begin with, and what to do at the snapshot's time."""
    specs: list[JobSpec] = []
    actions: list[Action] = []
    for _, group in groupby(snapshot.jobs, lambda job: number_of(job.id)):
        elements = list(group)
        first = elements[0].spec
        indexes = (index_of(element.id) for element in elements)
        specs.append(first._replace(array=tuple(i for i in indexes if i is not None)))
        for job, spec, *_ in elements:
            if spec != first:
                change = spec.priority, spec.queue, spec.project, spec.tasks, spec.request
                actions.append(Modify(job, *change))
    now = snapshot.time
    submits = [spec.submit for spec in specs]
    if submits == sorted(submits):
        return [spec._replace(submit=now) for spec in specs], snapshot.queues, actions
    # Their ids alone would rank them otherwise, so they keep their times and wait for the queues.
    actions += [SetQueueClosed(queue.name, False) for queue in snapshot.queues if not queue.closed]
    closed = [queue._replace(closed=True) for queue in snapshot.queues]
    return [spec._replace(submit=min(spec.submit, now)) for spec in specs], closed, actions


def force_onto(job: JobId, allocation: Allocation, names: Sequence[str]) -> Force:
    placed = sorted(
        (index, Placement(names[index], tasks, resources))
        for tasks, resources, hosts in allocation.shares
        for index in indexes_of(hosts)
    )
    return Force(job, tuple(placement for _, placement in placed), allocation.shared)
