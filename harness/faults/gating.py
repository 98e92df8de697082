"""Faults in what holds a job back: run limits, exclusive hosts, throttles and dependencies."""

from harness.faults.planting import Faults, Side
from xce.core.core import Core
from xce.core.exclusivity import Exclusivity
from xce.core.jobs import ClassKey, Job
from xce.core.limits import Instance
from xce.core.parts import Part
from xce.core.table import JobTable
from xce.model.events import AttemptEvent
from xce.model.fields import amended
from xce.model.jobs import JobSpec, JobState, job_id
from xce.model.recordings import JobSnapshot, Snapshot

FAULTS = Faults()


@FAULTS.add(
    "run-limit-splits-class",
    "a job with a run limit is not in one class with a like job that has none",
    "policy",
)
class LimitSplitsClass(JobTable):
    def class_key(self, spec: JobSpec) -> ClassKey:
        limited = amended(spec, project=f"{spec.project} limited")
        return super().class_key(limited if spec.run_limit else spec)


@FAULTS.add(
    "snapshot-drops-run-limit",
    "a snapshot leaves out each job's run limit",
    "fixed-point",
    Side.LIVE,
)
class DropsRunLimit(Core):
    def snapshot(self) -> Snapshot:
        whole = super().snapshot()
        jobs = (job._replace(spec=amended(job.spec, run_limit=None)) for job in whole.jobs)
        return amended(whole, jobs=tuple(jobs))


@FAULTS.add(
    "exclusive-host-is-joined",
    "an exclusive job gets idle hosts, but other jobs are then placed beside it",
    "policy",
)
class HostIsJoined(Exclusivity):
    def prepare(self, part: Part, matches: tuple[Instance, ...]) -> None:
        if part.exclusive:
            super().prepare(part, matches)


@FAULTS.add(
    "restore-forgets-exclusive-hosts",
    "the exclusive jobs that run in a snapshot no longer keep others off their hosts",
    "snapshot",
)
class ForgetsExclusiveHosts(JobTable):
    def restore(self, job: Job, saved: JobSnapshot) -> None:
        if saved.state is not JobState.PEND:
            job.spec = amended(job.spec, exclusive=False)
        super().restore(job, saved)
        job.spec = saved.spec


@FAULTS.add(
    "throttle-shared-by-arrays",
    "identical throttled arrays form one class, so the first one's throttle holds back the others",
    "policy",
)
class SharedThrottle(JobTable):
    def class_key(self, spec: JobSpec) -> ClassKey:
        return super().class_key(amended(spec, number=0) if spec.throttle else spec)


@FAULTS.add(
    "throttle-misses-requeue",
    "a requeued element still counts towards its array's throttle",
    "policy",
    deep=True,
)
class ThrottleMissesRequeue(JobTable):
    def requeue(self, event: AttemptEvent) -> None:
        running = [job for job in self.named(event.job) if job.state is not JobState.PEND]
        super().requeue(event)
        for job in running:
            if job.state is JobState.PEND and job.job_class.gate:
                job.job_class.gate.running += 1


@FAULTS.add(
    "restore-resets-throttle",
    "the elements that run in a snapshot do not count towards their throttle",
    "snapshot",
)
class ResetsThrottle(JobTable):
    def restore(self, job: Job, saved: JobSnapshot) -> None:
        super().restore(job, saved)
        if job.job_class.gate:
            job.job_class.gate.running = 0


@FAULTS.add(
    "dependency-ignores-elements",
    "a job that waits for an array is released when the first element goes",
    "policy",
)
class IgnoresElements(JobTable):
    def is_gone(self, number: int) -> bool:
        awaited = number in self.gates.watching
        return (awaited and job_id(number) not in self.jobs) or super().is_gone(number)


@FAULTS.add(
    "restore-forgets-awaited-job",
    "after a snapshot, a job that had already gone is waited for again",
    "snapshot",
)
class ForgetsAwaitedJob(JobTable):
    def restore(self, job: Job, saved: JobSnapshot) -> None:
        submitted, self.submitted = self.submitted, type(self.submitted)(())
        super().restore(job, saved)
        self.submitted = submitted
