"""Sets of hosts as bitmasks, and per-host amounts as one mask for each bit.

Bit i stands for host i in the configured order. A removed host's place stays empty, so a mask keeps
its meaning. Python refuses to print a mask of more than about 14,000 hosts in decimal.
"""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeAlias, TypeVar

_T = TypeVar("_T")

HostSet: TypeAlias = int

Planes: TypeAlias = tuple[HostSet, ...]
"""An amount on each host: plane b holds the hosts whose amount has bit b. The last is not 0."""


class HostOrder:
    """The place of each host in the configured order, for those who follow a cluster's events."""

    def __init__(self, names: Iterable[str] = (), removed: Iterable[int] = ()) -> None:
        self.names = list(names)  # for masks: a removed name stays, and so may be there twice
        empty = set(removed)
        self.removed = host_set(empty)
        self.present = {name: at for at, name in enumerate(self.names) if at not in empty}

    def copy(self) -> "HostOrder":
        return HostOrder(self.names, indexes_of(self.removed))

    def add(self, name: str) -> bool:
        """Whether it was absent."""
        if name in self.present:
            return False
        self.present[name] = len(self.names)
        self.names.append(name)
        return True

    def remove(self, name: str) -> HostSet:
        """The host, or none if it was absent."""
        host = 1 << self.present.pop(name) if name in self.present else 0
        self.removed |= host
        return host


class Tenants(Generic[_T]):
    """Who holds which hosts, for asking about many hosts without looking at everyone each time."""

    def __init__(self, held: Iterable[tuple[_T, HostSet]], block_hosts: int) -> None:
        self._width = block_hosts
        self._held = list(held)
        self._blocks: dict[int, list[tuple[_T, HostSet]]] = {}

    def on(self, host: HostSet) -> list[_T]:
        block = (host.bit_length() - 1) // self._width
        if block not in self._blocks:
            near = (1 << self._width) - 1 << block * self._width
            self._blocks[block] = [each for each in self._held if each[1] & near]
        return [tenant for tenant, hosts in self._blocks[block] if hosts & host]


def host_set(indexes: Iterable[int]) -> HostSet:
    members = list(indexes)
    if not members:
        return 0
    bits = bytearray(max(members) // 8 + 1)
    for index in members:
        bits[index >> 3] |= 1 << (index & 7)
    return int.from_bytes(bits, "little")


def indexes_of(hosts: HostSet) -> list[int]:
    digits = f"{hosts:b}"[::-1]
    found = []
    index = digits.find("1")
    while index >= 0:
        found.append(index)
        index = digits.find("1", index + 1)
    return found


def names_of(hosts: HostSet, names: Sequence[str]) -> list[str]:
    """The members' names. A foreign recording can point past the last host, shown as `#7`."""
    digits = f"0{hosts:b}"[::-1]
    found: list[str] = []
    end = 0
    while (first := digits.find("1", end)) >= 0:  # a run of neighbours at a time
        end = digits.find("0", first)
        found += names[first:end]
        if end > len(names):
            found += [f"#{at + 1}" for at in range(max(first, len(names)), end)]
    return found


def planes_of(groups: Iterable[tuple[int, HostSet]]) -> Planes:
    """Planes from (amount, hosts) groups that share no host."""
    planes: list[HostSet] = []
    for amount, hosts in groups:
        if hosts:
            planes += [0] * (amount.bit_length() - len(planes))
            for bit in range(amount.bit_length()):
                if amount >> bit & 1:
                    planes[bit] |= hosts
    return tuple(planes)


def groups_of(planes: Sequence[HostSet]) -> list[tuple[int, HostSet]]:
    """The (amount, hosts) groups with an amount above zero, smallest first."""
    anywhere = 0
    for plane in planes:
        anywhere |= plane
    groups = [(0, anywhere)] if anywhere else []
    bit = len(planes)
    for plane in reversed(planes):
        bit -= 1
        if plane:
            split = []
            for amount, hosts in groups:
                high = hosts & plane
                if high != hosts:
                    split.append((amount, hosts ^ high))
                if high:
                    split.append((amount | 1 << bit, high))
            groups = split
    return groups


def amount_on(planes: Sequence[HostSet], index: int) -> int:
    return sum((plane >> index & 1) << bit for bit, plane in enumerate(planes))
