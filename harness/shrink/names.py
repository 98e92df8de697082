"""Canonical names, so that one bug shrinks to one text whatever it was found in."""

from collections.abc import Iterator
from itertools import count

from harness.shrink.spots import HOST, LIMIT, PROJECT, QUEUE, RESOURCE, USER, Role, Spot
from xce.model.events import AddHost, Reconfigure
from xce.model.resources import JOBS, MEM, SLOTS
from xce.workload.values import Workload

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


def misnamed(workload: Workload, spots: list[Spot]) -> dict[tuple[str, str], str]:
    """The canonical name for each (topic, name) that has another, by order of appearance."""
    hosts = {host.name for host in workload.hosts}
    shared = {name for name, _ in workload.shared}
    for event in workload.events:
        if isinstance(event.action, AddHost):
            hosts.add(event.action.host.name)
        elif isinstance(event.action, Reconfigure):
            shared.update(name for name, _ in event.action.shared or ())
    consumed = {spot.topic for spot in spots if spot.role is Role.DEMAND} - {SLOTS, JOBS} | shared
    fresh = {kind: _names(kind) for kind in _STEMS}
    canonical: dict[tuple[str, str], str] = {}
    for role, topic, name, plainest in spots:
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
