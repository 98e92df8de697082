"""The state of every live job, as the controller's events leave it."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence

from attrs import define

from xce.model.events import (
    Acknowledge,
    AttemptEvent,
    Event,
    Finish,
    Forced,
    ForceStart,
    Kill,
    Modify,
    Refuse,
    Requeue,
)
from xce.model.fields import amended
from xce.model.jobs import JobId, JobSpec, JobState, index_of, job_id, number_of
from xce.model.recordings import Snapshot
from xce.model.resreq import Alternative, Compound, Member, Request, SpanKind

PEND, STARTING, RUN, GONE = JobState.PEND, JobState.STARTING, JobState.RUN, JobState.GONE


@define
class Job:
    id: JobId
    spec: JobSpec
    state: JobState = PEND
    attempt: int = 0


class Jobs:
    """It keeps no allocations. Its owner does, and releases those of `stopped` in each round."""

    def __init__(self, initial: Snapshot) -> None:
        self.live: dict[JobId, Job] = {}
        self.arrays: dict[int, dict[JobId, Job]] = {}  # by job number
        for job in initial.jobs:
            self.add(Job(job.id, job.spec, job.state, job.attempt))
        self.queues: Collection[str] = {queue.name for queue in initial.queues}
        self.submitted_earlier = initial.submitted
        self.submitted: set[int] = set()
        self.begin_round()

    def begin_round(self) -> None:
        self.changed: dict[JobId, JobState] = {}
        self.stopped: list[JobId] = []
        self.begun: dict[JobId, AttemptEvent | ForceStart] = {}  # by an event, with no dispatch
        self.errors: list[str] = []

    def apply(self, event: Event) -> bool:
        """Whether it was an event about jobs."""
        if isinstance(event, AttemptEvent):
            for job in self.named(event.job):
                self.apply_to_attempt(event, job)
        elif isinstance(event, JobSpec):
            self.submit(event)
        elif isinstance(event, Kill):
            for job in self.named(event.job):
                self.move(job, GONE)
        elif isinstance(event, Modify):
            if event.queue is None or self.knows_queue(event.queue):
                for job in self.named(event.job):
                    if job.state is PEND:
                        job.spec = modified(job.spec, event)
        elif isinstance(event, ForceStart):
            for job in self.named(event.job):
                self.begin(job, event)
        else:
            return False
        return True

    def apply_to_attempt(self, event: AttemptEvent, job: Job) -> None:
        kind = type(event)
        if job.state is PEND:
            if kind in (Acknowledge, Forced):
                self.begin(job, event)  # it runs, but nobody has said where
        elif event.attempt != job.attempt:
            return
        elif kind is Finish:
            self.move(job, GONE)
        elif kind is Acknowledge and job.state is STARTING:
            self.move(job, RUN)
        elif kind is Requeue or (kind is Refuse and job.state is STARTING):
            self.move(job, PEND)

    def begin(self, job: Job, event: AttemptEvent | ForceStart) -> None:
        if job.state is PEND and event.attempt == job.attempt + 1:
            self.start(job, RUN)
            self.begun.pop(job.id, None)  # so that they stay in the order of their events
            self.begun[job.id] = event

    def start(self, job: Job, state: JobState) -> None:
        job.attempt += 1
        job.state = self.changed[job.id] = state

    def move(self, job: Job, state: JobState) -> None:
        job.state = self.changed[job.id] = state
        if state is PEND or state is GONE:
            self.stopped.append(job.id)
        if state is GONE:
            del self.live[job.id]
            if elements := self.arrays.get(job.spec.number):
                del elements[job.id]

    def submit(self, spec: JobSpec) -> None:
        if not self.was_submitted(spec.number) and self.knows_queue(spec.queue):
            self.submitted.add(spec.number)
            for name in spec.ids():
                self.add(Job(name, spec))
                self.changed[name] = PEND

    def add(self, job: Job) -> None:
        self.live[job.id] = job
        if index_of(job.id) is not None:
            self.arrays.setdefault(job.spec.number, {})[job.id] = job

    def named(self, name: JobId) -> list[Job]:
        """The job with this id, or every element of the array with this number."""
        if name in self.live:
            return [self.live[name]]
        if index_of(name) is not None:
            return []
        return list(self.arrays.get(number_of(name), {}).values())

    def is_over(self, number: int) -> bool:
        """Whether the job has been submitted and is gone, with all its elements."""
        is_live = job_id(number) in self.live or self.arrays.get(number)
        return self.was_submitted(number) and not is_live

    def knows_queue(self, name: str) -> bool:
        if name not in self.queues:
            self.errors.append(f"unknown queue {name!r}")
        return name in self.queues

    def was_submitted(self, number: int) -> bool:
        earlier = self.submitted_earlier
        at = bisect_right(earlier, (number + 1,))
        return number in self.submitted or (at > 0 and number < earlier[at - 1][1])

    def submitted_ranges(self) -> Iterator[tuple[int, int]]:
        """The numbers that this run submitted, as a snapshot gives them."""
        numbers = self.submitted
        following = {number + 1 for number in numbers}
        return zip(sorted(numbers - following), sorted(following - numbers), strict=True)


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
    return amended(
        spec,
        request=request,
        tasks=tasks,
        min_tasks=spec.min_tasks if tasks == spec.tasks else None,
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
