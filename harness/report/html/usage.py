"""Amounts over the steps of a run: what each side uses, and what the cluster offers."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from harness.targets.seam import Seen
from xce.model.events import AddHost, Event, Reconfigure, RemoveHost, SetHostClosed, UpdateHost
from xce.model.hostsets import HostOrder
from xce.model.observations import Observation
from xce.model.plain import PlainObservation
from xce.model.recordings import Snapshot
from xce.model.resources import SLOTS, Amounts, Host, Limit, Value

Series: TypeAlias = dict[int, Any]
"""The steps at which a value changes, in order, and what it becomes. `None` is no value."""


class Levels:
    """A series for each key of a mapping that is given at every step."""

    def __init__(self) -> None:
        self.series: dict[Any, Series] = {}
        self._now: Mapping[Any, object] = {}

    def set(self, step: int, values: Mapping[Any, object]) -> None:
        now, self._now = self._now, values
        if values != now:
            for key in now.keys() - values.keys():
                self.series[key][step] = None
            for key, value in values.items():
                if now.get(key) != value:
                    self.series.setdefault(key, {})[step] = value


class UsageHistory:
    """One side's usage, keyed as `Usage` is. Amounts on hosts are planes, or by host name."""

    def __init__(self) -> None:
        self.on_hosts, self.shared = Levels(), Levels()
        self.limits, self.host_limits = Levels(), Levels()
        self.counts = Levels()  # "pending", and "unavailable" while the usage is

    def round(self, step: int, seen: Seen, pending: int) -> None:
        usage = seen.usage if isinstance(seen, Observation) else _keyed_as_usage(seen)
        self.counts.set(step, {"pending": pending, "unavailable": int(usage is None)})
        if usage is not None:
            self.on_hosts.set(step, usage[0])
            self.shared.set(step, usage[1])
            self.limits.set(step, usage[2])
            self.host_limits.set(step, usage[3])


def _keyed_as_usage(seen: PlainObservation) -> Sequence[Mapping[str, Any]] | None:
    if seen.res_in_use is None and seen.shared_in_use is None and seen.limits is None:
        return None
    on_hosts: dict[str, dict[str, float]] = {}
    for host, held in (seen.res_in_use or {}).items():
        for resource, amount in held.items():
            on_hosts.setdefault(resource, {})[host] = amount
    limits = {}
    host_limits: dict[str, dict[str, dict[str, float]]] = {}
    for name, held in (seen.limits or {}).items():
        instance, per_host, host = name.partition("/h=")
        if not per_host:
            limits[name] = held
            continue
        for resource, amount in held.items():
            host_limits.setdefault(instance, {}).setdefault(resource, {})[host] = amount
    return on_hosts, seen.shared_in_use or {}, limits, host_limits


class Capacity:
    """What the cluster offers, told from its events."""

    def __init__(self, initial: Snapshot) -> None:
        self.order = HostOrder()  # for masks
        self.index: dict[str, int] = {}  # a host that is removed and added again keeps its row
        self.hosts: list[dict[str, Series]] = []  # by resource
        self.totals, self.shared = Levels(), Levels()  # by resource
        self.limits = Levels()  # by `limit=NAME` and resource
        self.out_of_service: list[list[int | None]] = []  # host, from step, to step
        self._closed: dict[int, list[int | None]] = {}
        self._totals: Counter[str] = Counter()
        for at, host in enumerate(initial.hosts):
            self._add(host, 0)
            if at in initial.removed:
                self._remove(host.name, 0)
        self.totals.set(0, dict(self._totals))
        self._configure(0, initial.limits, initial.shared)

    def round(self, step: int, events: Iterable[Event]) -> None:
        updated = False
        for event in events:
            match event:
                case AddHost(host) if host.name not in self.order.present:
                    self._add(host, step)
                    updated = True
                case RemoveHost(name) if name in self.order.present:
                    self._remove(name, step)
                    updated = True
                case UpdateHost(name, attributes) if name in self.order.present:
                    self._update(self.index[name], attributes, step)
                    updated = True
                case SetHostClosed(name, closed) if name in self.order.present:
                    self._set_closed(self.index[name], closed, step)
                case Reconfigure(limits, shared):
                    self._configure(step, limits, shared)
        if updated:
            self.totals.set(step, dict(self._totals))

    def slots(self) -> list[int]:
        """The most that each host ever had."""
        return [max(host.get(SLOTS, {0: 0}).values()) for host in self.hosts]

    def _add(self, host: Host, step: int) -> None:
        self.order.add(host.name)
        at = self.index.setdefault(host.name, len(self.hosts))
        if at == len(self.hosts):
            self.hosts.append({})
            self._set_closed(at, bool(step), 0)
        self._update(at, host.attributes, step)
        self._set_closed(at, host.closed, step)

    def _remove(self, name: str, step: int) -> None:
        self.order.remove(name)
        at = self.index[name]
        self._update(at, [(resource, 0) for resource in self.hosts[at]], step)
        self._set_closed(at, True, step)

    def _configure(self, step: int, limits: Iterable[Limit] | None, shared: Amounts | None) -> None:
        if limits is not None:
            maxima = {(f"limit={each.name}", name): n for each in limits for name, n in each.max}
            self.limits.set(step, maxima)
        if shared is not None:
            self.shared.set(step, dict(shared))

    def _update(self, host: int, attributes: Iterable[tuple[str, Value]], step: int) -> None:
        amounts = self.hosts[host]
        for name, value in attributes:
            if type(value) is int or name in amounts:
                series = amounts.setdefault(name, {})
                before = next(reversed(series.values()), 0)
                series[step] = value if type(value) is int else 0
                self._totals[name] += series[step] - before

    def _set_closed(self, host: int, closed: bool, step: int) -> None:
        if closed and host not in self._closed:
            self._closed[host] = [host, step, None]
            self.out_of_service.append(self._closed[host])
        elif not closed and host in self._closed:
            self._closed.pop(host)[2] = step
