"""Passes that remove whole jobs, events, hosts and limits."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from harness.shrink.progress import Progress
from harness.shrink.spots import GONE, HOST, renamed
from xce.model.jobs import JobId, job_id, number_of
from xce.workload.values import Job, Workload

_RECENT_JOBS = 16, 128, 1024, 8192


class Kind(NamedTuple):
    items: Callable[[Workload], Sequence[Any]]
    without: Callable[[Workload, Collection[Any]], Workload]


def job_ids(workload: Workload) -> list[JobId]:
    """In order of submission, so that neighbours are jobs that meet."""
    specs = sorted((job.spec for job in workload.jobs), key=lambda spec: spec.submit)
    return [name for spec in specs for name in spec.ids()]


def without_jobs(workload: Workload, names: Collection[JobId]) -> Workload:
    gone = set(names)
    jobs: list[Job] = []
    for job in workload.jobs:
        spec = job.spec
        if not spec.array:
            if job_id(spec.number) not in gone:
                jobs.append(job)
        elif array := tuple(i for i in spec.array if job_id(spec.number, i) not in gone):
            jobs.append(job._replace(spec=spec._replace(array=array)))
    return workload._replace(jobs=tuple(jobs))


def without_events(workload: Workload, positions: Collection[int]) -> Workload:
    gone = set(positions)
    kept = (event for at, event in enumerate(workload.events) if at not in gone)
    return workload._replace(events=tuple(kept))


def without_hosts(workload: Workload, names: Collection[str]) -> Workload:
    """Limits and events stop naming them too, and go if they named nothing else."""
    naming = renamed(Workload(limits=workload.limits, events=workload.events), HOST, _gone(names))
    gone = set(names)
    hosts = tuple(host for host in workload.hosts if host.name not in gone)
    return workload._replace(hosts=hosts, limits=naming.limits, events=naming.events)


def without_limits(workload: Workload, names: Collection[str]) -> Workload:
    kept = (limit for limit in workload.limits if limit.name not in names)
    return workload._replace(limits=tuple(kept))


def without_orphans(workload: Workload) -> Workload:
    """Without the events for jobs that it does not have."""
    numbers = {job.spec.number for job in workload.jobs}
    kept = (
        event
        for event in workload.events
        if not hasattr(event.action, "job") or number_of(event.action.job) in numbers
    )
    return workload._replace(events=tuple(kept))


JOBS = Kind(job_ids, without_jobs)
EVENTS = Kind(lambda workload: range(len(workload.events)), without_events)
HOSTS = Kind(lambda workload: [host.name for host in workload.hosts], without_hosts)
LIMITS = Kind(lambda workload: [limit.name for limit in workload.limits], without_limits)
KINDS = JOBS, EVENTS, HOSTS, LIMITS


def cut_after(progress: Progress, time: int) -> None:
    """Nothing that comes after a round can have changed it, not even the end of a job."""
    best = progress.best
    jobs = tuple(job for job in best.jobs if job.spec.submit <= time)
    events = tuple(event for event in best.events if event.at <= time)
    endless = tuple(
        job._replace(runtime=None) if job.spec.submit + (job.runtime or 0) > time else job
        for job in jobs
    )
    # In a long log the cause is seldom far behind, and the last jobs alone are quick to try.
    recent = (
        tuple(sorted(endless, key=lambda job: job.spec.submit)[-count:])
        for count in _RECENT_JOBS
        if 4 * count <= len(jobs)
    )
    for kept in *recent, endless, jobs:
        if progress.offer(best._replace(jobs=kept, events=events)):
            return


def remove_runs(progress: Progress) -> None:
    """For the first sweep, in which nearly everything goes."""
    progress.offer(progress.best._replace(events=()))
    for kind in KINDS:
        base = progress.best
        progress.bisect(kind.items(base), partial(kind.without, base))
        progress.offer(without_orphans(progress.best))


def remove_each(progress: Progress) -> None:
    """Afterwards, unless it changed something, no one job, event, host or limit can be removed."""
    for kind in KINDS:
        for item in reversed(kind.items(progress.best)):
            progress.offer(kind.without(progress.best, [item]))


def _gone(names: Collection[str]) -> dict[str, str]:
    return dict.fromkeys(names, GONE)
