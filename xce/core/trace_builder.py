"""The debugger's tracer, which turns what the search does into `xce.model.traces` values."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from xce.core.allocators import block_capacity
from xce.core.gauges import Gauge, HostGauge
from xce.core.jobs import Job, JobClass
from xce.core.limits import ClusterInstance, HostInstances
from xce.core.parts import Part
from xce.core.tracing import Victims
from xce.model.decisions import Allocation, Attempted, Reason
from xce.model.hostsets import HostSet, Planes, groups_of
from xce.model.jobs import JobId
from xce.model.resreq import SpanKind
from xce.model.traces import (
    Claim,
    HostCheck,
    JobSearch,
    PartSearch,
    Plan,
    PreemptionSearch,
    SharedCheck,
    Victim,
)


class RoundTracer:
    """A tracer for one round. It keeps every attempt of the classes that `chosen` jobs are in.

    It also keeps those that could preempt one of them.
    """

    def __init__(self, chosen: Callable[[], Iterable[Job]]) -> None:
        self.attempts: dict[JobId, JobSearch] = {}
        self._chosen = chosen
        self._classes: set[JobClass] = set()
        self._running_in: set[str] = set()  # queues

    def watch(self, jobs: Iterator[Job]) -> Iterator[Job]:
        chosen = list(self._chosen())
        self._classes = {job.job_class for job in chosen}
        self._running_in = {job.spec.queue for job in chosen if job.allocation}
        return jobs

    def try_job(self, job: Job) -> "JobTracer | None":
        if job.job_class in self._classes or self._running_in.intersection(job.job_class.preempts):
            return JobTracer(job, self.attempts)
        return None


class JobTracer:
    """One job's attempt, which goes into `attempts` once it is decided."""

    part: Part  # the one entered last
    held: HostSet

    def __init__(self, job: Job, attempts: dict[JobId, JobSearch]) -> None:
        self.job = job
        self.parts: list[PartSearch] = []
        self.plans: list[Plan] = []
        self.preempting: PreemptionSearch | None = None
        self._attempts = attempts
        self._verdicts: dict[tuple[HostSet, ...], tuple[HostSet, ...]] = {}
        self._shared_use: dict[Gauge, int] = {}
        self._host_use: dict[HostGauge, Planes] = {}

    def enter(self, part: Part, held: HostSet) -> None:
        if not self.parts:
            self._note_use(part)
        self.part, self.held, self.plans = part, held, []
        host_checks = tuple(
            HostCheck(
                need.kind,
                need.name,
                need.resource,
                need.gauge.total,
                self._host_use[need.gauge],
                need.gauge.used,
                need.per_host,
                need.per_task,
            )
            for need in part.host_needs
        )
        path = part.choice, part.member
        checks = self._shared_checks(1), host_checks
        self.parts.append(PartSearch(*path, part.tasks, part.request, part.smallest, *checks))

    def plan(self, plan: Sequence[tuple[int, int]]) -> None:
        self.plans.append(Plan(tuple(plan), (), None))

    def claim(self, tasks: int, wanted: int, taken: HostSet, claimed: HostSet) -> None:
        part, plan = self.part, self.plans[-1]
        barred = part.barred(self.held)
        untaken = part.eligible & ~taken & ~barred
        short = tuple(untaken & ~need.met(tasks, self.held) for need in part.host_needs)
        # Plan after plan often meets the same verdicts, which are then kept once.
        short = self._verdicts.setdefault(short, short)
        claim = Claim(tasks, wanted, claimed, part.closed, part.unselected, taken, short, barred)
        self.plans[-1] = plan._replace(claims=(*map(_filled, plan.claims), claim))

    def rollback(self, hosts: HostSet) -> None:
        self.plans[-1] = self.plans[-1]._replace(rolled_back=hosts)

    def leave(self, outcome: Attempted) -> None:
        search, plans = self.parts[-1], self.plans
        if plans and plans[-1].rolled_back is None:
            claims = tuple(map(_filled, plans[-1].claims))
            plans[-1] = plans[-1]._replace(claims=claims)
            real = self._shared_checks(sum(claim.claimed.bit_count() for claim in claims))
            rechecks = tuple(check for check in real if check not in search.shared_checks)
            search = search._replace(rechecks=rechecks)
        elif plans and (step := task_step(self.part)):
            capacity = block_capacity(self.part, step, self.part.tasks // step, self.held)
            room = tuple((blocks * step, hosts) for blocks, hosts in groups_of(capacity))
            search = search._replace(room=room)
        self.parts[-1] = search._replace(plans=tuple(plans), outcome=outcome)

    def abandon(self, earlier: Allocation) -> None:
        self.parts[-1] = self.parts[-1]._replace(abandoned=earlier.hosts)

    def preemption(
        self, unaided: Reason, candidates: list[JobId], victims: Victims, hopeless: Reason | None
    ) -> None:
        named = tuple(Victim(*each) for each in victims)
        self.preempting = PreemptionSearch(unaided, tuple(candidates), named, hopeless)
        if victims:
            self.parts = []

    def decided(self, outcome: Attempted | str) -> None:
        if self.parts and self.parts[-1].outcome is None:
            self.parts[-1] = self.parts[-1]._replace(plans=tuple(self.plans))
        matches = self.job.job_class.matches
        self._attempts[self.job.id] = JobSearch(
            self.job.id,
            tuple(match.name for match in matches if isinstance(match, ClusterInstance)),
            tuple(match.name for match in matches if isinstance(match, HostInstances)),
            tuple(self.parts),
            outcome,
            self.preempting,
        )

    def _note_use(self, first: Part) -> None:
        """Members are charged on trial, so what others hold must be read before any is placed."""
        demand = self.job.job_class.demand
        for parts in demand.choices if demand else [[first]]:
            for part in parts:
                self._shared_use |= {need.gauge: need.gauge.used for need in part.shared_needs}
                self._host_use |= {need.gauge: need.gauge.used for need in part.host_needs}

    def _shared_checks(self, hosts: int) -> tuple[SharedCheck, ...]:
        return tuple(
            SharedCheck(
                need.kind,
                need.name,
                need.resource,
                need.gauge.total,
                self._shared_use[need.gauge],
                need.gauge.used - self._shared_use[need.gauge],
                need.wanted(self.part.tasks, hosts),
            )
            for need in self.part.shared_needs
        )


def task_step(part: Part) -> int:
    """A host may take any multiple of this many tasks. It is 0 where the span fixes the buckets."""
    if part.span is None:
        return 1
    return part.span.size if part.span.kind is SpanKind.BLOCK else 0


def _filled(claim: Claim) -> Claim:
    """Once its buckets have hosts, a claim looks no further down the order."""
    reached = (1 << claim.claimed.bit_length()) - 1
    return claim._replace(
        closed=claim.closed & reached,
        unselected=claim.unselected & reached,
        taken=claim.taken & reached,
        exclusive=claim.exclusive & reached,
        short=tuple(hosts & reached for hosts in claim.short),
    )
