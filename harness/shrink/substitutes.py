"""Candidates in which a plainer feature does the work of one that cannot simply be dropped."""

from collections.abc import Iterator
from typing import Any

from harness.shrink.editable import QUEUE, renamed
from harness.shrink.removal import job_ids, without_jobs
from xce.model.events import AddHost, RemoveHost, Requeue, SetHostClosed
from xce.model.fields import amended
from xce.model.resources import DEFAULT_QUEUE, SLOTS, Queue
from xce.workload.values import Job, Workload


def plainer_features(workload: Workload) -> Iterator[Workload]:
    for job in workload.jobs:
        yield from _of_job(workload, job)
    for at, event in enumerate(workload.events):
        if isinstance(event.action, RemoveHost):
            before, after = workload.events[:at], workload.events[at + 1 :]
            for action in SetHostClosed(event.action.name, True), *map(Requeue, job_ids(workload)):
                yield amended(workload, events=(*before, amended(event, action=action), *after))
        elif isinstance(event.action, AddHost):  # it need not have been there before
            others = (host for host in workload.hosts if host.name != event.action.host.name)
            yield amended(workload, hosts=tuple(others))
    yield from _with_victims_in_default_queue(workload)


def _of_job(workload: Workload, job: Job) -> Iterator[Workload]:
    spec = job.spec

    def changed(runtime: int | None = job.runtime, **fields: Any) -> Workload:
        new = amended(job, runtime=runtime, spec=amended(spec, **fields))
        return amended(workload, jobs=tuple(new if old is job else old for old in workload.jobs))

    if spec.run_limit:
        yield changed(spec.run_limit, run_limit=None)
    if spec.exclusive:  # it may only have filled its host
        for slots in {int(dict(host.attributes).get(SLOTS, 0)) for host in workload.hosts}:
            yield changed(exclusive=False, tasks=max(slots, 1))
    if spec.throttle:  # it may only have kept elements out
        yield changed(throttle=None, array=spec.array[: spec.throttle])
    for other in workload.jobs if spec.after else ():
        if other.spec.number in spec.after:
            yield changed(after=(), submit=other.spec.submit + (other.runtime or 1))
            # A link goes from a chain, whose ends stay joined.
            after = tuple(sorted({*spec.after, *other.spec.after}))
            yield without_jobs(changed(after=after), other.spec.ids())


def _with_victims_in_default_queue(workload: Workload) -> Iterator[Workload]:
    """A queue that is preempted trades names with the default one, and its priority becomes 0."""
    if not any(queue.preempts for queue in workload.queues):
        return
    for low in workload.queues:
        queues = {DEFAULT_QUEUE: Queue(DEFAULT_QUEUE)} | {q.name: q for q in workload.queues}
        shifted = (amended(q, priority=q.priority - low.priority) for q in queues.values())
        names = {low.name: DEFAULT_QUEUE, DEFAULT_QUEUE: low.name}
        yield renamed(amended(workload, queues=tuple(shifted)), QUEUE, names)
