"""Faults that keep a job from starting: it is never woken, or what it needs has leaked."""

from benchmarks.zoo.correct import RoundLate, WholeHosts
from benchmarks.zoo.scheduler import FEATURES, Scheduler
from benchmarks.zoo.state import Charge, Grant, Job, Message


class _Sleeps(Scheduler):
    through = ""

    def wake(self) -> None:
        if self.event != self.through:
            super().wake()


class OpenedHostWakesNobody(_Sleeps):
    through = "open_host"


class OpenedQueueWakesNobody(_Sleeps):
    through = "open_queue"


class AddedHostWakesNobody(_Sleeps):
    through = "add_host"


class ReconfigureWakesNobody(_Sleeps):
    through = "reconfigure"


class KillWakesNobody(_Sleeps):
    through = "kill"


class ModifiedJobSleepsOn(Scheduler):
    def modify(self, job: Job, message: Message) -> None:
        asleep = job.asleep
        super().modify(job, message)
        job.asleep = asleep


class RefusedJobIsNotQueued(Scheduler):
    def stop(self, job: Job, state: str) -> None:
        super().stop(job, state)
        if self.event == "refuse":
            job.spec = job.spec | {"lost": True}

    def eligible(self, job: Job) -> bool:
        return "lost" not in job.spec and super().eligible(job)


class KilledDependencyNeverEnds(Scheduler):
    def stop(self, job: Job, state: str) -> None:
        super().stop(job, state)
        if self.event == "kill" and job.id in self.submitted:
            self.submitted.remove(job.spec["job"])


class ExactFitNeverStarts(Scheduler):
    def allows(self, charge: Charge) -> bool:
        account, amount, cap = charge
        return super().allows((account, amount, cap - (account[2] == "mem")))


class FailedPlanIsNotRetried(RoundLate):
    """A planned job whose room was taken meanwhile is never planned again."""

    features = FEATURES

    def place(self, job: Job) -> Grant | None:
        grant = None if "dropped" in job.spec else super().place(job)
        if grant is None and job.asleep:
            job.spec = job.spec | {"dropped": True}
        return grant


class _Leaks(Scheduler):
    """On one event, one kind of account is not refunded."""

    on = kind = ""
    resource: str | None = None

    def refund(self, job: Job) -> None:
        if self.event == self.on:
            job.charged = [charge for charge in job.charged if not self.leaks(charge)]
        super().refund(job)

    def leaks(self, charge: Charge) -> bool:
        kind, _, resource = charge[0]
        return kind == self.kind and self.resource in (None, resource)


class KillLeaksSlots(_Leaks):
    on, kind, resource = "kill", "host", "slots"


class RefusalLeaksSlots(_Leaks):
    on, kind, resource = "refuse", "host", "slots"


class RequeueLeaksMemory(_Leaks):
    on, kind, resource = "requeue", "host", "mem"


class KillLeaksMemory(_Leaks):
    on, kind, resource = "kill", "host", "mem"


class KillLeaksLicences(_Leaks):
    on, kind = "kill", "shared"


class HostLossLeaksLicences(_Leaks):
    on, kind = "remove_host", "shared"


class KillLeaksLimit(_Leaks):
    on, kind = "kill", "limit"


class RequeueLeaksJobLimit(_Leaks):
    on, kind, resource = "requeue", "limit", "jobs"


class RefusalLeaksHostLimit(_Leaks):
    on, kind = "refuse", "host-limit"


class PreemptionLeaksLimit(_Leaks):
    on, kind = "round", "limit"


class KillLeavesHostExclusive(_Leaks):
    on, kind = "kill", "exclusive"


class RequeueLeaksThrottle(_Leaks):
    on, kind = "requeue", "array"


class EarlyFinishLeaksSlots(Scheduler):
    """A finish that overtakes its acknowledgement frees nothing."""

    def refund(self, job: Job) -> None:
        if (self.event, job.state) != ("finish", "STARTING"):
            super().refund(job)


class ThirdHostIsNotFreed(Scheduler):
    def refund(self, job: Job) -> None:
        kept = list(job.grant.hosts)[2:]
        job.charged = [charge for charge in job.charged if charge[0][1] not in kept]
        super().refund(job)


class FailedCompoundKeepsLicences(Scheduler):
    def place_member(
        self, job: Job, member: Message, tasks: int, hosts: list[str], grant: Grant
    ) -> Grant | None:
        placed = super().place_member(job, member, tasks, hosts, grant)
        if placed is None:
            self.used.update({("shared", "", name): n for name, n in grant.shared.items()})
        return placed


class KilledJobKeepsWholeHost(_Leaks, WholeHosts):
    features = FEATURES
    on, kind = "kill", "tenants"
