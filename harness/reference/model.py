"""A round: apply its events, add up what is held, and try every pending job in order."""

from collections.abc import Hashable, Sequence
from typing import assert_never

from harness.reference.cluster import Books, Cluster, Machine, allowances
from harness.reference.effort import Effort, SearchMark
from harness.reference.jobs import PEND, STARTING, Job, Jobs
from harness.reference.placement import place
from xce.model.decisions import Allocation
from xce.model.events import (
    AddHost,
    Event,
    ForceStart,
    Reconfigure,
    SetHostClosed,
    SetQueueClosed,
    UpdateHost,
)
from xce.model.fields import amended
from xce.model.jobs import index_of
from xce.model.plain import (
    PlainAllocation,
    PlainDecision,
    PlainObservation,
    PlainReason,
    plain_outcome,
)
from xce.model.recordings import Snapshot
from xce.model.resources import Host


class ReferenceModel:
    """What a scheduler must decide, given the controller's events."""

    def __init__(self, initial: Snapshot, effort: Effort | None = None) -> None:
        self.effort = effort or Effort()
        queues = {queue.name: queue for queue in initial.queues}
        self.cluster = Cluster({}, queues, initial.limits, dict(initial.shared))
        self.host_names: list[str] = []
        for host in initial.hosts:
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
        books = Books()
        for name, allocation in self.allocations.items():
            self.effort.spend(len(allocation.hosts))
            books.charge(allocation, allowances(self.cluster.limits, jobs.live[name].spec))
        self.schedule(books)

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
            books.limits if known else None,
            jobs.changed,
            jobs.errors,
        )

    def schedule(self, books: Books) -> None:
        """Try every pending job in order, and charge each one that starts."""
        marks = self.effort.marks
        first_failures: dict[Hashable, PlainReason] = {}
        # With the same books, the same question gets the same answer.
        failed_since_dispatch: set[Hashable] = set()
        pending = (job for job in self.jobs.live.values() if job.state is PEND)
        for job in sorted(pending, key=self.rank):
            spec = job.spec
            job_class = spec.request, spec.tasks, spec.user, spec.queue, spec.project
            if job_class in failed_since_dispatch:
                marks.add(SearchMark.CLASS_FAILED_AGAIN)
                continue
            limits = allowances(self.cluster.limits, spec)
            for limit in limits:
                if not limit.per_host:
                    books.limits.setdefault(limit.name, {})

            outcome = place(spec, self.cluster, limits, books, self.effort)
            earlier = first_failures.get(job_class)
            match outcome:
                case PlainAllocation():
                    self.jobs.start(job, STARTING)
                    self.allocations[job.id] = outcome
                    books.charge(outcome, limits)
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

    def rank(self, job: Job) -> tuple[int, ...]:
        spec = job.spec
        queue = self.cluster.queues[spec.queue]
        return -queue.priority, -spec.priority, spec.submit, spec.number, index_of(job.id) or 0

    def configure(self, event: Event) -> None:
        cluster = self.cluster
        match event:
            case AddHost(host):
                self.add_host(host)
            case UpdateHost(name, attributes) if name in cluster.hosts:
                cluster.hosts[name].update(attributes)
            case SetHostClosed(name, closed) if name in cluster.hosts:
                cluster.hosts[name].closed = closed
            case SetQueueClosed(name, closed) if name in cluster.queues:
                cluster.queues[name] = amended(cluster.queues[name], closed=closed)
            case Reconfigure(limits, shared):
                if limits is not None:
                    cluster.limits = limits
                if shared is not None:
                    cluster.shared = dict(shared)

    def add_host(self, host: Host) -> None:
        hosts = self.cluster.hosts
        if host.name not in hosts:
            hosts[host.name] = Machine(host.name, len(hosts), dict(host.attributes), host.closed)
            self.host_names.append(host.name)

    def expanded(self, allocation: Allocation) -> PlainAllocation:
        outcome = plain_outcome(allocation, self.host_names)
        assert isinstance(outcome, PlainAllocation)
        return outcome
