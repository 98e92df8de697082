"""What "simpler" means. Every step of the shrinker lowers `sort_key`, so it must end."""

from collections.abc import Iterator
from itertools import count, pairwise
from typing import NamedTuple

from harness.shrink.editable import (
    HOST,
    LIMIT,
    PROJECT,
    QUEUE,
    RESOURCE,
    USER,
    Editable,
    Role,
    editable_fields,
)
from xce.model.events import AddHost, Reconfigure, RemoveHost, Tick
from xce.model.formatting import count_text
from xce.model.resources import JOBS, MEM, SLOTS
from xce.workload.values import Workload

ARRAY_ENTRIES = 4  # an array is as hard to read as this many plain jobs
_SHARED = "shared"
_STEMS = {
    USER: "u",
    PROJECT: "p",
    QUEUE: "q",
    HOST: "n",
    LIMIT: "cap",
    RESOURCE: "res",
    _SHARED: "lic",
}


class Size(NamedTuple):
    jobs: int  # every element of an array counts
    entries: int
    hosts: int  # those that events add too
    events: int
    limits: int  # those that events configure too


class Key(NamedTuple):
    size: Size
    details: int  # optional parts, names that are not the default, and events that do something
    magnitude: int  # how far the numbers are from their plainest
    misnamed: int
    numbering: int
    disorder: int  # neighbours that are out of order by id or by time


def size_of(workload: Workload) -> Size:
    arrays = [len(job.spec.array) for job in workload.jobs if job.spec.array]
    plain = len(workload.jobs) - len(arrays)
    hosts, limits = len(workload.hosts), len(workload.limits)
    for event in workload.events:
        if isinstance(event.action, AddHost):
            hosts += 1
        elif isinstance(event.action, Reconfigure):
            limits += len(event.action.limits or ())
    entries = plain + ARRAY_ENTRIES * len(arrays)
    return Size(plain + sum(arrays), entries, hosts, len(workload.events), limits)


def size_text(workload: Workload) -> str:
    """`2 jobs, 1 host, 1 limit`."""
    size = size_of(workload)
    parts = [count_text(size.jobs, "job"), count_text(size.hosts, "host")]
    others = (size.limits, "limit"), (size.events, "event")
    return ", ".join(parts + [count_text(count, noun) for count, noun in others if count])


def sort_key(workload: Workload) -> Key:
    return key_of(workload, editable_fields(workload))


def key_of(workload: Workload, fields: list[Editable]) -> Key:
    details = len(workload.queues) + sum(not isinstance(e.action, Tick) for e in workload.events)
    # A runtime is plainer than a run limit, and any other event than the loss of a host.
    details += sum(job.spec.run_limit is not None for job in workload.jobs)
    details += sum(isinstance(event.action, RemoveHost) for event in workload.events)
    magnitude = numbering = 0
    for role, _, value, plainest in fields:
        if value == plainest:
            continue
        if role is Role.PART or role is Role.NAME:
            details += 1
        elif role is Role.ID:
            numbering += distance(value, plainest)
        else:
            magnitude += distance(value, plainest)
    specs = [job.spec for job in workload.jobs]
    disorder = sum((a.number > b.number) * 2 + (a.submit > b.submit) for a, b in pairwise(specs))
    disorder += sum(a.at > b.at for a, b in pairwise(workload.events))
    wrong = len(misnamed(workload, fields))
    return Key(size_of(workload), details, magnitude, wrong, numbering, disorder)


def distance(value: int, plainest: int) -> int:
    """From 1 the order is 1, 2, 0, 3; from 0 it is 0, 1, -1, 2."""
    return 2 * abs(value - plainest) + (value < plainest)


def misnamed(workload: Workload, fields: list[Editable]) -> dict[tuple[str, str], str]:
    """The canonical name for each (topic, name) that has another, by order of appearance.

    With canonical names, one bug shrinks to one text whatever it was found in.
    """
    hosts = {host.name for host in workload.hosts}
    shared = {name for name, _ in workload.shared}
    for event in workload.events:
        if isinstance(event.action, AddHost):
            hosts.add(event.action.host.name)
        elif isinstance(event.action, Reconfigure):
            shared.update(name for name, _ in event.action.shared or ())
    consumed = {field.topic for field in fields if field.role is Role.DEMAND} - {
        SLOTS,
        JOBS,
    } | shared
    fresh = {kind: _names(kind) for kind in _STEMS}
    canonical: dict[tuple[str, str], str] = {}
    for role, topic, name, plainest in fields:
        if role is Role.NAME and (topic, name) not in canonical:
            if topic == RESOURCE:
                kind = _SHARED if name in shared else topic
                free = name in consumed
            else:
                kind = topic
                free = name in hosts if topic == HOST else topic == LIMIT or name != plainest
            canonical[topic, name] = next(fresh[kind]) if free else name
    return {key: name for key, name in canonical.items() if name != key[1]}


def _names(kind: str) -> Iterator[str]:
    if kind == RESOURCE:
        yield from (MEM, "gpu")
    for number in count(1):
        yield f"{_STEMS[kind]}{number}"
