"""Hosts, queues and limits."""

from collections.abc import Iterable
from itertools import groupby, pairwise
from operator import is_
from typing import Any, TypeAlias

from xce.model.errors import InputError, placed
from xce.model.fields import unchecked
from xce.model.recordings import Snapshot
from xce.model.resources import (
    DEFAULT_QUEUE,
    LIMIT_LISTS,
    Amounts,
    Attributes,
    Host,
    Limit,
    Queue,
    check_preempts,
)
from xce.wire.basics import (
    amounts_fields,
    at_least,
    distinct,
    finite,
    read_amounts,
    sorted_by_name,
)
from xce.wire.interning import decodings, encodings
from xce.wire.schema import Fields, Reader, Struct

Cluster: TypeAlias = tuple[
    tuple[Host, ...], tuple[Queue, ...], tuple[Limit, ...], Amounts, tuple[int, ...]
]

_CLUSTER = Struct("Cluster")
_HOSTS = Struct("Hosts")
_QUEUE = Struct("Queue")
_LIMIT = Struct("Limit")
_host = unchecked(Host)

_VALUE_FIELDS = {int: "amount", bool: "flag", float: "decimal", str: "text"}
_LIMIT_LISTS = dict(
    zip(
        ("users", "queues", "projects", "perUser", "perQueue", "perProject", "perHost"),
        LIMIT_LISTS,
        strict=True,
    )
)


def attributes_fields(attributes: Attributes) -> list[Fields]:
    return [{"name": name, _VALUE_FIELDS[type(value)]: value} for name, value in attributes]


def read_attributes(readers: Reader) -> Attributes:
    attributes = []
    for reader in readers:
        kind = reader.which()
        value = getattr(reader, kind)
        if kind == "amount":
            at_least(0, value, "an amount")
        elif kind == "decimal":
            finite(value)
        attributes.append((reader.name, value))
    return sorted_by_name(attributes, "attribute")


def hosts_fields(alike: list[Host]) -> Fields:
    return {
        "names": [host.name for host in alike],
        "attributes": attributes_fields(alike[0].attributes),
        "closed": alike[0].closed,
    }


def read_hosts(reader: Reader) -> list[Host]:
    names, readers, closed = _HOSTS.values(reader)
    attributes = read_attributes(readers)
    return [_host(name, attributes, closed) for name in names]


def limits_fields(limits: Iterable[Limit]) -> list[Fields]:
    return [
        {"name": limit.name, "max": amounts_fields(limit.max)}
        | {field: list(getattr(limit, name)) for field, name in _LIMIT_LISTS.items()}
        for limit in limits
    ]


def read_limits(readers: Reader) -> tuple[Limit, ...]:
    limits = [
        unchecked(Limit)(name, read_amounts(caps), *map(tuple, lists))
        for name, caps, *lists in _LIMIT.each(readers)
    ]
    for limit in limits:
        for noun in ("user", "queue", "project"):
            if getattr(limit, f"{noun}s") and getattr(limit, f"per_{noun}"):
                raise InputError(f"limit {limit.name!r} has a list both pooled and per member")
    return distinct(limits, "limit")


class _SameHosts(tuple[Host, ...]):
    """1, 1.0 and true are equal in Python and differ on a host, so only the very same ones hit."""

    def __hash__(self) -> int:
        return hash(tuple(map(id, self)))

    def __eq__(self, other: Any) -> bool:
        return len(self) == len(other) and all(map(is_, self, other))


def encode_cluster(snapshot: Snapshot) -> bytes:
    hosts = _SameHosts(snapshot.hosts)
    return _encoded_clusters[
        hosts, snapshot.queues, snapshot.limits, snapshot.shared, snapshot.removed
    ]


def _encode_cluster(cluster: Cluster) -> bytes:
    hosts, queues, limits, shared, removed = cluster
    groups = groupby(hosts, lambda host: (repr(host.attributes), host.closed))
    return _CLUSTER.encode(
        hosts=[hosts_fields(list(alike)) for _, alike in groups],
        queues=[
            {"name": q.name, "priority": q.priority, "closed": q.closed, "preempts": [*q.preempts]}
            for q in queues
        ],
        limits=limits_fields(limits),
        shared=amounts_fields(shared),
        removed=[*removed],
    )


def _read_cluster(reader: Reader) -> Cluster:
    groups, queue_readers, limits, shared, places = _CLUSTER.values(reader)
    hosts = tuple(host for group in groups for host in read_hosts(group))
    removed = tuple(places)
    if any(a >= b for a, b in pairwise((*removed, len(hosts)))):
        raise InputError("the places of removed hosts must ascend, and be among the hosts")
    empty = set(removed)
    distinct((host for at, host in enumerate(hosts) if at not in empty), "host")
    queues = distinct(
        (
            unchecked(Queue)(name, priority, closed, tuple(preempts))
            for name, priority, closed, preempts in _QUEUE.each(queue_readers)
        ),
        "queue",
    )
    by_name = {queue.name: queue for queue in queues}
    for queue in queues:
        with placed(f"queue {queue.name!r}"):
            check_preempts(queue, by_name)
    if DEFAULT_QUEUE not in by_name:
        raise InputError(f"the queue {DEFAULT_QUEUE!r} is missing")
    return hosts, queues, read_limits(limits), read_amounts(shared), removed


_encoded_clusters = encodings(_encode_cluster)
decoded_clusters = decodings(_CLUSTER, _read_cluster)
