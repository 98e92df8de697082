"""Passes that remove whole jobs, events, hosts and limits."""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from typing import Any

from attrs import frozen

from harness.shrink.editable import GONE, HOST, renamed
from harness.shrink.reduction import Reduction
from xce.model.fields import amended
from xce.model.jobs import JobId, job_id, number_of
from xce.workload.pruning import waiting_for_known, without_second_hosts
from xce.workload.values import Job, Workload

_RECENT_JOBS = 16, 128, 1024, 8192


@frozen
class Removable:
    items: Callable[[Workload], Sequence[Any]]
    without: Callable[[Workload, Collection[Any]], Workload]
    likes: Callable[[Workload], Sequence[Hashable]]  # what each item is like, roughly


def job_ids(workload: Workload) -> list[JobId]:
    """In order of submission, so that neighbours are jobs that meet."""
    specs = sorted((job.spec for job in workload.jobs), key=lambda spec: spec.submit)
    return [name for spec in specs for name in spec.ids()]


def without_jobs(workload: Workload, names: Collection[JobId]) -> Workload:
    """Other jobs stop waiting for those that go."""
    gone = set(names)
    jobs: list[Job] = []
    for job in workload.jobs:
        spec = job.spec
        if not spec.array:
            if job_id(spec.number) not in gone:
                jobs.append(job)
        elif array := tuple(i for i in spec.array if job_id(spec.number, i) not in gone):
            jobs.append(amended(job, spec=amended(spec, array=array)))
    return amended(workload, jobs=waiting_for_known(tuple(jobs)))


def without_events(workload: Workload, positions: Collection[int]) -> Workload:
    gone = set(positions)
    kept = (event for at, event in enumerate(workload.events) if at not in gone)
    return without_second_hosts(amended(workload, events=tuple(kept)))


def without_hosts(workload: Workload, names: Collection[str]) -> Workload:
    """Limits and events stop naming them too, and go if they named nothing else."""
    naming = renamed(Workload(limits=workload.limits, events=workload.events), HOST, _gone(names))
    gone = set(names)
    hosts = tuple(host for host in workload.hosts if host.name not in gone)
    return amended(workload, hosts=hosts, limits=naming.limits, events=naming.events)


def without_limits(workload: Workload, names: Collection[str]) -> Workload:
    kept = (limit for limit in workload.limits if limit.name not in names)
    return amended(workload, limits=tuple(kept))


def without_orphans(workload: Workload) -> Workload:
    """Without the events for jobs that it does not have."""
    numbers = {job.spec.number for job in workload.jobs}
    kept = (
        event
        for event in workload.events
        if not hasattr(event.action, "job") or number_of(event.action.job) in numbers
    )
    return amended(workload, events=tuple(kept))


def _job_likes(workload: Workload) -> list[Hashable]:
    jobs = sorted(workload.jobs, key=lambda job: job.spec.submit)
    return [
        (spec.tasks, spec.queue, job.runtime, spec.number if spec.array else 0)
        for job in jobs
        for spec in [job.spec] * (len(job.spec.array) or 1)
    ]


JOBS = Removable(job_ids, without_jobs, _job_likes)
EVENTS = Removable(
    lambda workload: range(len(workload.events)),
    without_events,
    lambda workload: [type(event.action).__name__ for event in workload.events],
)
HOSTS = Removable(
    lambda workload: [host.name for host in workload.hosts],
    without_hosts,
    lambda workload: [host.attributes for host in workload.hosts],
)
LIMITS = Removable(
    lambda workload: [limit.name for limit in workload.limits],
    without_limits,
    lambda workload: [limit.max for limit in workload.limits],
)
KINDS = JOBS, EVENTS, HOSTS, LIMITS


def cut_after(reduction: Reduction, time: int) -> None:
    """Nothing that comes after a round can have changed it, not even the end of a job."""
    best = reduction.best
    # A job that is yet to come still holds back those that wait for it.
    awaited = {number for job in best.jobs if job.spec.submit <= time for number in job.spec.after}
    jobs = tuple(job for job in best.jobs if job.spec.submit <= time or job.spec.number in awaited)
    events = tuple(event for event in best.events if event.at <= time)
    endless = tuple(
        amended(job, runtime=None) if job.spec.submit + (job.runtime or 0) > time else job
        for job in jobs
    )
    # In a long log the cause is seldom far behind, and the last jobs alone are quick to try.
    recent = (
        tuple(sorted(endless, key=lambda job: job.spec.submit)[-count:])
        for count in _RECENT_JOBS
        if 4 * count <= len(jobs)
    )
    for kept in *recent, endless, jobs:
        if reduction.offer(
            without_second_hosts(amended(best, jobs=waiting_for_known(kept), events=events))
        ):
            return


def remove_runs(reduction: Reduction) -> None:
    """For the first sweep, in which nearly everything goes."""
    reduction.offer(amended(reduction.best, events=()))
    for kind in KINDS:
        base = reduction.best
        reduction.bisect(kind.items(base), partial(kind.without, base), kind.likes(base))
        reduction.offer(without_orphans(reduction.best))


def remove_each(reduction: Reduction) -> None:
    """Afterwards, unless it changed something, no one job, event, host or limit can be removed."""
    for kind in KINDS:
        items, crowds = kind.items(reduction.best), reduction.crowds(kind.likes(reduction.best))
        order = list(reversed(range(len(items))))
        if reduction.is_large:  # the few tries that a crowd gets are spread over it
            order.sort(key=lambda at: f"{len(items) - 1 - at:b}"[::-1] if at else "00")
        gone: set[int] = set()
        for at in filter(crowds.is_worth_trying, order):
            if at not in gone:
                # Where one of a crowd can go, so can many of its neighbours.
                run = [at] if not crowds.holds(at) else _outwards(at, len(items), gone)
                count = _remove_first(reduction, kind, [items[each] for each in run])
                gone.update(run[:count])
                crowds.note(at, count > 0)


def _outwards(start: int, count: int, gone: set[int]) -> list[int]:
    return [at for at in (*range(start, -1, -1), *range(start + 1, count)) if at not in gone]


def _remove_first(reduction: Reduction, kind: Removable, items: list[Any]) -> int:
    base = reduction.best
    return reduction.gallop(lambda count: kind.without(base, items[:count]), len(items))


def _gone(names: Collection[str]) -> dict[str, str]:
    return dict.fromkeys(names, GONE)
