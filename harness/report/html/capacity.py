"""What the cluster offers in each round, told from its events."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from xce.model.events import AddHost, Event, Reconfigure, SetHostClosed, UpdateHost
from xce.model.recordings import Snapshot
from xce.model.resources import SLOTS, Value

ON_HOSTS, SHARED = "on all hosts", "shared"
LIMIT, HOST_LIMIT = "cluster-wide", "on the fullest host"


class Gauge(NamedTuple):
    scope: str
    resource: str
    instance: str = ""  # of a limit, without its `/h=`

    def configured(self) -> "Gauge":
        """All of a limit's instances have one capacity."""
        if not self.instance:
            return self
        return Gauge(LIMIT, self.resource, self.instance.partition("/")[0])


class Levels:
    """Amounts that change from step to step. One that is not given is 0."""

    def __init__(self) -> None:
        self.changes: dict[Gauge, dict[int, float | None]] = {}
        self._now: dict[Gauge, float] = {}

    def set(self, step: int, amounts: dict[Gauge, float], absent: float | None = 0) -> None:
        now = self._now
        if amounts != now:
            for gauge in now.keys() - amounts.keys():
                self.changes[gauge][step] = absent
            for gauge, amount in amounts.items():
                if now.get(gauge) != amount:
                    self.changes.setdefault(gauge, {})[step] = amount
            self._now = amounts


class Capacity:
    def __init__(self, initial: Snapshot) -> None:
        self.index: dict[str, int] = {}
        self.slots: list[int] = []  # the most that each host ever had
        self.levels = Levels()
        self.shut: list[list[int | None]] = []  # host, from step, to step: closed or yet to come
        self._shut_now: dict[int, list[int | None]] = {}
        self._amounts: list[dict[str, int]] = []
        self._totals: Counter[str] = Counter()
        self._limits, self._shared = initial.limits, initial.shared
        self._changed = True
        self.round(0, map(AddHost, initial.hosts))

    def round(self, step: int, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case AddHost(host) if host.name not in self.index:
                    self.index[host.name] = len(self.slots)
                    self.slots.append(0)
                    self._amounts.append({})
                    if step:
                        self.shut.append([self.index[host.name], 0, step])
                    self._update(self.index[host.name], host.attributes)
                    self._set_closed(self.index[host.name], host.closed, step)
                case UpdateHost(name, attributes) if name in self.index:
                    self._update(self.index[name], attributes)
                case SetHostClosed(name, closed) if name in self.index:
                    self._set_closed(self.index[name], closed, step)
                case Reconfigure(limits, shared):
                    self._limits = self._limits if limits is None else limits
                    self._shared = self._shared if shared is None else shared
                    self._changed = True
        if self._changed:
            self._changed = False
            self.levels.set(step, self._capacities(), absent=None)

    def _update(self, host: int, attributes: Iterable[tuple[str, Value]]) -> None:
        amounts = self._amounts[host]
        for name, value in attributes:
            if type(value) is int or name in amounts:
                amount = value if type(value) is int else 0
                self._totals[name] += amount - amounts.get(name, 0)
                amounts[name] = amount
        self.slots[host] = max(self.slots[host], amounts.get(SLOTS, 0))
        self._changed = True

    def _set_closed(self, host: int, closed: bool, step: int) -> None:
        if closed and host not in self._shut_now:
            self._shut_now[host] = [host, step, None]
            self.shut.append(self._shut_now[host])
        elif not closed and host in self._shut_now:
            self._shut_now.pop(host)[2] = step

    def _capacities(self) -> dict[Gauge, float]:
        found: dict[Gauge, float] = {Gauge(ON_HOSTS, name): n for name, n in self._totals.items()}
        found |= {Gauge(SHARED, name): total for name, total in self._shared}
        for limit in self._limits:
            found |= {Gauge(LIMIT, name, f"limit={limit.name}"): cap for name, cap in limit.max}
        return found
