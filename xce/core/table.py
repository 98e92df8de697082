"""The live jobs. Every transition of a job happens here."""

from collections.abc import Sequence

from xce.core.cluster import Cluster
from xce.core.jobs import ClassKey, Job, JobClass, RangeSet
from xce.core.plugins import Picker
from xce.model.decisions import Allocation
from xce.model.events import AttemptEvent, Forced, ForceStart, Kill, Modify
from xce.model.fields import amended
from xce.model.jobs import JobId, JobSpec, JobState, index_of, job_id, job_label, number_of
from xce.model.recordings import JobSnapshot, Snapshot

PEND, STARTING, RUN, GONE = JobState.PEND, JobState.STARTING, JobState.RUN, JobState.GONE

# A class outlives its jobs, to save preparing it again, until there are this many more.
_SPARE_CLASSES = 4096


class JobTable:
    """The live jobs by id and by class, with one method for each event about a job."""

    def __init__(self, snapshot: Snapshot, cluster: Cluster, picker: Picker) -> None:
        self.jobs: dict[JobId, Job] = {}
        self.classes: dict[ClassKey, JobClass] = {}
        self.unaccounted: dict[JobId, Job] = {}  # running, on an allocation that we do not know
        self.pending_charges: list[tuple[JobClass, Allocation, int]] = []  # starts 1, ends -1
        self.changes: dict[JobId, JobState] = {}
        self.errors: list[str] = []
        self.submitted = RangeSet(snapshot.submitted)
        self._arrays: dict[JobId, dict[JobId, Job]] = {}
        self._cluster = cluster
        self._picker = picker
        self._most_classes = _SPARE_CLASSES
        for saved in snapshot.jobs:
            self._restore(saved)
        self.changes = {}

    def named(self, name: JobId) -> Sequence[Job]:
        """The job with this id, or every element of the array."""
        job = self.jobs.get(name)
        if job is not None:
            return (job,)
        return tuple(self._arrays.get(name, {}).values())

    def class_key(self, spec: JobSpec) -> ClassKey:
        return spec.request, spec.tasks, spec.user, spec.queue, spec.project

    def submit(self, spec: JobSpec) -> None:
        if spec.queue not in self._cluster.queues:
            self._report_queue(job_id(spec.number), spec.queue)
        elif not self.submitted.add(spec.number):
            return
        elif spec.array:
            element = amended(spec, array=())
            for name in spec.ids():
                self._pend(self._add_element(name, element))
        else:
            name = job_id(spec.number)
            job = self.jobs[name] = Job(name, spec)
            self._pend(job)

    def modify(self, event: Modify) -> None:
        if event.queue is not None and event.queue not in self._cluster.queues:
            self._report_queue(event.job, event.queue)
            return
        for job in self.named(event.job):
            if job.state is PEND:
                self._picker.remove(job)
                job.spec = event.applied_to(job.spec)
                self._classify(job)
                self._picker.add(job)

    def acknowledge(self, event: AttemptEvent) -> None:
        for job in self.named(event.job):
            if job.state is PEND:
                self._force(job, event.attempt, None)
            elif job.state is STARTING and job.attempt == event.attempt:
                job.state = self.changes[job.id] = RUN

    def refuse(self, event: AttemptEvent) -> None:
        for job in self.named(event.job):
            if job.state is STARTING and job.attempt == event.attempt:
                self._stop(job)
                self._pend(job)

    def requeue(self, event: AttemptEvent) -> None:
        for job in self.named(event.job):
            if job.state is not PEND and job.attempt == event.attempt:
                self._stop(job)
                self._pend(job)

    def finish(self, event: AttemptEvent) -> None:
        for job in self.named(event.job):
            if job.state is not PEND and job.attempt == event.attempt:
                self._stop(job)
                self._drop(job)

    def kill(self, event: Kill) -> None:
        for job in self.named(event.job):
            if job.state is PEND:
                self._picker.remove(job)
            else:
                self._stop(job)
            self._drop(job)

    def force(self, event: Forced | ForceStart) -> None:
        allocation = event.allocation if isinstance(event, ForceStart) else None
        for job in self.named(event.job):
            if job.state is PEND:
                self._force(job, event.attempt, allocation)

    def dispatch(self, job: Job, allocation: Allocation) -> None:
        """Start a pending job on an allocation that the caller charges."""
        self._picker.remove(job)
        job.attempt += 1
        job.allocation = allocation
        job.state = self.changes[job.id] = STARTING

    def withdraw(self, job: Job) -> None:
        """Undo a dispatch."""
        job.attempt -= 1
        self._stop(job)
        self._pend(job)

    def adopt(self, job: Job, allocation: Allocation) -> None:
        """Learn where a running job runs. The next accounting step charges it."""
        self.unaccounted.pop(job.id, None)
        job.allocation, job.forced_onto = allocation, None
        self.pending_charges.append((job.job_class, allocation, 1))

    def _force(self, job: Job, attempt: int, allocation: Allocation | None) -> None:
        if attempt == job.attempt + 1:
            self._picker.remove(job)
            job.attempt = attempt
            job.forced_onto = allocation
            job.state = self.changes[job.id] = RUN
            self.unaccounted[job.id] = job

    def _pend(self, job: Job) -> None:
        job.state = self.changes[job.id] = PEND
        self._classify(job)
        self._picker.add(job)

    def _stop(self, job: Job) -> None:
        if job.allocation is None:
            del self.unaccounted[job.id]
        else:
            self.pending_charges.append((job.job_class, job.allocation, -1))
            job.allocation = None

    def _drop(self, job: Job) -> None:
        job.state = self.changes[job.id] = GONE
        del self.jobs[job.id]
        if self._arrays and (array := job_id(number_of(job.id))) in self._arrays:
            del self._arrays[array][job.id]
            if not self._arrays[array]:
                del self._arrays[array]

    def _classify(self, job: Job) -> None:
        spec = job.spec
        key = self.class_key(spec)
        job_class = self.classes.get(key)
        if job_class is None:
            if len(self.classes) >= self._most_classes:
                self.classes = {key: kept for key, kept in self.classes.items() if kept.pending}
                self._most_classes = 2 * len(self.classes) + _SPARE_CLASSES
            job_class = self.classes[key] = JobClass(spec)
        job.job_class = job_class
        job.rank = -self._cluster.queues[spec.queue].priority, -spec.priority, spec.submit, job.id

    def _add_element(self, name: JobId, spec: JobSpec) -> Job:
        job = self.jobs[name] = Job(name, spec)
        self._arrays.setdefault(job_id(spec.number), {})[name] = job
        return job

    def _restore(self, saved: JobSnapshot) -> None:
        if index_of(saved.id) is None:
            job = self.jobs[saved.id] = Job(saved.id, saved.spec)
        else:
            job = self._add_element(saved.id, saved.spec)
        job.attempt, job.state = saved.attempt, saved.state
        self._classify(job)
        if job.state is PEND:
            self._picker.add(job)
        elif saved.allocation is None:
            self.unaccounted[job.id] = job
        else:
            self.adopt(job, saved.allocation)

    def _report_queue(self, job: JobId, queue: str) -> None:
        self.errors.append(f"job {job_label(job)}: unknown queue {queue!r}; the event is ignored")
