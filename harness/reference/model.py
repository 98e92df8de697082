"""Events and rounds."""

from collections.abc import Hashable, Sequence

from attrs import define

from harness.reference.cluster import Books, Cluster, Machine, allowances
from harness.reference.placement import place
from harness.reference.sightings import Sighting
from xce.model.decisions import Allocation
from xce.model.events import (
    Acknowledge,
    AddHost,
    AttemptEvent,
    Event,
    Finish,
    Forced,
    ForceStart,
    Kill,
    Modify,
    Reconfigure,
    Refuse,
    Requeue,
    SetHostClosed,
    SetQueueClosed,
    UpdateHost,
)
from xce.model.jobs import JobId, JobSpec, JobState, index_of, number_of
from xce.model.plain import (
    PlainAllocation,
    PlainDecision,
    PlainObservation,
    PlainReason,
    plain_outcome,
)
from xce.model.recordings import Snapshot
from xce.model.resources import Host
from xce.model.resreq import Alternative, Compound, Member, Request, SpanKind

PEND, STARTING, RUN, GONE = JobState.PEND, JobState.STARTING, JobState.RUN, JobState.GONE


@define
class Job:
    id: JobId
    spec: JobSpec
    state: JobState = PEND
    attempt: int = 0
    allocation: PlainAllocation | None = None


class ReferenceModel:
    """What a scheduler must decide, given the controller's events."""

    def __init__(self, initial: Snapshot) -> None:
        queues = {queue.name: queue for queue in initial.queues}
        self.cluster = Cluster({}, queues, initial.limits, dict(initial.shared))
        for host in initial.hosts:
            self.add_host(host)
        self.jobs = {
            job.id: Job(job.id, job.spec, job.state, job.attempt, self.spelt(job.allocation))
            for job in initial.jobs
        }
        self.submitted_earlier = [range(*numbers) for numbers in initial.submitted]
        self.submitted: set[int] = set()
        self.rounds = initial.round
        self.noticed: set[Sighting] = set()
        # Of the current round:
        self.changed: dict[JobId, JobState] = {}
        self.forced: list[tuple[Job, int]] = []
        self.errors: list[str] = []

    def round(self, time: int, events: Sequence[Event]) -> PlainObservation:
        self.rounds += 1
        self.changed, self.forced, self.errors = {}, [], []
        for event in events:
            self.apply(event)
        adopted: list[PlainDecision] = [
            (job.id, job.allocation)
            for job, attempt in self.forced
            if job.allocation and job.attempt == attempt
        ]

        books = Books()
        for job in self.jobs.values():
            if job.allocation:
                books.charge(job.allocation, allowances(self.cluster.limits, job.spec))
        decided = self.schedule(books)

        known = all(job.allocation or job.state is PEND for job in self.jobs.values())
        return PlainObservation(
            self.rounds,
            time,
            adopted + decided,
            len(adopted),
            books.hosts if known else None,
            books.shared if known else None,
            books.limits if known else None,
            self.changed,
            self.errors,
        )

    # Deciding

    def schedule(self, books: Books) -> list[PlainDecision]:
        """Try every pending job in order, and charge each one that starts."""
        decisions: list[PlainDecision] = []
        first_failures: dict[Hashable, PlainReason] = {}
        for job in sorted((job for job in self.jobs.values() if job.state is PEND), key=self.rank):
            spec = job.spec
            limits = allowances(self.cluster.limits, spec)
            for limit in limits:
                if not limit.per_host:
                    books.limits.setdefault(limit.name, {})

            outcome = place(spec, self.cluster, limits, books, self.noticed)
            job_class = spec.request, spec.tasks, spec.user, spec.queue, spec.project
            earlier = first_failures.get(job_class)
            if isinstance(outcome, PlainAllocation):
                self.start(job, STARTING, outcome)
                books.charge(outcome, limits)
                decisions.append((job.id, outcome))
                if earlier:
                    self.noticed.add(Sighting.CLASS_FITTED_AFTER_FAILING)
            elif earlier is None:
                first_failures[job_class] = outcome
                decisions.append((job.id, outcome))
            else:
                self.noticed.add(Sighting.CLASS_FAILED_AGAIN)
                if outcome != earlier:
                    self.noticed.add(Sighting.CLASS_FAILED_DIFFERENTLY)
        return decisions

    def rank(self, job: Job) -> tuple[int, ...]:
        spec = job.spec
        queue = self.cluster.queues[spec.queue]
        return -queue.priority, -spec.priority, spec.submit, spec.number, index_of(job.id) or 0

    # Job states

    def move(self, job: Job, state: JobState) -> None:
        job.state = self.changed[job.id] = state
        if state in (PEND, GONE):
            job.allocation = None
        if state is GONE:
            del self.jobs[job.id]

    def start(self, job: Job, state: JobState, allocation: PlainAllocation | None) -> None:
        job.attempt += 1
        job.allocation = allocation
        self.move(job, state)

    # Events

    def apply(self, event: Event) -> None:
        cluster = self.cluster
        match event:
            case JobSpec():
                self.submit(event)
            case AttemptEvent():
                for job in self.named(event.job):
                    self.apply_to_attempt(event, job)
            case Kill():
                for job in self.named(event.job):
                    self.move(job, GONE)
            case Modify():
                if event.queue is None or self.knows_queue(event.queue):
                    for job in self.named(event.job):
                        if job.state is PEND:
                            job.spec = modified(job.spec, event)
            case ForceStart():
                for job in self.named(event.job):
                    if job.state is PEND and event.attempt == job.attempt + 1:
                        self.start(job, RUN, self.spelt(event.allocation))
                        self.forced.append((job, job.attempt))
            case AddHost(host):
                self.add_host(host)
            case UpdateHost(name, attributes) if name in cluster.hosts:
                cluster.hosts[name].update(attributes)
            case SetHostClosed(name, closed) if name in cluster.hosts:
                cluster.hosts[name].closed = closed
            case SetQueueClosed(name, closed) if name in cluster.queues:
                cluster.queues[name] = cluster.queues[name]._replace(closed=closed)
            case Reconfigure(limits, shared):
                if limits is not None:
                    cluster.limits = limits
                if shared is not None:
                    cluster.shared = dict(shared)

    def apply_to_attempt(self, event: AttemptEvent, job: Job) -> None:
        if job.state is PEND:
            if isinstance(event, Acknowledge | Forced) and event.attempt == job.attempt + 1:
                self.start(job, RUN, None)  # it runs, but nobody has said where
        elif event.attempt == job.attempt:
            match event, job.state:
                case Acknowledge(), JobState.STARTING:
                    self.move(job, RUN)
                case (Refuse(), JobState.STARTING) | (Requeue(), _):
                    self.move(job, PEND)
                case Finish(), _:
                    self.move(job, GONE)

    def submit(self, spec: JobSpec) -> None:
        repeated = spec.number in self.submitted or any(
            spec.number in numbers for numbers in self.submitted_earlier
        )
        if not repeated and self.knows_queue(spec.queue):
            self.submitted.add(spec.number)
            for job in spec.ids():
                self.jobs[job] = Job(job, spec)
                self.changed[job] = PEND

    def add_host(self, host: Host) -> None:
        machine = Machine(host.name, dict(host.attributes), host.closed)
        self.cluster.hosts.setdefault(host.name, machine)

    def named(self, name: JobId) -> list[Job]:
        """The job with this id, or every element of the array with this number."""
        if name in self.jobs:
            return [self.jobs[name]]
        if index_of(name) is not None:
            return []
        return [job for job in self.jobs.values() if job.spec.number == number_of(name)]

    def knows_queue(self, name: str) -> bool:
        if name not in self.cluster.queues:
            self.errors.append(f"unknown queue {name!r}")
        return name in self.cluster.queues

    def spelt(self, allocation: Allocation | None) -> PlainAllocation | None:
        outcome = allocation and plain_outcome(allocation, list(self.cluster.hosts))
        return outcome if isinstance(outcome, PlainAllocation) else None


def modified(spec: JobSpec, change: Modify) -> JobSpec:
    """The spec with the given fields changed, or as it was if tasks and request would disagree."""
    request = spec.request if change.request is None else change.request
    tasks = spec.tasks if change.tasks is None else change.tasks
    if change.request is not None and change.tasks is None:
        for choice in request.choices if isinstance(request, Alternative) else [request]:
            if isinstance(choice, Compound):
                tasks = sum(member.tasks for member in choice.members)
    if not agree(request, tasks):
        return spec
    return spec._replace(
        request=request,
        tasks=tasks,
        priority=spec.priority if change.priority is None else change.priority,
        queue=spec.queue if change.queue is None else change.queue,
        project=spec.project if change.project is None else change.project,
    )


def agree(request: Request, tasks: int) -> bool:
    if isinstance(request, Alternative):
        return all(agree(choice, tasks) for choice in request.choices)
    if isinstance(request, Compound):
        members: Sequence[Member] = request.members
        return sum(count for count, _ in members) == tasks and all(
            agree(primary, count) for count, primary in members
        )
    span = request.span
    return tasks > 0 and not (span and span.kind is SpanKind.BLOCK and tasks % span.size)
