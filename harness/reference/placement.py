"""One attempt to place one job."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

from attrs import Factory, define

from harness.reference.cluster import (
    Allowance,
    Books,
    Cluster,
    Machine,
    add,
    listed,
    total_of,
)
from harness.reference.effort import Effort, SearchMark
from xce.model.decisions import CauseKind
from xce.model.jobs import JobSpec
from xce.model.plain import Held, PlainAllocation, PlainCause, PlainReason
from xce.model.resources import JOBS, SLOTS
from xce.model.resreq import Alternative, Compound, Per, Primary, Span, SpanKind

Causes = list[PlainCause]
Plan = list[tuple[int, int]]  # the size of a bucket and how many there are, larger ones first
NOTHING: Held = {}
_STEPS_TO_SELECT = 2


def place(
    job: JobSpec, cluster: Cluster, books: Books, effort: Effort
) -> PlainAllocation | PlainReason:
    """The first choice that fits, or why each one does not. The books are only read."""
    cluster_limits: list[Allowance] = []
    host_limits: list[Allowance] = []
    for limit in cluster.allowances.of(job):
        (host_limits if limit.per_host else cluster_limits).append(limit)
    barred = books.hosts if job.exclusive else books.exclusive
    choices: Sequence[tuple[int, Primary | Compound]]
    if isinstance(job.request, Alternative):
        choices = list(enumerate(job.request.choices, 1))
    else:
        choices = [(0, job.request)]
    causes: Causes = []
    for number, choice in choices:
        search = ChoiceSearch(cluster, cluster_limits, host_limits, books, barred, effort)
        member, failed = search.place_choice(choice, job.tasks)
        if not failed:
            if causes:
                effort.marks.add(SearchMark.LATER_CHOICE_WON)
            return search.allocation()
        causes += [PlainCause(*cause[:3], number, member) for cause in sorted(failed)]
    return PlainReason(tuple(causes))


def first_plan(span: Span | None, tasks: int) -> Plan:
    """With a span it is the only one. `block` has no plan fixed beforehand."""
    if span is None or span.kind is SpanKind.HOSTS:
        return [(tasks, 1)]
    whole, rest = divmod(tasks, span.size)
    return [(size, count) for size, count in ((span.size, whole), (rest, 1)) if size and count]


def even_split(tasks: int, hosts: int) -> Plan:
    size, larger = divmod(tasks, hosts)
    return [(size + 1, larger), (size, hosts - larger)] if larger else [(size, hosts)]


def smallest_bucket(span: Span | None, tasks: int) -> int:
    if span is None:
        return 1
    if span.kind is SpanKind.HOSTS:
        return tasks
    return tasks % span.size or span.size


def _steps_to_look(request: Primary) -> int:
    return 1 if request.select is None else _STEPS_TO_SELECT


def short(wanted: float, total: float, held: float) -> bool:
    """A zero amount always fits, even where more is held than there is."""
    return wanted > 0 and wanted > total - held


def breaks(caps: Mapping[str, int], held: Held, claimed: Held, need: Held) -> bool:
    """Whether `need` is too much for a limit instance, on top of what this job has in it."""
    for name in caps:
        # A job counts once, so an earlier member may have paid for it.
        wanted = not claimed if name == JOBS else need.get(name)
        if wanted and short(wanted, caps[name], held.get(name, 0) + claimed.get(name, 0)):
            return True
    return False


@define
class ChoiceSearch:
    """One choice of a request. It is thrown away on failure, and its claims with it."""

    cluster: Cluster
    cluster_limits: list[Allowance]
    host_limits: list[Allowance]
    books: Books
    barred: Collection[str]  # the hosts that are ruled out as exclusive
    effort: Effort
    claimed: dict[str, dict[str, float]] = Factory(dict)  # by earlier members, on each host
    claimed_shared: dict[str, float] = Factory(dict)
    needs: dict[int, dict[str, float]] = Factory(dict)  # of the member in hand, by bucket

    def allocation(self) -> PlainAllocation:
        hosts = sorted(self.claimed, key=lambda host: self.cluster.hosts[host].position)
        return PlainAllocation({host: self.claimed[host] for host in hosts}, self.claimed_shared)

    def place_choice(self, choice: Primary | Compound, tasks: int) -> tuple[int, Causes]:
        """The member that failed, if this is a compound, and why. No causes means success."""
        if isinstance(choice, Primary):
            return 0, self.place_primary(choice, tasks)
        for number, (count, request) in enumerate(choice.members, 1):
            if causes := self.place_primary(request, count):
                if number > 1:
                    self.effort.marks.add(SearchMark.MEMBER_ROLLED_BACK)
                return number, causes
        return 0, []

    def place_primary(self, request: Primary, tasks: int) -> Causes:
        self.needs = {}
        shared = self.shared_need(request, tasks)
        on_one_host = self.host_need(request, tasks, tasks)
        if causes := self.short_of_shared(shared) + self.short_of_limits(on_one_host | shared):
            return causes

        if request.span and request.span.kind is SpanKind.BLOCK:
            taken = self.fill_blocks(request, tasks, request.span.size)
        else:
            taken = self.fill(request, tasks, first_plan(request.span, tasks))
            if not taken and request.span is None:
                taken = self.fill_fewest_hosts(request, tasks)
        if not taken:
            return self.host_causes(request, tasks)

        if causes := self.short_of_limits(total_of(PlainAllocation(taken, shared))):
            self.effort.marks.add(SearchMark.REAL_TOTAL_BROKE_LIMIT)
            return causes
        for host, held in taken.items():
            if host in self.claimed:
                self.effort.marks.add(SearchMark.MEMBERS_SHARED_HOST)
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
        if bucket in self.needs:
            return self.needs[bucket]
        need = self.needs[bucket] = {SLOTS: bucket}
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

    def candidates(self, request: Primary) -> Iterator[Machine]:
        """The hosts that are open, selected and not ruled out as exclusive, from the top."""
        steps = _steps_to_look(request)
        for host in self.cluster.hosts.values():
            self.effort.spend(steps)
            if self.ruling_out(host, request) is None:
                yield host

    def ruling_out(self, host: Machine, request: Primary) -> CauseKind | None:
        """What keeps the request off a host, however much room it has."""
        if host.closed:
            return CauseKind.HOST_CLOSED
        if not host.is_selected(request, self.cluster.shared):
            return CauseKind.NOT_SELECTED
        return CauseKind.EXCLUSIVE if host.name in self.barred else None

    def fill(self, request: Primary, tasks: int, plan: Plan) -> dict[str, Held]:
        """Each bucket takes the first host that has room and is not yet in the plan."""
        taken: dict[str, Held] = {}
        for bucket, count in plan:
            need = self.host_need(request, tasks, bucket)
            fitting = (
                host.name
                for host in self.candidates(request)
                if host.name not in taken and self.fits_on_host(host, need)
            )
            found = list(islice(fitting, min(count, len(self.cluster.hosts))))
            taken |= dict.fromkeys(found, need)
            if len(found) < count:
                if taken:
                    self.effort.marks.add(SearchMark.BUCKET_ROLLED_BACK)
                return {}
        return taken

    def fill_fewest_hosts(self, request: Primary, tasks: int) -> dict[str, Held]:
        """The first even split over two or more hosts that can be filled."""
        if tasks == 1:
            return {}
        rooms = [self.room(host, request, tasks, 1, tasks) for host in self.candidates(request)]
        largest_first = sorted(rooms, reverse=True)
        for hosts in range(2, min(tasks, len(largest_first)) + 1):
            plan = even_split(tasks, hosts)
            (larger, count), (smaller, _) = plan[0], plan[-1]
            # A host that can take a larger bucket can take a smaller one too.
            if largest_first[count - 1] >= larger and largest_first[hosts - 1] >= smaller:
                self.effort.marks.add(SearchMark.LATER_PLAN_WON)
                return self.fill(request, tasks, plan)
            if largest_first[0] >= larger:
                self.effort.marks.add(SearchMark.BUCKET_ROLLED_BACK)
        return {}

    def fill_blocks(self, request: Primary, tasks: int, block: int) -> dict[str, Held]:
        taken: dict[str, Held] = {}
        needed = tasks
        for host in self.candidates(request):
            if bucket := self.room(host, request, tasks, block, needed):
                taken[host.name] = self.host_need(request, tasks, bucket)
                needed -= bucket
                if not needed:
                    return taken
        if taken:
            self.effort.marks.add(SearchMark.BUCKET_ROLLED_BACK)
        return {}

    def room(self, host: Machine, request: Primary, tasks: int, unit: int, most: int) -> int:
        """The largest multiple of `unit` tasks, up to `most`, that the host can take."""
        held = self.books.hosts.get(host.name, NOTHING)
        free = host.totals.get(SLOTS, 0) - int(held.get(SLOTS, 0))
        largest = min(most, free) // unit * unit
        if largest <= 0:
            return 0
        if not self.too_large(host, request, tasks, largest):
            return largest
        too_large = partial(self.too_large, host, request, tasks)
        return unit * bisect_left(range(unit, largest, unit), True, key=too_large)

    def too_large(self, host: Machine, request: Primary, tasks: int, bucket: int) -> bool:
        self.effort.spend(1)
        return not self.fits_on_host(host, self.host_need(request, tasks, bucket))

    def host_causes(self, request: Primary, tasks: int) -> Causes:
        """Why each host cannot take the smallest bucket."""
        need = self.host_need(request, tasks, smallest_bucket(request.span, tasks))
        self.effort.spend(len(self.cluster.hosts) * _steps_to_look(request))
        blamed: dict[tuple[CauseKind, str], list[str]] = {}
        for host in self.cluster.hosts.values():
            if (kind := self.ruling_out(host, request)) is not None:
                faults = [(kind, "")]
            else:
                faults = self.short_on_host(host, need) + self.short_of_host_limits(host, need)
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
        if not self.cluster_limits:
            return []
        claimed = total_of(PlainAllocation(self.claimed, self.claimed_shared))
        return [
            PlainCause(CauseKind.LIMIT, limit.name)
            for limit in self.cluster_limits
            if breaks(limit.caps, self.books.limits.get(limit.name, NOTHING), claimed, need)
        ]

    def fits_on_host(self, host: Machine, need: Held) -> bool:
        if self.short_on_host(host, need):
            return False
        return not (self.host_limits and self.short_of_host_limits(host, need))

    def short_on_host(self, host: Machine, need: Held) -> list[tuple[CauseKind, str]]:
        held = self.books.hosts.get(host.name, NOTHING)
        claimed = self.claimed.get(host.name, NOTHING)
        faults = []
        for name, amount in need.items():
            if short(amount, host.totals.get(name, 0), held.get(name, 0) + claimed.get(name, 0)):
                faults.append((CauseKind.RESOURCE, name))
        return faults

    def short_of_host_limits(self, host: Machine, need: Held) -> list[tuple[CauseKind, str]]:
        instances = self.books.host_limits.get(host.name, {})
        claimed = self.claimed.get(host.name, NOTHING)
        faults = []
        for name, caps, per_host in self.host_limits:
            if breaks(caps, instances.get(name, NOTHING), claimed, need) and listed(
                host.name, per_host
            ):
                faults.append((CauseKind.HOST_LIMIT, name))
        return faults
