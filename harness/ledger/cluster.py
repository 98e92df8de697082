"""The cluster as the controller has configured it, with sets of hosts as masks."""

from collections.abc import Iterator, Mapping

from harness.ledger.amounts import shifted
from harness.reference.cluster import Allowances, listed
from harness.reference.selection import ALIASES, selects
from xce.model.events import (
    AddHost,
    Event,
    Reconfigure,
    RemoveHost,
    SetHostClosed,
    SetQueueClosed,
    UpdateHost,
)
from xce.model.fields import amended
from xce.model.hostsets import HostSet, Planes, amount_on, host_set, indexes_of, planes_of
from xce.model.recordings import Snapshot
from xce.model.resources import Host
from xce.model.resreq import Defined, Expr, Name, Op, Primary

_MOST_SELECTIONS = 1024


class _Selection:
    """One `select`. Hosts that agree in all that it reads get one verdict."""

    def __init__(self, select: Expr, shared: Mapping[str, int]) -> None:
        self.asked: HostSet = 0
        self.accepted: HostSet = 0
        self._select, self._shared = select, shared
        self._reads = {ALIASES.get(name, name) for name in _names_in(select)} | {"swap"}
        self._verdicts: dict[object, bool] = {}

    def accepts(self, host: Host) -> bool:
        read = tuple(pair for pair in host.attributes if pair[0] in self._reads)
        key = read, "hname" in self._reads and host.name
        if key not in self._verdicts:
            self._verdicts[key] = selects(self._select, host.name, {**dict(read), **self._shared})
        return self._verdicts[key]


def _names_in(select: Expr) -> Iterator[str]:
    if isinstance(select, Name | Defined):
        yield select.name
    elif isinstance(select, Op):
        for operand in select.operands:
            yield from _names_in(operand)


class Configuration:
    def __init__(self, initial: Snapshot) -> None:
        self.hosts = list(initial.hosts)
        self.order = initial.host_order()
        self.names, self.index = self.order.names, self.order.present
        self.queues = {queue.name: queue for queue in initial.queues}
        self.allowances = Allowances(initial.limits)
        self.shared = dict(initial.shared)
        self.removed = host_set(initial.removed)
        self.closed = host_set(at for at, host in enumerate(self.hosts) if host.closed)
        # A log's importer lists these because jobs ran there, and knows nothing else of them.
        self.undescribed = host_set(at for at, host in enumerate(self.hosts) if not host.attributes)
        self._selections: dict[Primary, _Selection] = {}
        self._totals: dict[str, tuple[Planes, HostSet]] = {}
        self._listed: dict[tuple[str, ...], HostSet] = {}

    def apply(self, event: Event) -> None:
        match event:
            case AddHost(host) if self.order.add(host.name):
                self.hosts.append(host)
                self._retotal(host)
                self._listed.clear()
                self.closed |= host.closed << self.index[host.name]
            case RemoveHost(name) if name in self.index:
                self.hosts[self.index[name]] = amended(
                    self.hosts[self.index[name]], attributes=(), closed=True
                )
                self.removed |= self.order.remove(name)
                self.closed |= self.removed
                self._totals.clear()
            case UpdateHost(name, attributes) if name in self.index:
                host = self.hosts[self.index[name]]
                merged = tuple(sorted((dict(host.attributes) | dict(attributes)).items()))
                host = self.hosts[self.index[name]] = amended(host, attributes=merged)
                self._retotal(host)
                for selection in self._selections.values():
                    selection.asked &= ~(1 << self.index[name])
            case SetHostClosed(name, closed) if name in self.index:
                self.hosts[self.index[name]] = amended(self.hosts[self.index[name]], closed=closed)
                self.closed = self.closed & ~(1 << self.index[name]) | closed << self.index[name]
            case SetQueueClosed(name, closed) if name in self.queues:
                self.queues[name] = amended(self.queues[name], closed=closed)
            case Reconfigure(limits, shared):
                if limits is not None:
                    self.allowances = Allowances(limits)
                if shared is not None:
                    self.shared = dict(shared)
                    self._selections.clear()

    @property
    def open(self) -> HostSet:
        return (1 << len(self.hosts)) - 1 & ~self.closed

    def selected(self, request: Primary, hosts: HostSet) -> HostSet:
        """Those of `hosts` that its `select` accepts. No other host is looked at."""
        if request.select is None:
            return hosts
        selection = self._selections.get(request)
        if selection is None:
            if len(self._selections) >= _MOST_SELECTIONS:
                self._selections.clear()
            selection = self._selections[request] = _Selection(request.select, self.shared)
        if unasked := hosts & ~selection.asked:
            accepted = (at for at in indexes_of(unasked) if selection.accepts(self.hosts[at]))
            selection.accepted = selection.accepted & ~unasked | host_set(accepted)
            selection.asked |= unasked
        return hosts & selection.accepted

    def totals(self, resource: str) -> tuple[Planes, HostSet]:
        """How much each host has, and the hosts that give it as a whole number."""
        if resource not in self._totals:
            having: dict[int, list[int]] = {}
            for index, host in enumerate(self.hosts):
                for name, value in host.attributes:
                    if name == resource and type(value) is int:
                        having.setdefault(value, []).append(index)
            groups = [(total, host_set(indexes)) for total, indexes in having.items()]
            self._totals[resource] = planes_of(groups), sum(hosts for _, hosts in groups)
        return self._totals[resource]

    def listed(self, entries: tuple[str, ...]) -> HostSet:
        """The hosts that a limit's `per_host` names."""
        if entries not in self._listed:
            named = frozenset(entries)
            self._listed[entries] = host_set(
                index for index, name in enumerate(self.names) if listed(name, named)
            )
        return self._listed[entries]

    def _retotal(self, host: Host) -> None:
        index = self.index[host.name]
        bit = 1 << index
        for resource, value in host.attributes:
            if resource in self._totals:
                planes, having = self._totals[resource]
                total = value if type(value) is int else 0
                planes = shifted(planes, total - amount_on(planes, index), bit)
                self._totals[resource] = planes, having & ~bit | bit * (type(value) is int)
