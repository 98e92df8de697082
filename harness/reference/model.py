"""A round: apply its events, add up what is held, and try every pending job in order."""

from collections.abc import Collection, Hashable, Sequence
from typing import assert_never

from harness.reference.cluster import Allowances, Books, Cluster, Machine
from harness.reference.effort import Effort, SearchMark
from harness.reference.jobs import PEND, STARTING, Job, Jobs
from harness.reference.placement import place
from xce.model.decisions import Allocation, CauseKind, Preemption
from xce.model.events import (
    AddHost,
    Event,
    ForceStart,
    Reconfigure,
    RemoveHost,
    SetHostClosed,
    SetQueueClosed,
    UpdateHost,
)
from xce.model.fields import amended
from xce.model.jobs import JobId, JobSpec, index_of
from xce.model.plain import (
    PlainAllocation,
    PlainCause,
    PlainDecision,
    PlainObservation,
    PlainReason,
    plain_outcome,
)
from xce.model.recordings import Snapshot
from xce.model.resources import Host

_PREEMPTED_FOR = {
    CauseKind.SHARED: SearchMark.PREEMPTED_FOR_SHARED,
    CauseKind.LIMIT: SearchMark.PREEMPTED_FOR_LIMIT,
    CauseKind.HOST_LIMIT: SearchMark.PREEMPTED_FOR_LIMIT,
    CauseKind.EXCLUSIVE: SearchMark.PREEMPTED_FOR_EXCLUSIVITY,
}


def class_of(spec: JobSpec) -> Hashable:
    alone = spec.number if spec.throttle or spec.after else None
    return spec.request, spec.tasks, spec.user, spec.queue, spec.project, spec.exclusive, alone


class ReferenceModel:
    """What a scheduler must decide, given the controller's events."""

    def __init__(self, initial: Snapshot, effort: Effort | None = None) -> None:
        self.effort = effort or Effort()
        queues = {queue.name: queue for queue in initial.queues}
        self.cluster = Cluster({}, queues, Allowances(initial.limits), dict(initial.shared))
        self.host_names: list[str] = []  # of every host that was ever added
        removed = set(initial.removed)
        for position, host in enumerate(initial.hosts):
            if position in removed:
                self.host_names.append(host.name)
            else:
                self.add_host(host)
        self.jobs = Jobs(initial)
        self.allocations = {
            job.id: self.expanded(job.allocation) for job in initial.jobs if job.allocation
        }
        self.rounds = initial.round
        self.decisions: list[PlainDecision] = []  # of the current round, so far

    def round(self, time: int, events: Sequence[Event]) -> PlainObservation:
        jobs = self.jobs
        self.rounds += 1
        self.decisions = []
        jobs.begin_round()
        for event in events:
            if not jobs.apply(event):
                self.configure(event)
        for name in jobs.stopped:
            self.allocations.pop(name, None)
        for name, start in jobs.begun.items():
            still_runs = name in jobs.live and jobs.live[name].state is not PEND
            if still_runs and isinstance(start, ForceStart):
                self.allocations[name] = self.expanded(start.allocation)
                self.decisions.append((name, self.allocations[name]))
        forced = len(self.decisions)

        self.effort.spend(len(events) + len(jobs.live))
        books = self.schedule()
        waiting = (job.spec for job in jobs.live.values() if job.state is PEND)
        for spec in {(spec.user, spec.queue, spec.project): spec for spec in waiting}.values():
            for limit in self.cluster.allowances.of(spec):
                if not limit.per_host:
                    books.limits.setdefault(limit.name, {})

        known = all(
            job.state is PEND or name in self.allocations for name, job in jobs.live.items()
        )
        return PlainObservation(
            self.rounds,
            time,
            self.decisions,
            forced,
            books.hosts if known else None,
            books.shared if known else None,
            books.instances() if known else None,
            jobs.changed,
            jobs.errors,
        )

    def books(self, without: Collection[JobId] = ()) -> Books:
        """What the running jobs hold."""
        books = Books()
        for name, allocation in self.allocations.items():
            self.effort.spend(len(allocation.hosts))
            if name not in without:
                self.charge(books, name)
        return books

    def charge(self, books: Books, name: JobId) -> None:
        books.charge(self.jobs.live[name].spec, self.allocations[name], self.cluster.allowances)

    def schedule(self) -> Books:
        """Try every pending job in order, and give what is held afterwards."""
        marks, books = self.effort.marks, self.books()
        running = [self.jobs.live[name] for name in self.allocations]
        first_failures: dict[Hashable, PlainReason] = {}
        # With the same books, the same question gets the same answer.
        failed_since_dispatch: set[Hashable] = set()
        pending = (job for job in self.jobs.live.values() if job.state is PEND)
        for job in sorted(pending, key=self.rank):
            spec, job_class = job.spec, class_of(job.spec)
            if job_class in failed_since_dispatch:
                marks.add(SearchMark.CLASS_FAILED_AGAIN)
                continue

            held_back = self.held_back(spec)
            outcome = held_back or place(spec, self.cluster, books, self.effort)
            may_preempt = isinstance(outcome, PlainReason) and not held_back
            if may_preempt and (victims := self.victims(spec, running)):
                for victim in victims:
                    running.remove(victim)
                    del self.allocations[victim.id]
                    self.jobs.move(victim, PEND)
                    self.decisions.append((victim.id, Preemption(job.id)))
                books = self.books()
                outcome = place(spec, self.cluster, books, self.effort)

            earlier = first_failures.get(job_class)
            match outcome:
                case PlainAllocation():
                    self.jobs.start(job, STARTING)
                    self.allocations[job.id] = outcome
                    self.charge(books, job.id)
                    self.decisions.append((job.id, outcome))
                    failed_since_dispatch.clear()
                    if earlier:
                        marks.add(SearchMark.CLASS_FITTED_AFTER_FAILING)
                case PlainReason():
                    failed_since_dispatch.add(job_class)
                    if earlier is None:
                        first_failures[job_class] = outcome
                        self.decisions.append((job.id, outcome))
                    else:
                        marks.add(SearchMark.CLASS_FAILED_AGAIN)
                        if outcome != earlier:
                            marks.add(SearchMark.CLASS_FAILED_DIFFERENTLY)
                case _:
                    assert_never(outcome)
        return books

    def held_back(self, spec: JobSpec) -> PlainReason | None:
        """Why the job is not even tried, if it is not."""
        for number in spec.after:
            self.effort.spend(1)
            if not self.jobs.is_over(number):
                return PlainReason((PlainCause(CauseKind.WAITING, str(number)),))
        if spec.throttle:
            elements = self.jobs.arrays.get(spec.number, {}).values()
            self.effort.spend(len(elements))
            if sum(element.state is not PEND for element in elements) >= spec.throttle:
                return PlainReason((PlainCause(CauseKind.THROTTLED),))
        if self.cluster.queues[spec.queue].closed:
            return PlainReason((PlainCause(CauseKind.QUEUE_CLOSED, spec.queue),))
        return None

    def victims(self, spec: JobSpec, running: list[Job]) -> list[Job]:
        """Whom to preempt for a job that does not fit: nobody, unless that lets it start."""
        below, marks = self.cluster.queues[spec.queue].preempts, self.effort.marks
        self.effort.spend(len(running) if below else 0)
        candidates = below and sorted((j for j in running if j.spec.queue in below), key=self.rank)
        if not candidates:
            return []
        released = {job.id for job in candidates}
        books = self.books(without=released)
        if isinstance(place(spec, self.cluster, books, self.effort), PlainReason):
            marks.add(SearchMark.PREEMPTION_WOULD_NOT_HELP)
            return []
        victims: list[Job] = []
        for candidate in candidates:
            self.charge(books, candidate.id)
            outcome = place(spec, self.cluster, books, self.effort)
            if isinstance(outcome, PlainReason):
                victims.append(candidate)
                books = self.books(without=released)
                marks.update(
                    _PREEMPTED_FOR[c.kind] for c in outcome.causes if c.kind in _PREEMPTED_FOR
                )
            else:
                released.remove(candidate.id)
                marks.add(SearchMark.CANDIDATE_SPARED)
                if victims:
                    marks.add(SearchMark.CANDIDATE_SPARED_AFTER_VICTIM)
        return victims

    def rank(self, job: Job) -> tuple[int, ...]:
        spec = job.spec
        queue = self.cluster.queues[spec.queue]
        return -queue.priority, -spec.priority, spec.submit, spec.number, index_of(job.id) or 0

    def configure(self, event: Event) -> None:
        cluster = self.cluster
        match event:
            case AddHost(host):
                self.add_host(host)
            case RemoveHost(name) if name in cluster.hosts:
                self.remove_host(name)
            case UpdateHost(name, attributes) if name in cluster.hosts:
                cluster.hosts[name].update(attributes)
            case SetHostClosed(name, closed) if name in cluster.hosts:
                cluster.hosts[name].closed = closed
            case SetQueueClosed(name, closed) if name in cluster.queues:
                cluster.queues[name] = amended(cluster.queues[name], closed=closed)
            case Reconfigure(limits, shared):
                if limits is not None:
                    cluster.allowances = Allowances(limits)
                if shared is not None:
                    cluster.share(shared)

    def add_host(self, host: Host) -> None:
        hosts = self.cluster.hosts
        if host.name not in hosts:
            position = len(self.host_names)
            hosts[host.name] = Machine(host.name, position, host.closed)
            hosts[host.name].update(host.attributes)
            self.host_names.append(host.name)

    def remove_host(self, host: str) -> None:
        del self.cluster.hosts[host]
        jobs, stopped = self.jobs, set(self.jobs.stopped)
        where = {name: held for name, held in self.allocations.items() if name not in stopped}
        for name, start in jobs.begun.items():
            if isinstance(start, ForceStart):
                where[name] = self.expanded(start.allocation)
        self.effort.spend(len(where))
        for name, allocation in where.items():
            job = jobs.live.get(name)
            if job and job.state is not PEND and host in allocation.hosts:
                jobs.move(job, PEND)

    def expanded(self, allocation: Allocation) -> PlainAllocation:
        outcome = plain_outcome(allocation, self.host_names)
        assert isinstance(outcome, PlainAllocation)
        return outcome
