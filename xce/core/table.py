"""The live jobs. Every transition of a job happens here."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from operator import attrgetter

from xce.core.cluster import Cluster
from xce.core.gates import Gates
from xce.core.jobs import ClassKey, Job, JobClass, RangeSet
from xce.core.plugins import Picker
from xce.model.decisions import Allocation
from xce.model.events import AttemptEvent, Forced, ForceStart, Kill, Modify, RemoveHost
from xce.model.fields import amended
from xce.model.hostsets import HostSet, Tenants
from xce.model.jobs import JobId, JobSpec, JobState, index_of, job_id, job_label, number_of
from xce.model.recordings import JobSnapshot, Snapshot

PEND, STARTING, RUN, GONE = JobState.PEND, JobState.STARTING, JobState.RUN, JobState.GONE

_rank = attrgetter("rank")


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
        self.gates = Gates(picker, self.is_gone)
        # By rank, for each queue that another may preempt.
        self.running: dict[str, list[Job]] = {
            name: [] for queue in snapshot.queues for name in queue.preempts
        }
        self.victims: list[Job] = []  # pending, but kept from the picker until the round ends
        self.tenants: Tenants[Job] | None = None  # good until a round starts jobs
        self._arrays: dict[JobId, dict[JobId, Job]] = {}
        self._cluster = cluster
        self._picker = picker
        self._most_classes = cluster.tuning.spare_classes
        for name, spec, *_ in snapshot.jobs:  # all first, since one may wait for a later one
            if index_of(name) is None:
                self.jobs[name] = Job(name, spec)
            else:
                self._add_element(name, spec)
        for saved in snapshot.jobs:
            self.restore(self.jobs[saved.id], saved)
        self.changes = {}

    def named(self, name: JobId) -> Sequence[Job]:
        """The job with this id, or every element of the array."""
        job = self.jobs.get(name)
        if job is not None:
            return (job,)
        return tuple(self._arrays.get(name, {}).values())

    def class_key(self, spec: JobSpec) -> ClassKey:
        gate = spec.number if spec.throttle or spec.after else -1
        return spec.request, spec.tasks, spec.user, spec.queue, spec.project, spec.exclusive, gate

    def is_gone(self, number: int) -> bool:
        """Whether the job has been submitted, and neither it nor an element is left."""
        name = job_id(number)
        return name not in self.jobs and name not in self._arrays and number in self.submitted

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
        before = None  # the elements of an array mostly share one spec, and go on sharing one
        for job in self.named(event.job):
            if job.state is PEND:
                self._picker.remove(job)
                if job.spec is not before:
                    before, after = job.spec, event.applied_to(job.spec)
                job.spec = after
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

    def remove_host(self, event: RemoveHost) -> None:
        if host := self._cluster.remove_host(event):
            for job in self.jobs_on(host):
                self._stop(job)
                self._pend(job)

    def jobs_on(self, host: HostSet) -> list[Job]:
        if self.tenants is None:
            held = ((j, j.allocation.hosts) for j in self.jobs.values() if j.allocation)
            self.tenants = Tenants(held, self._cluster.tuning.host_block)
        return [job for job in self.tenants.on(host) if job.allocation]

    def preempt(self, job: Job) -> None:
        """Return a job to PEND, unless an event has, and keep it out of this round."""
        if job.state is PEND:
            self._picker.remove(job)
        else:
            self._stop(job)
        job.state = self.changes[job.id] = PEND
        self.victims.append(job)

    def return_victims(self) -> None:
        for job in self.victims:
            self._pend(job)
        self.victims.clear()

    def reinstate(self, job: Job, state: JobState, allocation: Allocation) -> None:
        """Undo a preemption, after its round."""
        self._picker.remove(job)
        job.state = self.changes[job.id] = state
        self.adopt(job, allocation)
        self.count(job, 1)

    def count(self, job: Job, sign: int) -> None:
        """The job has started (1) or stopped (-1)."""
        if gate := job.job_class.gate:
            gate.running += sign
        if (running := self.running.get(job.spec.queue)) is not None:
            if sign > 0:
                insort(running, job, key=_rank)
            else:
                del running[bisect_left(running, job.rank, key=_rank)]

    def dispatch(self, job: Job, allocation: Allocation) -> None:
        """Start a pending job on an allocation that the caller charges."""
        self._picker.remove(job)
        job.attempt += 1
        job.allocation = allocation
        job.state = self.changes[job.id] = STARTING
        if job.job_class.counted:
            self.count(job, 1)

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
            self.count(job, 1)

    def _pend(self, job: Job) -> None:
        job.state = self.changes[job.id] = PEND
        self._classify(job)
        self._picker.add(job)

    def _stop(self, job: Job) -> None:
        if job.job_class.counted:
            self.count(job, -1)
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
        if self.gates.by_number and self.is_gone(job.spec.number):
            self.gates.job_gone(job.spec.number)

    def _classify(self, job: Job) -> None:
        spec = job.spec
        key = self.class_key(spec)
        job_class = self.classes.get(key)
        if job_class is None:
            if len(self.classes) >= self._most_classes:
                self.classes = {key: kept for key, kept in self.classes.items() if kept.pending}
                self._most_classes = 2 * len(self.classes) + self._cluster.tuning.spare_classes
            job_class = self.classes[key] = self.new_class(spec)
        job.job_class = job_class
        job.rank = -self._cluster.queues[spec.queue].priority, -spec.priority, spec.submit, job.id

    def new_class(self, spec: JobSpec) -> JobClass:
        job_class, cluster = JobClass(spec), self._cluster
        if self.running:
            job_class.preempts = tuple(dict.fromkeys(cluster.queues[spec.queue].preempts))
            job_class.counted = spec.queue in self.running
        if spec.throttle or spec.after:
            self.gates.attach(job_class, spec)
            job_class.counted = True
        if spec.exclusive and not cluster.has_exclusive:
            cluster.has_exclusive = cluster.changed = True
        return job_class

    def _add_element(self, name: JobId, spec: JobSpec) -> Job:
        job = self.jobs[name] = Job(name, spec)
        self._arrays.setdefault(job_id(spec.number), {})[name] = job
        return job

    def restore(self, job: Job, saved: JobSnapshot) -> None:
        job.attempt, job.state = saved.attempt, saved.state
        self._classify(job)
        if job.state is PEND:
            self._picker.add(job)
            return
        self.count(job, 1)
        if saved.allocation is None:
            self.unaccounted[job.id] = job
        else:
            self.adopt(job, saved.allocation)

    def _report_queue(self, job: JobId, queue: str) -> None:
        self.errors.append(f"job {job_label(job)}: unknown queue {queue!r}; the event is ignored")
