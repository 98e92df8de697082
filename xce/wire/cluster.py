"""Hosts, queues and limits."""

from collections.abc import Iterable
from itertools import groupby
from typing import TypeAlias

from xce.model.errors import InputError
from xce.model.recordings import Snapshot
from xce.model.resources import DEFAULT_QUEUE, Amounts, Host, Limit, Queue, Value
from xce.wire.basics import (
    amounts_fields,
    at_least,
    distinct,
    finite,
    read_amounts,
    sorted_by_name,
)
from xce.wire.interning import Memo, decodings, encodings
from xce.wire.schema import Fields, Reader, Struct

Attributes: TypeAlias = tuple[tuple[str, Value], ...]
Cluster: TypeAlias = tuple[tuple[Host, ...], tuple[Queue, ...], tuple[Limit, ...], Amounts]

_CLUSTER = Struct("Cluster")
_HOSTS = Struct("Hosts")
_QUEUE = Struct("Queue")
_LIMIT = Struct("Limit")

_VALUE_FIELDS = {int: "amount", bool: "flag", float: "decimal", str: "text"}
_LIMIT_LISTS = ("users", "queues", "projects", "perUser", "perQueue", "perProject", "perHost")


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
    return [Host(name, attributes, closed) for name in names]


def limits_fields(limits: Iterable[Limit]) -> list[Fields]:
    return [
        {"name": name, "max": amounts_fields(caps)}
        | {field: list(names) for field, names in zip(_LIMIT_LISTS, lists, strict=True) if names}
        for name, caps, *lists in limits
    ]


def read_limits(readers: Reader) -> tuple[Limit, ...]:
    limits = [
        Limit(name, read_amounts(caps), *map(tuple, lists))
        for name, caps, *lists in _LIMIT.each(readers)
    ]
    for limit in limits:
        for pooled, each in zip(limit[2:5], limit[5:8], strict=True):
            if pooled and each:
                raise InputError(f"limit {limit.name!r} has a list both pooled and per member")
    return distinct(limits, "limit")


def encode_cluster(snapshot: Snapshot) -> bytes:
    # 1, 1.0 and true are equal in Python and differ on a host, so only the very same hosts may hit.
    return _encoded_clusters[tuple(map(id, snapshot.hosts)), snapshot[:4]]


def _encode_cluster(cluster: Cluster) -> bytes:
    hosts, queues, limits, shared = cluster
    groups = groupby(hosts, lambda host: (repr(host.attributes), host.closed))
    return _CLUSTER.encode(
        hosts=[hosts_fields(list(alike)) for _, alike in groups],
        queues=[queue._asdict() for queue in queues],
        limits=limits_fields(limits),
        shared=amounts_fields(shared),
    )


def _read_cluster(reader: Reader) -> Cluster:
    groups, queue_readers, limits, shared = _CLUSTER.values(reader)
    hosts = distinct((host for group in groups for host in read_hosts(group)), "host")
    queues = distinct(map(Queue._make, _QUEUE.each(queue_readers)), "queue")
    if all(queue.name != DEFAULT_QUEUE for queue in queues):
        raise InputError(f"the queue {DEFAULT_QUEUE!r} is missing")
    return hosts, queues, read_limits(limits), read_amounts(shared)


_encoded_clusters: Memo[tuple[tuple[int, ...], Cluster], bytes] = encodings(
    lambda key: _encode_cluster(key[1])
)
decoded_clusters = decodings(_CLUSTER, _read_cluster)
