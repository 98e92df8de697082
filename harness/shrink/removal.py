"""Passes that remove whole jobs, events, hosts and limits."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from attrs import frozen

from harness.shrink.editable import GONE, HOST, Role, editable_fields, edited, renamed
from harness.shrink.reduction import LARGE, MOST_IN_DETAIL, Crowds, Reduction
from xce.model.fields import amended
from xce.model.jobs import JobId, job_id, number_of
from xce.model.resources import SLOTS
from xce.workload.pruning import waiting_for_known, without_second_hosts
from xce.workload.values import Job, Workload

_RECENT_JOBS = 16, 128, 1024, 8192
_FINEST = 8  # pieces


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
    return [(job.spec.tasks, job.runtime) for job in jobs for _ in job.spec.array or (0,)]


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
        items, crowds = kind.items(reduction.best), Crowds(kind.likes(reduction.best))
        for at in filter(crowds.is_worth_trying, reversed(range(len(items)))):
            crowds.note(at, reduction.offer(kind.without(reduction.best, [items[at]])))


def _gone(names: Collection[str]) -> dict[str, str]:
    return dict.fromkeys(names, GONE)


def cut_down(reduction: Reduction) -> None:
    """The first pass over a large workload, where a check costs in proportion to what is left.

    It removes large pieces of every kind in turn: with fewer hosts, fewer jobs fill the cluster.
    """
    pieces = 2
    while pieces <= _FINEST and max(reduction.size) > LARGE:
        if any(map(reduction.improves, _cuts(reduction.best, pieces))):
            pieces = 2
        else:
            pieces *= 2


def _cuts(workload: Workload, pieces: int) -> Iterator[Workload]:
    if pieces == 2:
        yield amended(workload, limits=(), events=())
        yield amended(workload, limits=())
        yield without_orphans(workload)
        for share in (64, 8):
            yield from _scaled_down(workload, share)
    for kind in KINDS:
        yield from _without_a_piece(workload, kind, pieces)
    if pieces == 2:
        yield from _scaled_down(workload, 2)


def _without_a_piece(workload: Workload, kind: Removable, pieces: int) -> Iterator[Workload]:
    items = kind.items(workload)
    if len(items) >= 2 * pieces:
        for piece in reversed(range(pieces)):
            start, end = (len(items) * edge // pieces for edge in (piece, piece + 1))
            yield kind.without(workload, items[start:end])


def _scaled_down(workload: Workload, share: int) -> Iterator[Workload]:
    """A model of the workload with one host in `share`, and as much less work for them."""
    hosts, jobs = HOSTS.items(workload), JOBS.items(workload)
    if len(hosts) >= share:
        small = HOSTS.without(workload, hosts[len(hosts) // share :])
        yield without_orphans(JOBS.without(small, jobs[: -(len(jobs) // share) or None]))
        if share > 2:
            yield small  # the same work, crowded
        elif len(small.jobs) <= MOST_IN_DETAIL:
            fields = enumerate(editable_fields(small))
            tasks = (
                (at, s.value) for at, s in fields if s.role is Role.DEMAND and s.topic == SLOTS
            )
            yield edited(small, {at: -(-count // share) for at, count in tasks})
