"""How much of one consumable there is, and how much of it is held.

Usage can exceed the total after a forced start or a reconfiguration. Nothing is free there.
"""

from xce.core.planes import add, remaining, subtract
from xce.model.hostsets import HostSet, Planes


class Gauge:
    """A cluster-wide consumable."""

    __slots__ = ("total", "used")

    def __init__(self, total: int) -> None:
        self.total = total
        self.used = 0


class HostGauge:
    """A consumable that each host has for itself."""

    __slots__ = ("_free", "total", "used")

    def __init__(self, total: Planes) -> None:
        self.total = total
        self.used: Planes = ()
        self._free: list[HostSet] | None = None

    def free(self) -> list[HostSet]:
        if self._free is None:
            self._free = remaining(self.total, self.used)
        return self._free

    def charge(self, amount: int, hosts: HostSet) -> None:
        """Charge each of the hosts, or release from each if the amount is negative."""
        if amount > 0:
            self.used = add(self.used, amount, hosts)
        else:
            self.used = subtract(self.used, -amount, hosts)
        self._free = None

    def resize(self, host: HostSet, old: int, new: int) -> None:
        self.total = add(subtract(self.total, old, host), new, host)
        self._free = None
