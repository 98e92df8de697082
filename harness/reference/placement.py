"""One attempt to place one job."""

from collections.abc import Iterator, Mapping, Sequence

from attrs import Factory, define

from harness.reference.cluster import Allowance, Books, Cluster, Machine, add, listed, total_of
from harness.reference.sightings import Sighting
from xce.model.decisions import CauseKind
from xce.model.jobs import JobSpec
from xce.model.plain import Held, PlainAllocation, PlainCause, PlainReason
from xce.model.resources import JOBS, SLOTS
from xce.model.resreq import Alternative, Compound, Per, Primary, Span, SpanKind

Causes = list[PlainCause]
NOTHING: Held = {}


def place(
    job: JobSpec, cluster: Cluster, limits: list[Allowance], books: Books, noticed: set[Sighting]
) -> PlainAllocation | PlainReason:
    """The first choice that fits, or why each one does not. The books are only read."""
    if cluster.queues[job.queue].closed:
        return PlainReason((PlainCause(CauseKind.QUEUE_CLOSED, job.queue),))
    choices: Sequence[tuple[int, Primary | Compound]]
    if isinstance(job.request, Alternative):
        choices = list(enumerate(job.request.choices, 1))
    else:
        choices = [(0, job.request)]
    causes: Causes = []
    for number, choice in choices:
        attempt = Attempt(cluster, limits, books, noticed)
        member, failed = attempt.place_choice(choice, job.tasks)
        if not failed:
            if causes:
                noticed.add(Sighting.LATER_CHOICE_WON)
            return attempt.allocation()
        causes += [PlainCause(*cause[:3], number, member) for cause in sorted(failed)]
    return PlainReason(tuple(causes))


def plans(span: Span | None, tasks: int, host_count: int) -> Iterator[list[int]]:
    """The buckets of each plan, in the order of trial. `block` has no plan fixed beforehand."""
    if span is None:
        for hosts in range(1, min(tasks, host_count) + 1):
            size, larger = divmod(tasks, hosts)
            yield [size + 1] * larger + [size] * (hosts - larger)
    elif span.kind is SpanKind.HOSTS:
        yield [tasks]
    else:
        whole, rest = divmod(tasks, span.size)
        yield [span.size] * whole + ([rest] if rest else [])


def smallest_bucket(span: Span | None, tasks: int) -> int:
    if span is None:
        return 1
    if span.kind is SpanKind.HOSTS:
        return tasks
    return tasks % span.size or span.size


def short(wanted: float, total: float, held: float) -> bool:
    """A zero amount always fits, even where more is held than there is."""
    return wanted > 0 and wanted > total - held


@define
class Attempt:
    """One choice of a request. It is thrown away on failure, and its claims with it."""

    cluster: Cluster
    limits: list[Allowance]
    books: Books
    noticed: set[Sighting]
    claimed: dict[str, dict[str, float]] = Factory(dict)  # by earlier members, on each host
    claimed_shared: dict[str, float] = Factory(dict)

    def allocation(self) -> PlainAllocation:
        hosts = {host: self.claimed[host] for host in self.cluster.hosts if host in self.claimed}
        return PlainAllocation(hosts, self.claimed_shared)

    def place_choice(self, choice: Primary | Compound, tasks: int) -> tuple[int, Causes]:
        """The member that failed, if this is a compound, and why. No causes means success."""
        if isinstance(choice, Primary):
            return 0, self.place_primary(choice, tasks)
        for number, (count, request) in enumerate(choice.members, 1):
            if causes := self.place_primary(request, count):
                if number > 1:
                    self.noticed.add(Sighting.MEMBER_ROLLED_BACK)
                return number, causes
        return 0, []

    def place_primary(self, request: Primary, tasks: int) -> Causes:
        shared = self.shared_need(request, tasks)
        on_one_host = self.host_need(request, tasks, tasks)
        if causes := self.short_of_shared(shared) + self.short_of_limits(on_one_host | shared):
            return causes

        hosts = [
            host
            for host in self.cluster.hosts.values()
            if not host.closed and host.is_selected(request)
        ]
        if request.span and request.span.kind is SpanKind.BLOCK:
            taken = self.fill_blocks(request, tasks, request.span.size, hosts)
        else:
            taken = self.fill_first_plan(request, tasks, hosts)
        if not taken:
            return self.host_causes(request, tasks, hosts)

        if causes := self.short_of_limits(total_of(PlainAllocation(taken, shared))):
            self.noticed.add(Sighting.REAL_TOTAL_BROKE_LIMIT)
            return causes
        for host, held in taken.items():
            if host in self.claimed:
                self.noticed.add(Sighting.MEMBERS_SHARED_HOST)
            add(self.claimed.setdefault(host, {}), held)
        add(self.claimed_shared, shared)
        return []

    # What a request needs

    def shared_need(self, request: Primary, tasks: int) -> dict[str, float]:
        return {
            name: amount * tasks if per is Per.TASK else amount
            for name, amount, per in request.rusage
            if name in self.cluster.shared
        }

    def host_need(self, request: Primary, tasks: int, bucket: int) -> dict[str, float]:
        """What a host gives to run `bucket` of the request's `tasks`."""
        need: dict[str, float] = {SLOTS: bucket}
        for name, amount, per in request.rusage:
            if name in self.cluster.shared:
                continue
            if per is Per.TASK:
                need[name] = amount * bucket
            elif per is Per.JOB:
                need[name] = (amount + tasks - 1) // tasks * bucket
            else:
                need[name] = amount
        return need

    # Choosing hosts

    def fill_first_plan(
        self, request: Primary, tasks: int, hosts: list[Machine]
    ) -> dict[str, Held]:
        for number, plan in enumerate(plans(request.span, tasks, len(hosts))):
            taken: dict[str, Held] = {}
            for bucket in plan:
                need = self.host_need(request, tasks, bucket)
                for host in hosts:
                    if host.name not in taken and not self.short_on_host(host, need):
                        taken[host.name] = need
                        break
                else:
                    break
            if len(taken) == len(plan):
                if number:
                    self.noticed.add(Sighting.LATER_PLAN_WON)
                return taken
            if taken:
                self.noticed.add(Sighting.BUCKET_ROLLED_BACK)
        return {}

    def fill_blocks(
        self, request: Primary, tasks: int, block: int, hosts: list[Machine]
    ) -> dict[str, Held]:
        taken: dict[str, Held] = {}
        needed = tasks
        for host in hosts:
            bucket = 0
            while bucket < needed and not self.short_on_host(
                host, self.host_need(request, tasks, bucket + block)
            ):
                bucket += block
            if bucket:
                taken[host.name] = self.host_need(request, tasks, bucket)
                needed -= bucket
        if needed and taken:
            self.noticed.add(Sighting.BUCKET_ROLLED_BACK)
        return {} if needed else taken

    def host_causes(self, request: Primary, tasks: int, candidates: list[Machine]) -> Causes:
        """Why each host cannot take the smallest bucket. Candidates are open and selected."""
        need = self.host_need(request, tasks, smallest_bucket(request.span, tasks))
        selected = {host.name for host in candidates}
        blamed: dict[tuple[CauseKind, str], list[str]] = {}
        for host in self.cluster.hosts.values():
            if host.closed:
                faults = [(CauseKind.HOST_CLOSED, "")]
            elif host.name not in selected:
                faults = [(CauseKind.NOT_SELECTED, "")]
            else:
                faults = self.short_on_host(host, need)
            for fault in faults:
                blamed.setdefault(fault, []).append(host.name)
            if not faults:
                blamed[CauseKind.TOO_FEW_HOSTS, ""] = []
        if not self.cluster.hosts:
            blamed[CauseKind.TOO_FEW_HOSTS, ""] = []
        return [PlainCause(kind, name, tuple(hosts)) for (kind, name), hosts in blamed.items()]

    # What is short

    def short_of_shared(self, need: Held) -> Causes:
        return [
            PlainCause(CauseKind.SHARED, name)
            for name, amount in need.items()
            if short(
                amount,
                self.cluster.shared[name],
                self.books.shared.get(name, 0) + self.claimed_shared.get(name, 0),
            )
        ]

    def short_of_limits(self, need: Held) -> Causes:
        claimed = total_of(PlainAllocation(self.claimed, self.claimed_shared))
        return [
            PlainCause(CauseKind.LIMIT, limit.name)
            for limit in self.limits
            if not limit.per_host and self.breaks(limit.name, limit.caps, claimed, need)
        ]

    def short_on_host(self, host: Machine, need: Held) -> list[tuple[CauseKind, str]]:
        held = self.books.hosts.get(host.name, NOTHING)
        claimed = self.claimed.get(host.name, NOTHING)
        faults = []
        for name, amount in need.items():
            if short(amount, host.total(name), held.get(name, 0) + claimed.get(name, 0)):
                faults.append((CauseKind.RESOURCE, name))
        for limit in self.limits:
            if listed(host.name, limit.per_host) and self.breaks(
                limit.on(host.name), limit.caps, claimed, need
            ):
                faults.append((CauseKind.HOST_LIMIT, limit.name))
        return faults

    def breaks(self, instance: str, caps: Mapping[str, int], claimed: Held, need: Held) -> bool:
        """Whether `need` is too much for a limit instance, on top of what this job has in it."""
        held = self.books.limits.get(instance, NOTHING)
        for name, cap in caps.items():
            # A job counts once, so an earlier member may have paid for it.
            wanted = int(not claimed) if name == JOBS else need.get(name, 0)
            if short(wanted, cap, held.get(name, 0) + claimed.get(name, 0)):
                return True
        return False
