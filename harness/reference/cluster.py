"""The cluster as configured, the limits that a job falls under, and what running jobs hold."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from attrs import Factory, define

from harness.reference.selection import selects
from xce.model.jobs import JobSpec
from xce.model.plain import Held, PlainAllocation
from xce.model.resources import JOBS, Limit, Queue, Value
from xce.model.resreq import Primary

_MOST_OWNERS = 256  # whose limits are remembered


@define
class Machine:
    name: str
    position: int  # in the configured order
    closed: bool
    reported: dict[str, Value] = Factory(dict)
    totals: dict[str, int] = Factory(dict)  # only a whole number can be consumed; a flag is a fact
    verdicts: dict[Primary, bool] = Factory(dict)  # a `select` can have hundreds of terms

    def update(self, attributes: Iterable[tuple[str, Value]]) -> None:
        self.reported.update(attributes)
        self.totals = {name: value for name, value in self.reported.items() if type(value) is int}
        self.verdicts.clear()

    def is_selected(self, request: Primary, shared: Mapping[str, int]) -> bool:
        if request.select is None:
            return True
        verdict = self.verdicts.get(request)
        if verdict is None:
            verdict = selects(request.select, self.name, {**self.reported, **shared})
            self.verdicts[request] = verdict
        return verdict


@define
class Cluster:
    hosts: dict[str, Machine]  # in the configured order
    queues: dict[str, Queue]
    allowances: "Allowances"
    shared: dict[str, int]

    def share(self, totals: Iterable[tuple[str, int]]) -> None:
        self.shared = dict(totals)
        for host in self.hosts.values():
            host.verdicts.clear()


class Allowance(NamedTuple):
    """A limit instance. With `per_host`, it stands for one instance on each host listed."""

    name: str
    caps: dict[str, int]
    per_host: tuple[str, ...]


def listed(name: str, entries: Collection[str]) -> bool:
    return ("all" in entries or name in entries) and f"~{name}" not in entries


class Allowances:
    """The limits of one configuration, and whom they apply to."""

    def __init__(self, limits: tuple[Limit, ...]) -> None:
        self.limits = limits
        self._found: dict[tuple[str, str, str], list[Allowance]] = {}

    def of(self, job: JobSpec) -> list[Allowance]:
        """The instance that this job falls under, of each limit that applies to it."""
        owner = job.user, job.queue, job.project
        if owner not in self._found:
            if len(self._found) >= _MOST_OWNERS:
                self._found.clear()
            self._found[owner] = _allowances(self.limits, job)
        return self._found[owner]


def _allowances(limits: Iterable[Limit], job: JobSpec) -> list[Allowance]:
    found = []
    for limit in limits:
        name = f"limit={limit.name}"
        for letter, who, pooled, each in (
            ("u", job.user, limit.users, limit.per_user),
            ("q", job.queue, limit.queues, limit.per_queue),
            ("p", job.project, limit.projects, limit.per_project),
        ):
            if (pooled or each) and not listed(who, pooled or each):
                break
            if each:
                name += f"/{letter}={who}"
        else:
            found.append(Allowance(name, dict(limit.max), limit.per_host))
    return found


def add(total: dict[str, float], amounts: Held) -> None:
    for resource, amount in amounts.items():
        if amount:
            total[resource] = total.get(resource, 0) + amount


def total_of(allocation: PlainAllocation) -> dict[str, float]:
    total = dict(allocation.shared)
    for held in allocation.hosts.values():
        add(total, held)
    return total


def counted(held: Held, caps: Mapping[str, int]) -> Held:
    """What one job adds to a limit instance."""
    amounts = {}
    for resource in caps:
        amounts[resource] = held.get(resource, 0)
    amounts[JOBS] = 1
    return amounts


@define
class Books:
    """What is held on each host, of shared resources, and under each limit instance."""

    hosts: dict[str, dict[str, float]] = Factory(dict)
    shared: dict[str, float] = Factory(dict)
    limits: dict[str, dict[str, float]] = Factory(dict)  # by cluster-wide instance
    host_limits: dict[str, dict[str, dict[str, float]]] = Factory(dict)  # by host, then instance
    exclusive: set[str] = Factory(set)  # the hosts that an exclusive job runs on

    def charge(self, job: JobSpec, allocation: PlainAllocation, allowances: Allowances) -> None:
        """Add one job's whole allocation."""
        if job.exclusive:
            self.exclusive.update(allocation.hosts)
        add(self.shared, allocation.shared)
        for host, held in allocation.hosts.items():
            add(self.hosts.setdefault(host, {}), held)
        total = total_of(allocation)
        for name, caps, per_host in allowances.of(job):
            if not per_host:
                add(self.limits.setdefault(name, {}), counted(total, caps))
                continue
            for host, held in allocation.hosts.items():
                if listed(host, per_host):
                    instances = self.host_limits.setdefault(host, {})
                    add(instances.setdefault(name, {}), counted(held, caps))

    def instances(self) -> dict[str, Held]:
        """What is held under each limit instance of either scope, by its full name."""
        return self.limits | {
            f"{name}/h={host}": held
            for host, instances in self.host_limits.items()
            for name, held in instances.items()
        }
