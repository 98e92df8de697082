"""Reading marks off a run, in one pass over its rounds."""

from collections.abc import Iterable, Mapping, Sequence

from harness.check.marks import Mark
from harness.check.occupancy import Occupancy
from harness.reference.effort import SearchMark
from harness.reference.jobs import Jobs
from harness.targets.seam import Seen
from xce.controller.controller import initial_snapshot
from xce.model.decisions import Allocation, CauseKind, Preemption, Reason
from xce.model.events import (
    Acknowledge,
    AddHost,
    AttemptEvent,
    Event,
    Finish,
    ForceStart,
    Kill,
    Modify,
    Reconfigure,
    Refuse,
    RemoveHost,
    Requeue,
    Tick,
    UpdateHost,
)
from xce.model.jobs import JobId, JobSpec, JobState, job_id
from xce.model.observations import Observation
from xce.model.plain import Held, PlainAllocation, PlainObservation, PlainReason, plain
from xce.model.resources import Value
from xce.workload.values import Workload

BACKLOG = 20

_PENDED_ON = {
    CauseKind.QUEUE_CLOSED: Mark.PEND_QUEUE_CLOSED,
    CauseKind.SHARED: Mark.PEND_SHARED,
    CauseKind.LIMIT: Mark.PEND_LIMIT,
    CauseKind.HOST_CLOSED: Mark.PEND_HOST_CLOSED,
    CauseKind.NOT_SELECTED: Mark.PEND_NOT_SELECTED,
    CauseKind.RESOURCE: Mark.PEND_HOST_RESOURCE,
    CauseKind.HOST_LIMIT: Mark.PEND_HOST_LIMIT,
    CauseKind.TOO_FEW_HOSTS: Mark.PEND_TOO_FEW_HOSTS,
    CauseKind.WAITING: Mark.PEND_WAITING,
    CauseKind.THROTTLED: Mark.PEND_THROTTLED,
    CauseKind.EXCLUSIVE: Mark.PEND_EXCLUSIVE,
}

_IN_SNAPSHOT = {
    JobState.PEND: Mark.SNAPSHOT_PENDING,
    JobState.STARTING: Mark.SNAPSHOT_STARTING,
    JobState.RUN: Mark.SNAPSHOT_RUNNING,
}


def marks_of(
    workload: Workload,
    rounds: Iterable[tuple[Sequence[Event], Seen]],
    search_marks: Iterable[SearchMark] = (),
) -> frozenset[Mark]:
    """The marks of one run, from each round's events and observation.

    `search_marks` is what the reference model saw on the same run. It is read after the last round.
    """
    tracker = _Tracker(workload)
    occupancy = Occupancy(workload, tracker.note)
    jobs = None
    for events, seen in rounds:
        if seen.states is None:
            jobs = jobs or Jobs(initial_snapshot(workload))
            seen = seen._replace(states=_implied_states(jobs, occupancy, events, seen))
        tracker.round(events, seen)
        occupancy.round(events, seen)
    return frozenset(tracker.marks).union(Mark[mark.name] for mark in search_marks)


def _implied_states(
    jobs: Jobs, occupancy: Occupancy, events: Sequence[Event], seen: Seen
) -> dict[JobId, JobState]:
    """For a target that reports none: what the events and its decisions do to its jobs."""
    jobs.begin_round()
    for event in events:
        jobs.apply(event)
        for name in occupancy.on(event.name) if isinstance(event, RemoveHost) else ():
            if name in jobs.live and name not in jobs.stopped:
                jobs.move(jobs.live[name], JobState.PEND)
    for name, outcome in seen.decisions or ():
        job = jobs.live.get(name)
        if job and job.state is JobState.PEND and isinstance(outcome, PlainAllocation):
            jobs.start(job, JobState.STARTING)
        elif job and isinstance(outcome, Preemption):
            jobs.move(job, JobState.PEND)
    return jobs.changed


class _Tracker:
    def __init__(self, workload: Workload) -> None:
        self.marks: set[Mark] = set()
        self.snapshots = set(workload.probes.snapshots)
        self.first_hosts = {host.name for host in workload.hosts}
        self.first_count = len(workload.hosts)
        self.reported = {host.name: dict(host.attributes) for host in workload.hosts}
        self.time: int | None = None
        self.submitted: set[int] = set()
        self.arrays: set[JobId] = set()
        self.finishes: set[Finish] = set()
        self.attempts: dict[JobId, int] = {}
        self.acknowledged: dict[JobId, int] = {}  # the last attempt that was, or was forced
        # At the end of the last round:
        self.jobs: dict[JobState, set[JobId]] = {state: set() for state in _IN_SNAPSHOT}
        self.note(
            Mark.MID_ROUND_EVENT,
            any(job.quirks.mid_round for job in workload.jobs)
            or any(event.mid_round for event in workload.events),
        )

    def note(self, mark: Mark, reached: object) -> None:
        if reached:
            self.marks.add(mark)

    def is_running(self, job: JobId) -> bool:
        return job in self.jobs[JobState.RUN] or job in self.jobs[JobState.STARTING]

    def round(self, events: Sequence[Event], seen: Seen) -> None:
        self.note(Mark.SAME_TIME, seen.time == self.time)
        self.note(Mark.ONLY_TICKS, events and all(type(event) is Tick for event in events))
        self.time = seen.time
        for event in events:
            if isinstance(event, JobSpec):
                self.submission(event)
            elif isinstance(event, AttemptEvent):
                self.attempt_event(event, seen)
            elif isinstance(event, Kill | Modify | ForceStart):
                self.job_event(event, seen)
            elif isinstance(event, RemoveHost):
                self.reported.pop(event.name, None)
                self.first_hosts.discard(event.name)
            elif isinstance(event, AddHost | UpdateHost | Reconfigure):
                self.cluster_event(event, seen)
        self.decisions(seen)
        self.states(seen)

    def submission(self, spec: JobSpec) -> None:
        self.note(Mark.REPEATED_SUBMIT, spec.number in self.submitted)
        self.submitted.add(spec.number)
        if spec.array:
            self.arrays.add(job_id(spec.number))

    def attempt_event(self, event: AttemptEvent, seen: Seen) -> None:
        job = event.job
        current = event.attempt == self.attempts.get(job) and self.is_running(job)
        self.note(Mark.STALE_ATTEMPT, 0 < event.attempt < self.attempts.get(job, 0))
        if isinstance(event, Finish):
            self.note(Mark.REPEATED_FINISH, event.attempt and event in self.finishes)
            self.finishes.add(event)
            self.note(
                Mark.ENDED_BEFORE_ACK, current and self.acknowledged.get(job) != event.attempt
            )
        elif isinstance(event, Acknowledge):
            self.acknowledged[job] = event.attempt
        elif current and isinstance(event, Refuse | Requeue):
            self.marks.add(Mark.REFUSED if isinstance(event, Refuse) else Mark.REQUEUED)
            self.note(Mark.RESTARTED_AT_ONCE, (seen.states or {}).get(job) is JobState.STARTING)

    def job_event(self, event: Kill | Modify | ForceStart, seen: Seen) -> None:
        job = event.job
        pending = job in self.jobs[JobState.PEND]
        self.note(Mark.WHOLE_ARRAY_EVENT, job in self.arrays)
        if isinstance(event, Kill):
            self.note(Mark.KILLED_PENDING, pending)
            self.note(Mark.KILLED_RUNNING, self.is_running(job))
        elif isinstance(event, Modify):
            self.note(Mark.MODIFIED_PENDING, pending)
        elif pending and event.attempt == self.attempts.get(job, 0) + 1:
            state = (seen.states or {}).get(job, JobState.RUN)
            if state is not JobState.RUN:
                self.marks.add(Mark.FORCED_THEN_STOPPED)
                self.attempts[job] = event.attempt

    def cluster_event(self, event: AddHost | UpdateHost | Reconfigure, seen: Seen) -> None:
        if isinstance(event, AddHost):
            self.reported.setdefault(event.host.name, dict(event.host.attributes))
        elif isinstance(event, UpdateHost):
            self.reported.get(event.name, {}).update(event.attributes)
            held = (plain(seen).res_in_use or {}).get(event.name, {})
            self.note(Mark.HOST_SHRUNK_UNDER_USAGE, _exceeds(held, dict(event.attributes)))
        else:
            usage = plain(seen)
            shared = dict(event.shared or ())
            self.note(Mark.SHARED_LOWERED_UNDER_USAGE, _exceeds(usage.shared_in_use or {}, shared))
            if event.limits is not None:
                running = self.jobs[JobState.RUN] or self.jobs[JobState.STARTING]
                self.note(Mark.RECONFIGURED_UNDER_LOAD, running)
                caps = {f"limit={limit.name}": dict(limit.max) for limit in event.limits}
                for instance, held in (usage.limits or {}).items():
                    over = _exceeds(held, caps.get(instance.partition("/")[0], {}))
                    self.note(Mark.LIMIT_LOWERED_UNDER_USAGE, over)

    def decisions(self, seen: Seen) -> None:
        marks = self.marks
        pended = False
        for position, (job, outcome) in enumerate(seen.decisions or ()):
            if isinstance(outcome, Reason | PlainReason):
                pended = True
                self.reason(outcome)
                continue
            if isinstance(outcome, Preemption):
                continue
            self.attempts[job] = self.attempts.get(job, 0) + 1
            if position < seen.reconstructed:
                self.acknowledged[job] = self.attempts[job]
                continue
            if job in self.jobs[JobState.PEND]:
                marks.add(Mark.PEND_THEN_START)
            if pended:
                marks.add(Mark.OVERTAKING)
            if seen.reconstructed:
                marks.add(Mark.RECONSTRUCTED_BESIDE_LIVE)
            self.allocation(outcome)
        if seen.reconstructed:
            self.reconstruction(plain(seen))

    def reason(self, reason: Reason | PlainReason) -> None:
        previous = None
        for kind, _, _, choice, _ in reason.causes:
            if kind in _PENDED_ON:
                self.marks.add(_PENDED_ON[kind])
            if choice:
                self.marks.add(Mark.PEND_EVERY_CHOICE)
            if kind is CauseKind.SHARED and previous == (kind, choice):
                self.marks.add(Mark.PEND_SEVERAL_SHARED)
            previous = kind, choice

    def allocation(self, allocation: Allocation | PlainAllocation) -> None:
        if isinstance(allocation, Allocation):
            hosts = allocation.hosts
            count, added = hosts.bit_count(), hosts.bit_length() > self.first_count
        else:
            count, added = len(allocation.hosts), not self.first_hosts >= allocation.hosts.keys()
        self.note(Mark.SEVERAL_HOSTS, count > 1)
        self.note(Mark.ADDED_HOST_USED, added)

    def reconstruction(self, seen: PlainObservation) -> None:
        self.marks.add(Mark.RECONSTRUCTED)
        self.note(Mark.RECONSTRUCTED_SEVERAL, seen.reconstructed > 1)
        for _, outcome in (seen.decisions or ())[: seen.reconstructed]:
            for host in outcome.hosts if isinstance(outcome, PlainAllocation) else ():
                held = (seen.res_in_use or {}).get(host, {})
                self.note(Mark.FORCED_OVER_CAPACITY, _exceeds(held, self.reported.get(host, {})))

    def states(self, seen: Seen) -> None:
        changed = seen.states or {}
        self.note(Mark.LATE_ACK, self.jobs[JobState.STARTING].difference(changed))
        for job, now in changed.items():
            for state, jobs in self.jobs.items():
                if state is now:
                    jobs.add(job)
                else:
                    jobs.discard(job)
        self.note(Mark.BACKLOG, len(self.jobs[JobState.PEND]) >= BACKLOG)
        usage = seen.usage if isinstance(seen, Observation) else seen
        self.note(
            Mark.IDLE_LIMIT_INSTANCE, usage and usage.limits and not all(usage.limits.values())
        )
        if seen.round in self.snapshots:
            self.marks.update(mark for state, mark in _IN_SNAPSHOT.items() if self.jobs[state])


def _exceeds(held: Held, totals: Mapping[str, Value]) -> bool:
    return any(type(total) is int and held.get(name, 0) > total for name, total in totals.items())
