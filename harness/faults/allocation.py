"""Faults in the search for an allocation, and in the reason that it gives for failing."""

from collections.abc import Callable

from attrs import evolve

from harness.faults.planting import Faults
from xce.core.allocators import ParallelAllocator, fill
from xce.core.demands import Demand
from xce.core.jobs import Job, JobClass
from xce.core.limits import Instance, Limits
from xce.core.parts import Part
from xce.core.picker import FcfsPicker
from xce.core.placement import NoFit, Placer
from xce.core.planes import Buckets, first_hosts
from xce.core.tracing import SearchTrace
from xce.model.decisions import Allocation, Cause, CauseKind, Reason
from xce.model.hostsets import HostSet

FAULTS = Faults()


@FAULTS.add(
    "shared-check-stops-early",
    "the shared check names only the first resource or limit that is short",
    "policy",
)
class SharedCheckStopsEarly(Part):
    def shared_causes(self, hosts: int) -> list[Cause]:
        return super().shared_causes(hosts)[:1]


@FAULTS.add(
    "reason-stale",
    "a class that fails again keeps the reason of its earlier failure",
    "policy",
)
class StaleReason(Placer):
    def __init__(self, charge: Callable[[JobClass, Allocation, int], None]) -> None:
        super().__init__(charge)
        self._reasons: dict[JobClass, Reason] = {}

    def place(
        self, job_class: JobClass, demand: Demand, trace: SearchTrace | None
    ) -> Allocation | NoFit:
        outcome = super().place(job_class, demand, trace)
        if isinstance(outcome, NoFit):
            return evolve(outcome, reason=self._reasons.setdefault(job_class, outcome.reason))
        self._reasons.pop(job_class, None)
        return outcome


@FAULTS.add(
    "reason-empty",
    "a job pends with no reason when every host could take a bucket, but there are too few",
    "policy",
)
class EmptyReason(Part):
    def host_causes(self, held: HostSet) -> list[Cause]:
        causes = super().host_causes(held)
        return [] if causes[0].kind is CauseKind.TOO_FEW_HOSTS else causes


@FAULTS.add(
    "reason-duplicated",
    "a parallel job's causes are added once for each plan that fails",
    "policy",
)
class DuplicatedReason(Part):
    def host_causes(self, held: HostSet) -> list[Cause]:
        plans = 1 if self.span else min(self.tasks, self.eligible.bit_count() or 1)
        return super().host_causes(held) * plans


@FAULTS.add(
    "alternative-overwrites-reasons",
    "each choice of an alternative overwrites the reason of the one before",
    "policy",
)
class AlternativeOverwrites(Placer):
    def place(
        self, job_class: JobClass, demand: Demand, trace: SearchTrace | None
    ) -> Allocation | NoFit:
        outcome = super().place(job_class, demand, trace)
        if isinstance(outcome, Allocation):
            return outcome
        causes = outcome.reason.causes
        last = tuple(cause for cause in causes if cause.choice == causes[-1].choice)
        return evolve(outcome, reason=Reason(last))


@FAULTS.add(
    "plan-leaks-claims",
    "the hosts that a failed plan claimed stay taken for the plans after it",
    "policy",
)
class PlanLeaksClaims(ParallelAllocator):
    def allocate(self, part: Part, held: HostSet, trace: SearchTrace | None) -> Buckets | int:
        if part.span:
            return super().allocate(part, held, trace)
        eligible, buckets = part.eligible, Buckets()
        for hosts in range(1, min(part.tasks, eligible.bit_count()) + 1):
            small, large = divmod(part.tasks, hosts)
            plan = [pair for pair in ((small + 1, large), (small, hosts - large)) if pair[1]]
            if buckets := fill(part, plan, held, trace):
                break
            tasks, wanted = plan[0]
            roomy = part.room(tasks, held)
            part.eligible ^= first_hosts(roomy, wanted) if roomy.bit_count() > wanted else roomy
        part.eligible = eligible
        return buckets or part.tasks


@FAULTS.add(
    "member-leaks-claims",
    "when a later member of a compound fails, the first one's claims are not given back",
    "accounting",
)
class MemberLeaksClaims(Placer):
    def place_members(
        self, job_class: JobClass, parts: list[Part], trace: SearchTrace | None
    ) -> Allocation | NoFit:
        outcome = super().place_members(job_class, parts, trace)
        if isinstance(outcome, NoFit):
            first = self.place_part(parts[0], 0, None)
            if isinstance(first, Allocation):
                self._charge(job_class, first, 1)
        return outcome


@FAULTS.add(
    "limit-checks-one-host",
    "a cluster-wide limit is checked against what one host takes, never the winner's real total",
    "accounting",
    deep=True,
)
class LimitChecksOneHost(Part):
    def shared_causes(self, hosts: int) -> list[Cause]:
        return super().shared_causes(1)


@FAULTS.add(
    "compound-counts-twice",
    "two members on one host count as two jobs against a host-scoped limit",
    "policy",
    deep=True,
)
class CompoundCountsTwice(Limits):
    def prepare(self, part: Part, matches: tuple[Instance, ...]) -> None:
        super().prepare(part, matches)
        for need in part.host_needs:
            need.once_per_job = False


@FAULTS.add(
    "order-ignores-submit-time",
    "jobs of one priority go by id, as if ids always rose with time",
    "policy",
)
class OrderIgnoresSubmitTime(FcfsPicker):
    def add(self, job: Job) -> None:
        queue_priority, priority, _, name = job.rank
        job.rank = queue_priority, priority, 0, name
        super().add(job)
