"""Hosts, queues, limits and amounts of resources."""

from typing import NamedTuple, TypeAlias

SLOTS = "slots"
JOBS = "jobs"
MEM = "mem"
DEFAULT_QUEUE = "normal"

Amounts: TypeAlias = tuple[tuple[str, int], ...]
"""(resource, amount) pairs, sorted by resource."""

Value: TypeAlias = int | bool | float | str
"""What a host reports. An `int` proper is consumable there; the rest are facts."""


class Host(NamedTuple):
    name: str
    attributes: tuple[tuple[str, Value], ...]  # sorted by name
    closed: bool = False


class Queue(NamedTuple):
    name: str
    priority: int = 0
    closed: bool = False


class Limit(NamedTuple):
    """Lists hold names, `all` and `~name`. An empty one was not given, and restricts nothing."""

    name: str
    max: Amounts
    users: tuple[str, ...] = ()
    queues: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    per_user: tuple[str, ...] = ()
    per_queue: tuple[str, ...] = ()
    per_project: tuple[str, ...] = ()
    per_host: tuple[str, ...] = ()
