"""Hosts, queues, shared resources and configured limits, with what is in use of them."""

from xce.core.gauges import Gauge, HostGauge
from xce.core.planes import planes_from
from xce.core.selection import HNAME, SWAP, SWP, Selector, holds
from xce.model.decisions import Allocation
from xce.model.events import (
    AddHost,
    Reconfigure,
    RemoveHost,
    SetHostClosed,
    SetQueueClosed,
    UpdateHost,
)
from xce.model.fields import amended
from xce.model.hostsets import HostSet, Planes, host_set
from xce.model.recordings import Snapshot
from xce.model.resources import SLOTS, Amounts, Host, Value
from xce.model.resreq import Expr


class Cluster:
    def __init__(self, snapshot: Snapshot) -> None:
        self.tuning = snapshot.tuning
        self.hosts = list(snapshot.hosts)
        self.index = snapshot.host_order().present
        self.removed = host_set(snapshot.removed)  # their places in `hosts` stay
        self.every: HostSet = (1 << len(self.hosts)) - 1 ^ self.removed
        self.closed = self.every & host_set(i for i, host in enumerate(self.hosts) if host.closed)
        self.queues = {queue.name: queue for queue in snapshot.queues}
        self.has_exclusive = False  # whether there has been such a job
        self.limits = snapshot.limits
        self.shared: dict[str, int] = {}
        self.shared_gauges: dict[str, Gauge] = {}
        self.host_gauges: dict[str, HostGauge] = {}
        self.changed = True  # since the last accounting step
        self._names: tuple[str, ...] = ()
        self._reports: list[dict[str, Value]] = []
        self._selector: Selector | None = None
        self._selections: dict[Expr, HostSet] = {}
        self._share(snapshot.shared)
        self.slots = self.host_gauge(SLOTS)

    def names(self) -> tuple[str, ...]:
        if len(self._names) != len(self.hosts):
            self._names = tuple([host.name for host in self.hosts])
        return self._names

    def host_gauge(self, resource: str) -> HostGauge:
        if resource not in self.host_gauges:
            self.host_gauges[resource] = HostGauge(self._totals(resource))
        return self.host_gauges[resource]

    def shared_gauge(self, resource: str) -> Gauge:
        if resource not in self.shared_gauges:
            self.shared_gauges[resource] = Gauge(0)
        return self.shared_gauges[resource]

    def select(self, expr: Expr | None) -> HostSet:
        if expr is None:
            return self.every
        hosts = self._selections.get(expr)
        if hosts is None:
            if len(self._selections) >= self.tuning.kept_selections:
                self._selections.clear()
            if not self._selector:
                self._reports += map(self._report, self.hosts[len(self._reports) :])
                self._selector = Selector(self._reports)
            hosts = self._selections[expr] = self._selector.hosts(expr) & self.every
        return hosts

    def charge(self, allocation: Allocation, sign: int) -> None:
        """Count an allocation as in use (1), or no longer (-1)."""
        shares, shared = allocation
        for tasks, resources, hosts in shares:
            self.slots.charge(sign * tasks, hosts)
            for resource, amount in resources:
                self.host_gauge(resource).charge(sign * amount, hosts)
        for resource, amount in shared:
            self.shared_gauge(resource).used += sign * amount

    def add_host(self, event: AddHost) -> None:
        if event.host.name not in self.index:
            index = self.index[event.host.name] = len(self.hosts)
            self.hosts.append(amended(event.host, attributes=(), closed=False))
            self.every |= 1 << index
            self._replace_host(index, event.host)

    def remove_host(self, event: RemoveHost) -> HostSet:
        """The host, or none if it is not there. Its jobs are for the caller to stop."""
        if (index := self.index.pop(event.name, None)) is None:
            return 0
        bit = 1 << index
        self.every ^= bit
        self.removed |= bit
        self._replace_host(index, amended(self.hosts[index], attributes=(), closed=True))
        return bit

    def update_host(self, event: UpdateHost) -> None:
        if (index := self.index.get(event.name)) is not None:
            host = self.hosts[index]
            attributes = tuple(sorted(dict(host.attributes + event.attributes).items()))
            self._replace_host(index, amended(host, attributes=attributes))

    def set_host_closed(self, event: SetHostClosed) -> None:
        if (index := self.index.get(event.name)) is not None:
            self._replace_host(index, amended(self.hosts[index], closed=event.closed))

    def set_queue_closed(self, event: SetQueueClosed) -> None:
        if event.name in self.queues:
            self.queues[event.name] = amended(self.queues[event.name], closed=event.closed)
            self.changed = True

    def reconfigure(self, event: Reconfigure) -> None:
        if event.limits is not None:
            self.limits = event.limits
        if event.shared is not None:
            self._share(event.shared)
            self._reports, self._selector, self._selections = [], None, {}
        self.changed = True

    def _share(self, shared: Amounts) -> None:
        self.shared = dict(shared)
        for resource in [*self.shared_gauges, *self.shared]:
            self.shared_gauge(resource).total = self.shared.get(resource, 0)

    def _replace_host(self, index: int, host: Host) -> None:
        old, bit = self.hosts[index], 1 << index
        self.hosts[index] = host
        self.closed = self.closed | bit if host.closed and bit & self.every else self.closed & ~bit
        for resource, gauge in self.host_gauges.items():
            if change := _amount(host, resource) - _amount(old, resource):
                gauge.resize(bit, change)
        report, self._selector = self._report(host), None
        if index < len(self._reports):
            self._reports[index] = report
        for expr, hosts in self._selections.items():
            self._selections[expr] = hosts & ~bit | (bit & self.every if holds(expr, report) else 0)
        self.changed = True

    def _report(self, host: Host) -> dict[str, Value]:
        """What `select` sees."""
        report: dict[str, Value] = {**self.shared, **dict(host.attributes), HNAME: host.name}
        if SWAP in report:
            report.setdefault(SWP, report[SWAP])
        return report

    def _totals(self, resource: str) -> Planes:
        return planes_from([_amount(host, resource) for host in self.hosts])


def _amount(host: Host, resource: str) -> int:
    for name, value in host.attributes:
        if name == resource and type(value) is int:
            return value
    return 0
