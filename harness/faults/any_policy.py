"""Faults that are wrong under any policy, while the reported usage stays the sum of the jobs."""

from harness.faults.planting import Faults
from xce.core.cluster import Cluster
from xce.core.jobs import JobClass
from xce.core.limits import ClusterInstance, Limits
from xce.core.parts import Part
from xce.core.planes import Buckets
from xce.core.table import JobTable
from xce.model.decisions import Allocation, Share
from xce.model.events import AttemptEvent, Kill, SetHostClosed, SetQueueClosed

FAULTS = Faults()


@FAULTS.add(
    "closed-host-takes-jobs",
    "a host that is closed while the scheduler runs is marked so, but still takes jobs",
    "legality",
)
class ClosedHostTakesJobs(Cluster):
    def set_host_closed(self, event: SetHostClosed) -> None:
        before = self.closed
        super().set_host_closed(event)
        self.closed &= before


@FAULTS.add(
    "gang-loses-its-rest",
    "a job whose tasks lie unevenly is dispatched with only one size of bucket",
    "legality",
)
class GangLosesItsRest(Part):
    def allocation(self, buckets: Buckets) -> Allocation:
        return super().allocation(buckets[:1])


@FAULTS.add(
    "task-rusage-taken-once",
    "an amount for each task is checked in full, but taken only once on each host",
    "legality",
)
class TaskRusageTakenOnce(Part):
    def allocation(self, buckets: Buckets) -> Allocation:
        shares, shared = super().allocation(buckets)
        once = tuple((need.name, need.wanted(1)) for need in self.host_rusage)
        return Allocation(tuple(Share(tasks, once, hosts) for tasks, _, hosts in shares), shared)


@FAULTS.add(
    "opened-queue-never-wakes",
    "a queue that is opened again keeps its jobs pending",
    "progress",
)
class OpenedQueueNeverWakes(Cluster):
    def set_queue_closed(self, event: SetQueueClosed) -> None:
        if event.closed:
            super().set_queue_closed(event)


@FAULTS.add(
    "kill-hides-lost-slot",
    "killing a running job leaves one slot of each host neither in use nor free",
    "progress",
)
class KillHidesLostSlot(JobTable):
    def kill(self, event: Kill) -> None:
        for job in self.named(event.job):
            if job.allocation:
                self._cluster.slots.resize(job.allocation.hosts, -1)
        super().kill(event)


@FAULTS.add(
    "requeue-hides-lost-licence",
    "a requeued job's shared resources are taken off the total as well as the usage",
    "progress",
)
class RequeueHidesLostLicence(JobTable):
    def requeue(self, event: AttemptEvent) -> None:
        before = len(self.pending_charges)
        super().requeue(event)
        for _, allocation, _ in self.pending_charges[before:]:
            for name, amount in allocation.shared:
                self._cluster.shared_gauge(name).total -= amount


@FAULTS.add(
    "gang-hides-lost-allowance",
    "a job on several hosts leaves its limit's caps one lower when it ends",
    "progress",
)
class GangHidesLostAllowance(Limits):
    def charge(self, job_class: JobClass, allocation: Allocation, sign: int) -> None:
        super().charge(job_class, allocation, sign)
        if sign < 0 and allocation.hosts.bit_count() > 1:
            for instance in self.match(job_class):
                for gauge in (
                    instance.caps.values() if isinstance(instance, ClusterInstance) else ()
                ):
                    gauge.total -= 1
