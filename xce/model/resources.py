"""Hosts, queues and amounts of resources."""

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
