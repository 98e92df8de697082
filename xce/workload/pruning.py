"""Making a piece of a workload valid again."""

from collections.abc import Container

from xce.model.events import AddHost, Modify, Reconfigure, SetHostClosed, SetQueueClosed, UpdateHost
from xce.model.limits import Limit
from xce.model.resources import DEFAULT_QUEUE
from xce.workload.values import Force, Timed, Workload


def without_unknown_names(workload: Workload) -> Workload:
    """Without what speaks of hosts or queues that it lacks, which could have had no effect."""
    hosts = {host.name for host in workload.hosts}
    hosts.update(e.action.host.name for e in workload.events if isinstance(e.action, AddHost))
    queues = {DEFAULT_QUEUE, *(queue.name for queue in workload.queues)}
    events: list[Timed] = []
    for event in workload.events:
        match event.action:
            case UpdateHost(name) | SetHostClosed(name) if name not in hosts:
                pass
            case SetQueueClosed(name) | Modify(queue=str(name)) if name not in queues:
                pass
            case Force(_, placements) if any(each.host not in hosts for each in placements):
                pass
            case Reconfigure(limits, shared) if limits:
                action = Reconfigure(_known_limits(limits, hosts, queues), shared)
                events.append(event._replace(action=action))
            case _:
                events.append(event)
    limits = _known_limits(workload.limits, hosts, queues)
    return workload._replace(limits=limits, events=tuple(events))


def _known_limits(
    limits: tuple[Limit, ...], hosts: Container[str], queues: Container[str]
) -> tuple[Limit, ...]:
    kept = []
    for old in limits:
        new = old._replace(
            queues=_known(old.queues, queues),
            per_queue=_known(old.per_queue, queues),
            per_host=_known(old.per_host, hosts),
        )
        if list(map(bool, new)) == list(map(bool, old)):
            kept.append(new)
    return tuple(kept)


def _known(entries: tuple[str, ...], known: Container[str]) -> tuple[str, ...]:
    """Empty if the entries name nobody who exists."""
    kept = tuple(each for each in entries if each == "all" or each.removeprefix("~") in known)
    return kept if any(each[0] != "~" and f"~{each}" not in kept for each in kept) else ()
