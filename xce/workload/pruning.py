"""Making a workload valid again after hosts, queues or jobs have been taken out of it."""

from collections.abc import Container

from attrs import evolve

from xce.model.events import (
    AddHost,
    Modify,
    Reconfigure,
    RemoveHost,
    SetHostClosed,
    SetQueueClosed,
    UpdateHost,
)
from xce.model.fields import amended, given
from xce.model.resources import (
    DEFAULT_QUEUE,
    Limit,
)
from xce.workload.values import Force, Job, Timed, Workload


def without_unknown_names(workload: Workload) -> Workload:
    """Without what speaks of hosts, queues or jobs that it lacks. No job waits for those."""
    hosts = {host.name for host in workload.hosts}
    hosts.update(e.action.host.name for e in workload.events if isinstance(e.action, AddHost))
    queues = {DEFAULT_QUEUE, *(queue.name for queue in workload.queues)}
    events: list[Timed] = []
    for event in without_second_hosts(workload).events:
        match event.action:
            case RemoveHost(name) | UpdateHost(name) | SetHostClosed(name) if name not in hosts:
                pass
            case SetQueueClosed(name) | Modify(queue=str(name)) if name not in queues:
                pass
            case Force(_, placements) if any(each.host not in hosts for each in placements):
                pass
            case Reconfigure(limits, shared) if limits:
                action = Reconfigure(_known_limits(limits, hosts, queues), shared)
                events.append(evolve(event, action=action))
            case _:
                events.append(event)
    limits = _known_limits(workload.limits, hosts, queues)
    known_queues = tuple(
        amended(queue, preempts=tuple(name for name in queue.preempts if name in queues))
        for queue in workload.queues
    )
    jobs = waiting_for_known(workload.jobs)
    return evolve(workload, jobs=jobs, queues=known_queues, limits=limits, events=tuple(events))


def without_second_hosts(workload: Workload) -> Workload:
    """Without each `add_host` that gives another host a name which nothing removes."""
    removed = {e.action.name for e in workload.events if isinstance(e.action, RemoveHost)}
    hosts = {host.name: host for host in workload.hosts}
    events = tuple(
        event
        for event in workload.events
        if not isinstance(action := event.action, AddHost)
        or action.host.name in removed
        or hosts.setdefault(action.host.name, action.host) == action.host
    )
    return amended(workload, events=events)


def waiting_for_known(jobs: tuple[Job, ...]) -> tuple[Job, ...]:
    numbers = {job.spec.number for job in jobs}
    return tuple(
        job
        if numbers.issuperset(job.spec.after)
        else amended(
            job, spec=amended(job.spec, after=tuple(n for n in job.spec.after if n in numbers))
        )
        for job in jobs
    )


def _known_limits(
    limits: tuple[Limit, ...], hosts: Container[str], queues: Container[str]
) -> tuple[Limit, ...]:
    kept = []
    for old in limits:
        new = evolve(
            old,
            queues=_known(old.queues, queues),
            per_queue=_known(old.per_queue, queues),
            per_host=_known(old.per_host, hosts),
        )
        if given(new).keys() == given(old).keys():
            kept.append(new)
    return tuple(kept)


def _known(entries: tuple[str, ...], known: Container[str]) -> tuple[str, ...]:
    """Empty if the entries name nobody who exists."""
    kept = tuple(each for each in entries if each == "all" or each.removeprefix("~") in known)
    return kept if any(each[0] != "~" and f"~{each}" not in kept for each in kept) else ()
