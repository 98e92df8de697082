"""The limit plugin. Each instance is a set of gauges that the search treats as resources."""

from collections.abc import Iterable

from xce.core.cluster import Cluster
from xce.core.gauges import Gauge, HostGauge, in_use
from xce.core.jobs import Job, JobClass
from xce.core.parts import HostNeed, Part, SharedNeed
from xce.core.plugins import Plugin
from xce.model.decisions import Allocation, CauseKind
from xce.model.hostsets import HostSet, Planes, host_set, planes_of
from xce.model.resources import JOBS, SLOTS, Limit


class ClusterInstance:
    def __init__(self, name: str, limit: Limit) -> None:
        self.name = name
        self.caps = {resource: Gauge(cap) for resource, cap in limit.max}
        self.gauges = {JOBS: Gauge(0), **self.caps}

    def add_needs(self, part: Part) -> None:
        def need(resource: str, once: int, per_host: int, per_task: int) -> None:
            if gauge := self.caps.get(resource):
                amounts = once, per_host, per_task
                part.shared_needs.append(
                    SharedNeed(gauge, CauseKind.LIMIT, self.name, resource, *amounts)
                )

        if part.member <= 1:
            need(JOBS, 1, 0, 0)
        for taken in part.slots, *part.host_rusage:
            need(taken.resource, 0, taken.per_host, taken.per_task)
        for shared in part.shared_rusage:
            need(shared.resource, shared.once, 0, shared.per_task)

    def charge(self, allocation: Allocation, sign: int) -> None:
        gauges = self.gauges
        for resource, amount in (JOBS, 1), *allocation.shared:
            if resource in gauges:
                gauges[resource].used += sign * amount
        for tasks, resources, hosts in allocation.shares:
            for resource, each in (SLOTS, tasks), *resources:
                if resource in gauges:
                    gauges[resource].used += sign * each * hosts.bit_count()


class HostInstances:
    """A host-scoped limit's instances on all of its hosts at once."""

    def __init__(self, name: str, limit: Limit, hosts: HostSet) -> None:
        self.name = name
        self.hosts = hosts
        self.caps = {resource: HostGauge(planes_of([(cap, hosts)])) for resource, cap in limit.max}
        self.gauges = {JOBS: HostGauge(()), **self.caps}

    def add_needs(self, part: Part) -> None:
        exempt = part.eligible & ~self.hosts
        wanted = [(n.resource, n.per_host, n.per_task) for n in (part.slots, *part.host_rusage)]
        for resource, per_host, per_task in (JOBS, 1, 0), *wanted:
            if gauge := self.caps.get(resource):
                need = HostNeed(
                    gauge, CauseKind.HOST_LIMIT, self.name, resource, per_host, per_task
                )
                need.exempt, need.once_per_job = exempt, resource == JOBS
                part.host_needs.append(need)

    def charge(self, allocation: Allocation, sign: int) -> None:
        for tasks, resources, hosts in allocation.shares:
            if listed := hosts & self.hosts:
                for resource, amount in (JOBS, 1), (SLOTS, tasks), *resources:
                    if gauge := self.gauges.get(resource):
                        gauge.charge(sign * amount, listed)


Instance = ClusterInstance | HostInstances


class Rule:
    """A configured limit, ready to be matched."""

    def __init__(self, limit: Limit, cluster: Cluster) -> None:
        self.limit = limit
        self._lists = [
            (attribute, frozenset(pooled or each), tag if each else "")
            for attribute, pooled, each, tag in (
                ("user", limit.users, limit.per_user, "/u="),
                ("queue", limit.queues, limit.per_queue, "/q="),
                ("project", limit.projects, limit.per_project, "/p="),
            )
            if pooled or each
        ]
        self._hosts = _listed_hosts(limit.per_host, cluster) if limit.per_host else 0
        self._instances: dict[str, Instance] = {}

    def instance_for(self, job_class: JobClass) -> Instance | None:
        name = f"limit={self.limit.name}"
        for attribute, names, tag in self._lists:
            value = getattr(job_class, attribute)
            if f"~{value}" in names or not (value in names or "all" in names):
                return None
            if tag:
                name += tag + value
        if name not in self._instances:
            self._instances[name] = (
                HostInstances(name, self.limit, self._hosts)
                if self.limit.per_host
                else ClusterInstance(name, self.limit)
            )
        return self._instances[name]


class Limits(Plugin):
    dormant = True  # until there is a limit

    def __init__(self) -> None:
        self.rules: list[Rule] = []
        self.version = 0
        self._charged: dict[Instance, None] = {}
        self._configured: tuple[tuple[Limit, ...], int] = (), 0

    def configure(self, cluster: Cluster) -> bool:
        scoped = any(limit.per_host for limit in cluster.limits)
        configured = cluster.limits, len(cluster.hosts) if scoped else 0
        if configured == self._configured:
            return False
        self._configured, self.dormant = configured, False
        self.rules = [Rule(limit, cluster) for limit in cluster.limits]
        self.version += 1
        self._charged = {}
        return True

    def elect(self, job: Job) -> None:
        if job.job_class.matched != self.version:
            self.match(job.job_class)

    def prepare(self, part: Part, matches: tuple[Instance, ...]) -> None:
        for instance in matches:
            instance.add_needs(part)

    def charge(self, job_class: JobClass, allocation: Allocation, sign: int) -> None:
        if self.rules:
            for instance in self.match(job_class):
                instance.charge(allocation, sign)
                if instance.gauges[JOBS].used:
                    self._charged[instance] = None
                else:
                    self._charged.pop(instance, None)

    def match(self, job_class: JobClass) -> tuple[Instance, ...]:
        if job_class.matched != self.version:
            found = [rule.instance_for(job_class) for rule in self.rules]
            job_class.matches = tuple(filter(None, found))
            job_class.matched = self.version
        return job_class.matches

    def usage(
        self, pending: Iterable[JobClass]
    ) -> tuple[dict[str, dict[str, int]], dict[str, dict[str, Planes]]]:
        """The cluster-wide and the host-scoped instances that exist."""
        cluster_wide: dict[str, dict[str, int]] = {}
        host_scoped: dict[str, dict[str, Planes]] = {}
        for job_class in pending:
            for instance in self.match(job_class):
                if isinstance(instance, ClusterInstance):
                    cluster_wide[instance.name] = {}
        for instance in self._charged:
            if isinstance(instance, ClusterInstance):
                cluster_wide[instance.name] = in_use(instance.gauges)
            else:
                host_scoped[instance.name] = in_use(instance.gauges)
        return cluster_wide, host_scoped


def _listed_hosts(names: tuple[str, ...], cluster: Cluster) -> HostSet:
    def present(wanted: Iterable[str]) -> HostSet:
        return host_set(cluster.index[name] for name in wanted if name in cluster.index)

    included = cluster.every if "all" in names else present(names)
    return included & ~present(name[1:] for name in names if name.startswith("~"))
