"""One driver's run as bars: where each job ran, and why it waited."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from attrs import define

from harness.report.html.capacity import Levels
from harness.report.html.usage import PENDING, amounts_in
from harness.targets.seam import Seen
from xce.model.decisions import Allocation
from xce.model.events import Event, Finish, Kill, Modify, Refuse, Requeue
from xce.model.formatting import outcome_text
from xce.model.jobs import JobId, JobSpec, JobState, job_id, number_of
from xce.model.observations import Observation
from xce.model.plain import PlainAllocation, PlainDecision, PlainReason, plain_outcome
from xce.model.recordings import Snapshot

RECORDING = "recording"  # as a side, which has no states of its own

# Beyond any of these, only the number of pending jobs is drawn.
_MAX_HOSTS = 100
_MAX_WAITING = 12  # at once
_MAX_WAITS = 2000
_STOPS: dict[type, JobState] = {
    Finish: JobState.GONE,
    Refuse: JobState.PEND,
    Requeue: JobState.PEND,
}


@define(eq=False)
class Bar:
    job: JobId
    spec: JobSpec | None
    what: Allocation | PlainAllocation | str  # where it ran, or why it waited
    start: int
    end: int | None = None
    followed: bool = False  # the replay took it from the recording, against its own decision


class Track:
    """A step is a round's place among those that are drawn. All earlier rounds are step 0."""

    def __init__(self, name: str, initial: Snapshot) -> None:
        self.name = name
        self.jobs = len(initial.jobs)
        self.levels = Levels()
        self.runs: dict[Bar, None] = {}
        self.waits: list[Bar] | None = [] if len(initial.hosts) <= _MAX_HOSTS else None
        self._running: dict[JobId, Bar] = {}
        self._waiting: dict[JobId, Bar] = {}
        self._started: list[Bar] = []  # in the last round
        self._specs = {job.id: job.spec for job in initial.jobs}
        self._pending = {job.id for job in initial.jobs if job.state is JobState.PEND}
        self._attempts = Counter({job.id: job.attempt for job in initial.jobs})
        self._arrays: dict[int, list[JobId]] = {}
        for job in initial.jobs:
            self._arrays.setdefault(number_of(job.id), []).append(job.id)
            if job.allocation:
                self._start(Bar(job.id, job.spec, job.allocation, 0))

    def round(self, step: int, events: Sequence[Event], seen: Seen) -> list[Bar]:
        """Take in a round, and return its dispatches."""
        implied = self._take(events)
        states = implied if seen.states is None or self.name == RECORDING else seen.states
        for job, state in states.items():
            if state is JobState.PEND:
                self._stop(job, step)
                self._pending.add(job)
            else:
                self._pending.discard(job)
                if state is JobState.GONE:
                    self._stop(job, step)
                    self._specs.pop(job, None)
        self._started = [
            Bar(job, self._specs.get(job), outcome, step)
            for job, outcome in seen.decisions or ()
            if isinstance(outcome, Allocation | PlainAllocation)
        ]
        for bar in self._started:
            self._attempts[bar.job] += 1
            self._start(bar)
        self.levels.set(step, amounts_in(seen) | {PENDING: len(self._pending)})
        if self.waits is not None:
            self._wait(step, seen, self.waits)
        return self._started

    def follow(self, step: int, recorded: Iterable[Bar]) -> None:
        """From this step, let these dispatches stand in place of the last round's own."""
        given = {bar.job: bar for bar in recorded}
        for own in self._started:
            if own.job in given and given[own.job].what == own.what:
                del given[own.job]
            else:
                self._stop(own.job, step)
                self._pending.add(own.job)
        for bar in given.values():
            self._start(Bar(bar.job, bar.spec, bar.what, step, followed=True))

    def _start(self, bar: Bar) -> None:
        self._stop(bar.job, bar.start)
        self._pending.discard(bar.job)
        self._running[bar.job] = bar
        self.runs[bar] = None

    def _stop(self, job: JobId, step: int) -> None:
        if bar := self._running.pop(job, None):
            bar.end = step
            if step == bar.start:
                del self.runs[bar]

    def _take(self, events: Sequence[Event]) -> Mapping[JobId, JobState]:
        """Note what jobs ask for. Return the changes to assume of a side that reports none."""
        states: dict[JobId, JobState] = {}
        for event in events:
            if isinstance(event, JobSpec):
                if event.number not in self._arrays:
                    self._arrays[event.number] = names = event.ids()
                    self.jobs += len(names)
                    self._specs |= dict.fromkeys(names, event)
                    states |= dict.fromkeys(names, JobState.PEND)
            elif isinstance(event, Modify | Kill | Finish | Refuse | Requeue):
                for job in self._named(event.job):
                    if isinstance(event, Modify):
                        if job in self._pending or states.get(job) is JobState.PEND:
                            self._specs[job] = event.applied_to(self._specs[job])
                    elif isinstance(event, Kill):
                        states[job] = JobState.GONE
                    elif job in self._running and event.attempt >= self._attempts[job]:
                        states.setdefault(job, _STOPS[type(event)])
        return states

    def _named(self, name: JobId) -> list[JobId]:
        whole = name == job_id(number_of(name))
        jobs = self._arrays.get(number_of(name), ()) if whole else (name,)
        return [job for job in jobs if job in self._specs]

    def _wait(self, step: int, seen: Seen, waits: list[Bar]) -> None:
        if len(self._pending) > _MAX_WAITING or len(waits) > _MAX_WAITS:
            self.waits = None
            return
        reasons = {}
        if self._pending:
            for job, outcome in plain_decisions(seen):
                if isinstance(outcome, PlainReason):
                    reasons[self._class_of(job)] = outcome_text(outcome).removeprefix("PEND ")
        now = {job: reasons.get(self._class_of(job), "") for job in sorted(self._pending)}
        for job, bar in list(self._waiting.items()):
            if now.get(job) != bar.what:
                self._waiting.pop(job).end = step
                if step == bar.start:
                    waits.remove(bar)
        for job, reason in now.items():
            if job not in self._waiting:
                self._waiting[job] = Bar(job, self._specs.get(job), reason, step)
                waits.append(self._waiting[job])

    def _class_of(self, job: JobId) -> object:
        spec = self._specs.get(job)
        return (spec.request, spec.tasks, spec.user, spec.queue, spec.project) if spec else job


def plain_decisions(seen: Seen) -> Sequence[PlainDecision]:
    if isinstance(seen, Observation):
        return [(job, plain_outcome(outcome, seen.hosts)) for job, outcome in seen.decisions]
    return seen.decisions or ()
