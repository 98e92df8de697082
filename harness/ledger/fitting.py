"""Whether a job surely fits: whichever hosts a scheduler prefers, and however it rounds.

It errs one way only. A job that it says no to may fit, but no correct scheduler is unable to
place one that it says yes to.
"""

from collections.abc import Sequence
from math import ceil

from attrs import define

from harness.ledger.amounts import HostAmounts, above
from harness.ledger.ledger import Dispatch, Ledger
from harness.ledger.requests import exceeds_request
from harness.reference.cluster import Allowance
from xce.model.hostsets import HostSet, groups_of, planes_of
from xce.model.jobs import JobSpec
from xce.model.resources import JOBS, SLOTS
from xce.model.resreq import Member, Per, Primary, SpanKind, choices_of, members_of

_NOTHING_HELD = HostAmounts()


@define
class Habits:
    """What a run has shown of its scheduler. Until then it may want whole hosts for any job."""

    rounds_up: bool = False  # it gave some job more than was asked
    shares_hosts: bool = False  # it put a job beside another
    exact_up_to: int = 0  # 1 once it gave a serial job part of a host, and 2 for a parallel job

    def learn(self, dispatch: Dispatch, ledger: Ledger) -> None:
        if dispatch.job is None or dispatch.forced or self.rounds_up:
            return
        spec = dispatch.job.spec
        if spec.exclusive:
            return
        self.rounds_up = exceeds_request(spec, dispatch.parts)
        if self.exact_up_to == 2 and self.shares_hosts:
            return
        for held, hosts in dispatch.parts:
            own = planes_of([(ceil(held[SLOTS]), hosts)])
            if above(ledger.cluster.totals(SLOTS)[0], own, hosts):
                self.exact_up_to = max(self.exact_up_to, min(spec.tasks, 2))
            if ledger.hosts.first_above(SLOTS, own, hosts) is not None:
                self.shares_hosts = True

    def may_round(self, spec: JobSpec) -> bool:
        return self.rounds_up or spec.exclusive or self.exact_up_to < min(spec.tasks, 2)


def surely_fits(spec: JobSpec, ledger: Ledger, habits: Habits, once_idle: bool = False) -> bool:
    """In what is free now or, `once_idle`, in the cluster with nothing running."""
    if ledger.cluster.queues[spec.queue].closed:
        return False
    fit = _Fit(spec, ledger, habits, once_idle)
    return any(fit.has_room(members_of(choice, spec.tasks)) for choice in choices_of(spec.request))


class _Fit:
    def __init__(self, spec: JobSpec, ledger: Ledger, habits: Habits, once_idle: bool) -> None:
        self._cluster = cluster = ledger.cluster
        self._held = _NOTHING_HELD if once_idle else ledger.hosts
        self._shared = {} if once_idle else ledger.shared
        self._used = {} if once_idle else ledger.limits
        self._used_on_hosts = {} if once_idle else ledger.host_limits
        self._limits = cluster.allowances.of(spec)
        self._may_round = habits.may_round(spec)
        self._hosts = cluster.open
        if not once_idle:
            self._hosts = ledger.exclusive.with_room(JOBS, 0, (), self._hosts)
        if self._may_round or not habits.shares_hosts:
            self._hosts = self._held.with_room(SLOTS, 0, (), self._hosts)

    def has_room(self, members: Sequence[Member]) -> bool:
        """For each member, even after the others have taken the hosts that suit it best."""
        reaches = [self._reach(*member) for member in members]
        spreads = [min(_most_hosts(*members[at]), on.bit_count()) for at, on in enumerate(reaches)]
        for member, (tasks, request) in enumerate(members):
            own = self._room(tasks, request, _unit(tasks, request), reaches[member])
            others = (other for other in range(len(members)) if other != member)
            lost = sum(min(spreads[other], (reaches[other] & own).bit_count()) for other in others)
            if not self._has_hosts(tasks, request, own, lost):
                return False
        most: dict[str, float] = {JOBS: 1}
        for (tasks, request), hosts, spread in zip(members, reaches, spreads, strict=True):
            for name, amount in self._most_taken(tasks, request, hosts, spread).items():
                most[name] = most.get(name, 0) + amount
        budgets = [(self._cluster.shared, self._shared)]
        budgets += ((a.caps, self._used.get(a.name, {})) for a in self._limits if not a.per_host)
        return not any(
            most.get(name) and most[name] + used.get(name, 0) > cap
            for caps, used in budgets
            for name, cap in caps.items()
        )

    def _has_hosts(self, tasks: int, request: Primary, usable: HostSet, lost: int) -> bool:
        """Whether some even split of the tasks has its hosts."""
        unit, hosts = _unit(tasks, request), 1
        if request.span and request.span.kind is not SpanKind.BLOCK:
            unit = min(tasks, request.span.size) if request.span.kind is SpanKind.PTILE else tasks
            hosts = _most_hosts(tasks, request)
        units = _ceil(tasks, unit)
        while hosts + lost <= usable.bit_count():
            each = _ceil(units, hosts)
            if self._room(tasks, request, each * unit, usable).bit_count() >= hosts + lost:
                return True
            if each == 1:
                break
            hosts = _ceil(units, each - 1)
        return False

    def _reach(self, tasks: int, request: Primary) -> HostSet:
        """The hosts that it could ever take.

        What is held does not narrow them. If it did, a job could come to fit by another's start,
        after the scheduler had rightly passed it over.
        """
        cluster, hosts = self._cluster, self._cluster.open
        for name, amount in self._need(tasks, request, 1).items():
            hosts = _NOTHING_HELD.with_room(name, amount, cluster.totals(name)[0], hosts)
        return cluster.selected(request, hosts)

    def _room(self, tasks: int, request: Primary, bucket: int, hosts: HostSet) -> HostSet:
        """Those of `hosts` that can take `bucket` of the request's `tasks` now."""
        cluster, need = self._cluster, self._need(tasks, request, bucket)
        hosts &= self._hosts
        for name, amount in need.items():
            hosts = self._held.with_room(name, amount, cluster.totals(name)[0], hosts)
        for limit in self._limits:
            if capped := limit.per_host and hosts & cluster.listed(limit.per_host):
                hosts ^= capped ^ self._within(limit, need | {JOBS: 1}, capped)
        return hosts

    def _need(self, tasks: int, request: Primary, bucket: int) -> dict[str, int]:
        need = {SLOTS: bucket}
        for name, amount, per in request.rusage:
            if amount and name not in self._cluster.shared:
                need[name] = _per_task(amount, per, tasks) * bucket or amount
        return need

    def _within(self, limit: Allowance, need: dict[str, int], hosts: HostSet) -> HostSet:
        used = self._used_on_hosts.get(limit.name, _NOTHING_HELD)
        for name, cap in limit.caps.items():
            if name in need:
                hosts = used.with_room(name, need[name], planes_of([(cap, hosts)]), hosts)
            if self._may_round:
                hosts &= ~sum(on for total, on in self._kinds(name) if total > cap)
        return hosts

    def _most_taken(self, tasks: int, request: Primary, on: HostSet, spread: int) -> dict[str, int]:
        """The most that a member can take in all, if it lies on up to `spread` of these hosts."""
        most = {SLOTS: tasks}
        for name, amount, per in request.rusage:
            if name in self._cluster.shared:
                most[name] = amount * (tasks if per is Per.TASK else 1)
            else:
                most[name] = _per_task(amount, per, tasks) * tasks or amount * spread
        for name in {name for limit in self._limits if self._may_round for name in limit.caps}:
            left, whole = spread, 0
            for total, hosts in reversed(self._kinds(name)):
                count = min(left, (hosts & on).bit_count())
                left, whole = left - count, whole + count * total
            most[name] = max(most.get(name, 0), whole)
        return most

    def _kinds(self, resource: str) -> list[tuple[int, HostSet]]:
        return groups_of(self._cluster.totals(resource)[0])


def _per_task(amount: int, per: Per, tasks: int) -> int:
    """Zero for an amount that is taken once on each host."""
    return amount if per is Per.TASK else _ceil(amount, tasks) if per is Per.JOB else 0


def _unit(tasks: int, request: Primary) -> int:
    """The fewest tasks that a host may be given."""
    span = request.span
    if span is None:
        return 1
    return tasks if span.kind is SpanKind.HOSTS else tasks % span.size or span.size


def _most_hosts(tasks: int, request: Primary) -> int:
    span = request.span
    if span is None:
        return tasks
    return 1 if span.kind is SpanKind.HOSTS else _ceil(tasks, span.size)


def _ceil(amount: int, parts: int) -> int:
    return -(-amount // parts)
