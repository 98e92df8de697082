"""A primary request, or one member of a compound, resolved against the cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from attrs import define

from xce.core.cluster import Cluster
from xce.core.gauges import Gauge, HostGauge
from xce.core.planes import Buckets, at_least
from xce.model.decisions import Allocation, Cause, CauseKind, Share, quickly
from xce.model.hostsets import HostSet
from xce.model.resources import SLOTS, Amounts
from xce.model.resreq import Member, Per, SpanKind

if TYPE_CHECKING:
    from xce.core.plugins import Allocator


@define(eq=False)
class HostNeed:
    """What each host of the part must have free of a resource or a limit instance."""

    gauge: HostGauge
    kind: CauseKind
    name: str  # as a reason gives it
    resource: str
    per_host: int
    per_task: int
    exempt: HostSet = 0
    once_per_job: bool = False  # so hosts that the job already holds are exempt too

    def wanted(self, tasks: int) -> int:
        return self.per_host + self.per_task * tasks

    def met(self, tasks: int, held: HostSet) -> HostSet:
        hosts = at_least(self.gauge.free, self.per_host + self.per_task * tasks) | self.exempt
        return hosts | held if self.once_per_job else hosts


@define(eq=False)
class SharedNeed:
    """What the part as a whole must find free of a shared resource or a limit instance."""

    gauge: Gauge
    kind: CauseKind
    name: str
    resource: str
    once: int = 0
    per_host: int = 0
    per_task: int = 0

    def wanted(self, tasks: int, hosts: int) -> int:
        return self.once + self.per_host * hosts + self.per_task * tasks


_Outline: TypeAlias = tuple[list[Cause], list[tuple[tuple[CauseKind, str], list[HostNeed]]], Cause]


class Part:
    """What a primary request or member needs of the cluster. A zero amount is no need."""

    allocator: Allocator
    exclusive: bool

    def __init__(self, cluster: Cluster, wanted: Member, choice: int, member: int) -> None:
        self.tasks, self.request = wanted
        self.choice = choice
        self.member = member
        self.span = self.request.span
        self.closed = cluster.closed
        self.eligible = cluster.select(self.request.select) & ~cluster.closed
        self.unselected = cluster.every & ~self.eligible & ~cluster.closed
        self.slots = HostNeed(cluster.slots, CauseKind.RESOURCE, SLOTS, SLOTS, 0, 1)
        self.host_rusage: list[HostNeed] = []
        self.shared_rusage: list[SharedNeed] = []
        for name, amount, per in self.request.rusage:
            if amount and name in cluster.shared:
                self.shared_rusage.append(self._shared_need(cluster, name, amount, per))
            elif amount:
                self.host_rusage.append(self._host_need(cluster, name, amount, per))
        self.host_needs = [self.slots, *self.host_rusage]
        self.shared_needs = [*self.shared_rusage]
        self.avoids: HostGauge | None = None  # a host on which this is in use is ruled out
        self.smallest = self._smallest_bucket()
        self._shared = tuple([(n.name, n.wanted(self.tasks, 1)) for n in self.shared_rusage])
        self._outline: _Outline | None = None

    def room(self, tasks: int, held: HostSet) -> HostSet:
        """The hosts that can take a bucket of this many tasks."""
        hosts = self.eligible
        for need in self.host_needs:
            hosts &= need.met(tasks, held)
        return hosts ^ hosts & self.barred(held) if self.avoids else hosts

    def barred(self, held: HostSet) -> HostSet:
        """The hosts that are ruled out as exclusive. Those of its earlier members are its own."""
        occupied = 0
        for plane in self.avoids.used if self.avoids else ():
            occupied |= plane
        return self.eligible & occupied & ~held

    def shared_causes(self, hosts: int) -> list[Cause]:
        """What is short, cluster-wide, for the part to run on this many hosts."""
        short = set()
        for need in self.shared_needs:
            if need.wanted(self.tasks, hosts) > need.gauge.total - need.gauge.used:
                short.add(quickly(Cause, (need.kind, need.name, 0, self.choice, self.member)))
        return sorted(short)

    def host_causes(self, held: HostSet) -> list[Cause]:
        """Why hosts cannot take the smallest bucket."""
        if self._outline is None:
            self._outline = self._reason_outline()
        ruled_out, blamed, too_few = self._outline
        causes = ruled_out.copy()
        able = eligible = self.eligible
        if barred := self.avoids and self.barred(held):
            able = eligible = eligible ^ barred
        for (kind, name), needs in blamed:
            met = eligible
            for need in needs:
                met &= need.met(self.smallest, held)
            if met != eligible:
                able &= met
                causes.append(
                    quickly(Cause, (kind, name, eligible ^ met, self.choice, self.member))
                )
        if able or not (causes or barred):
            causes.append(too_few)
        if barred:
            causes.append(Cause(CauseKind.EXCLUSIVE, "", barred, self.choice, self.member))
        return causes

    def allocation(self, buckets: Buckets) -> Allocation:
        shares = []
        resources: Amounts = ()
        for tasks, hosts in buckets:
            if self.host_rusage:
                resources = tuple([(n.name, n.wanted(tasks)) for n in self.host_rusage])
            shares.append(quickly(Share, (tasks, resources, hosts)))
        return quickly(Allocation, (tuple(shares), self._shared))

    def _reason_outline(self) -> _Outline:
        """What every failure on hosts has in common, in the order of a reason."""
        path = self.choice, self.member
        ruled_out = (CauseKind.HOST_CLOSED, self.closed), (CauseKind.NOT_SELECTED, self.unselected)
        blamed: dict[tuple[CauseKind, str], list[HostNeed]] = {}
        for need in self.host_needs:
            blamed.setdefault((need.kind, need.name), []).append(need)
        return (
            [Cause(kind, "", hosts, *path) for kind, hosts in ruled_out if hosts],
            sorted(blamed.items()),
            Cause(CauseKind.TOO_FEW_HOSTS, "", 0, *path),
        )

    def _host_need(self, cluster: Cluster, name: str, amount: int, per: Per) -> HostNeed:
        gauge = cluster.host_gauge(name)
        if per is Per.TASK:
            return HostNeed(gauge, CauseKind.RESOURCE, name, name, 0, amount)
        if per is Per.JOB:
            return HostNeed(gauge, CauseKind.RESOURCE, name, name, 0, -(-amount // self.tasks))
        return HostNeed(gauge, CauseKind.RESOURCE, name, name, amount, 0)

    def _shared_need(self, cluster: Cluster, name: str, amount: int, per: Per) -> SharedNeed:
        gauge = cluster.shared_gauge(name)
        if per is Per.TASK:
            return SharedNeed(gauge, CauseKind.SHARED, name, name, per_task=amount)
        return SharedNeed(gauge, CauseKind.SHARED, name, name, once=amount)

    def _smallest_bucket(self) -> int:
        if self.span is None:
            return 1
        if self.span.kind is SpanKind.HOSTS:
            return self.tasks
        return self.tasks % self.span.size or self.span.size
