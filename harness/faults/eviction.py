"""Faults in how the scheduler stops running jobs: for a lost host, and by preemption."""

from collections.abc import Iterator, Mapping

from harness.faults.planting import Faults
from xce.core.cluster import Cluster
from xce.core.core import Core
from xce.core.demands import Demand
from xce.core.jobs import Job, JobClass
from xce.core.placement import Placer
from xce.core.plugins import Hooks
from xce.core.preemption import Preemptor
from xce.core.table import JobTable
from xce.core.tracing import Victims
from xce.model.decisions import Allocation
from xce.model.events import RemoveHost
from xce.model.hostsets import HostSet
from xce.model.recordings import Snapshot

FAULTS = Faults()


@FAULTS.add(
    "lost-host-stops-one-job",
    "of the jobs on a removed host, only the first returns to PEND",
    "policy",
)
class StopsOneJob(JobTable):
    def jobs_on(self, host: HostSet) -> list[Job]:
        return super().jobs_on(host)[:1]


@FAULTS.add(
    "lost-gang-keeps-other-hosts",
    "a job that loses one of its hosts releases only that one",
    "policy",
)
class KeepsOtherHosts(JobTable):
    def remove_host(self, event: RemoveHost) -> None:
        before = len(self.pending_charges)
        super().remove_host(event)
        for at, (job_class, held, sign) in enumerate(self.pending_charges[before:], before):
            lost = (each._replace(hosts=each.hosts & self._cluster.removed) for each in held.shares)
            self.pending_charges[at] = job_class, Allocation.of(lost, dict(held.shared)), sign


@FAULTS.add(
    "restore-revives-removed-host",
    "a host that was removed before a snapshot comes back from it as a closed one",
    "snapshot",
)
class RevivesRemovedHost(Cluster):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.every |= self.removed
        self.closed |= self.removed


@FAULTS.add(
    "victim-is-needless",
    "once one candidate must go, so do all those after it",
    "policy",
)
class NeedlessVictim(Preemptor):
    def put_back(self, job_class: JobClass, demand: Demand) -> Victims:
        released = list(reversed(self._released))
        (first, why), *_ = super().put_back(job_class, demand)
        victims = released[[job.id for job in released].index(first) :]
        self._charge([job for job in victims if job not in self._released], -1)
        return [(job.id, why) for job in victims]


@FAULTS.add(
    "victim-is-tried-again",
    "a victim goes back to the picker at once, and is tried in the round that preempted it",
    "policy",
)
class VictimTriedAgain(Core):
    def preempt(self, victims: Victims, for_job: Job) -> None:
        super().preempt(victims, for_job)
        classes = {job.job_class: None for job in self.table.victims if not job.job_class.pending}
        self.table.return_victims()
        for job_class in classes:
            self.picker.offer_next(job_class, for_job.rank)


@FAULTS.add(
    "restore-hides-candidates",
    "the jobs that run in a snapshot are never preempted",
    "snapshot",
)
class HidesCandidates(Preemptor):
    def __init__(
        self, cluster: Cluster, running: Mapping[str, list[Job]], placer: Placer, hooks: Hooks
    ) -> None:
        super().__init__(cluster, running, placer, hooks)
        self._restored = {job for jobs in running.values() for job in jobs}

    def candidates(self, job_class: JobClass) -> Iterator[Job]:
        return (job for job in super().candidates(job_class) if job not in self._restored)
