"""Faults in how the core applies what its controller says, and contains a plugin's error."""

from collections.abc import Sequence

from attrs import evolve

from harness.faults.planting import Faults
from xce.core.cluster import Cluster
from xce.core.core import Core
from xce.core.jobs import Job, JobClass
from xce.core.plugins import Picker
from xce.core.table import JobTable
from xce.model.decisions import Allocation
from xce.model.events import AttemptEvent
from xce.model.jobs import JobId, JobState
from xce.model.recordings import Snapshot

FAULTS = Faults()


@FAULTS.add(
    "finish-releases-twice",
    "a repeated finish releases the job's resources again",
    "accounting",
)
class FinishReleasesTwice(JobTable):
    def __init__(self, snapshot: Snapshot, cluster: Cluster, picker: Picker) -> None:
        super().__init__(snapshot, cluster, picker)
        self._releases: dict[AttemptEvent, list[tuple[JobClass, Allocation, int]]] = {}

    def finish(self, event: AttemptEvent) -> None:
        before = len(self.pending_charges)
        self.pending_charges += self._releases.get(event, ())
        super().finish(event)
        self._releases[event] = self.pending_charges[before:]


@FAULTS.add(
    "refusal-keeps-charge",
    "a refused job pends again, but what its dispatch took is not released",
    "accounting",
)
class RefusalKeepsCharge(JobTable):
    def refuse(self, event: AttemptEvent) -> None:
        before = len(self.pending_charges)
        super().refuse(event)
        del self.pending_charges[before:]


@FAULTS.add(
    "requeue-ignores-attempt",
    "a stale requeue stops the job's next attempt",
    "policy",
    deep=True,
)
class RequeueIgnoresAttempt(JobTable):
    def requeue(self, event: AttemptEvent) -> None:
        for job in self.named(event.job):
            super().requeue(evolve(event, job=job.id, attempt=job.attempt))


@FAULTS.add(
    "array-event-hits-one",
    "an event for a whole array reaches only its first element",
    "policy",
)
class ArrayEventHitsOne(JobTable):
    def named(self, name: JobId) -> Sequence[Job]:
        return super().named(name)[:1]


@FAULTS.add(
    "new-limits-miss-starting",
    "after a reconfiguration, jobs that are not yet acknowledged do not count against the limits",
    "accounting",
    deep=True,
)
class NewLimitsMissStarting(Core):
    def account(self) -> None:
        jobs = self.table.jobs
        if self.cluster.changed:
            self.table.jobs = {n: j for n, j in jobs.items() if j.state is not JobState.STARTING}
        super().account()
        self.table.jobs = jobs


@FAULTS.add(
    "plugin-error-keeps-charge",
    "a job that loses its decision to a plugin's error keeps what it was charged",
    "containment",
)
class KeepsCharge(Core):
    def charge(self, job_class: JobClass, allocation: Allocation, sign: int) -> None:
        self.cluster.charge(allocation, sign)
        for charge in self.hooks.charge:
            charge(job_class, allocation, sign)
