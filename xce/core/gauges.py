"""How much of one consumable there is, and how much of it is held.

Usage can exceed the total after a forced start or a reconfiguration. Nothing is free there.
"""

from collections.abc import Mapping
from typing import Any

from xce.core.planes import add, remaining, take, total_of
from xce.model.hostsets import HostSet, Planes, planes_of


class Gauge:
    """A cluster-wide consumable."""

    __slots__ = ("total", "used")

    def __init__(self, total: int) -> None:
        self.total = total
        self.used = 0


class HostGauge:
    """A consumable that each host has for itself.

    The search reads `free` far more often than anyone reads `used`, so that is worked out on
    demand, except while some host is overdrawn and `free` cannot tell it.
    """

    __slots__ = ("_overdrawn", "_used", "free", "free_sum", "total")

    def __init__(self, total: Planes) -> None:
        self.total = self.free = total
        self.free_sum = total_of(total)  # over all hosts
        self._used: Planes | None = ()
        self._overdrawn = False

    @property
    def used(self) -> Planes:
        if self._used is None:
            self._used = remaining(self.total, self.free)
        return self._used

    def charge(self, amount: int, hosts: HostSet) -> None:
        """Charge each of the hosts, or release from each if the amount is negative."""
        if not self._overdrawn:
            free = add(self.free, -amount, hosts) if amount < 0 else take(self.free, amount, hosts)
            if free is not None:
                self.free, self._used = free, None
                self.free_sum -= amount * hosts.bit_count()
                return
        self._settle(self.total, _changed(self.used, amount, hosts))

    def resize(self, host: HostSet, change: int) -> None:
        self._settle(_changed(self.total, change, host), self.used)

    def _settle(self, total: Planes, used: Planes) -> None:
        self.total, self._used = total, used
        self.free = remaining(total, used)
        self.free_sum = total_of(self.free)
        self._overdrawn = bool(remaining(used, total))


def in_use(gauges: Mapping[str, Gauge] | Mapping[str, HostGauge]) -> dict[str, Any]:
    """What is used of each, without zeros."""
    amounts = {}
    for name in gauges:
        if used := gauges[name].used:
            amounts[name] = used
    return amounts


def _changed(planes: Planes, change: int, hosts: HostSet) -> Planes:
    if change < 0:
        return remaining(planes, planes_of([(-change, hosts)]))
    return add(planes, change, hosts)
