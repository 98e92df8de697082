"""One side's run as bars: each job's waits and attempts, and the reasons for the waits.

A step is a round's place among those that are drawn, so an earlier round's is negative.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TypeAlias, assert_never

from attrs import Factory, define, evolve, frozen

from harness.report.html.usage import UsageHistory
from harness.targets.seam import Seen
from xce.model.decisions import Allocation, Preemption, Reason
from xce.model.events import AddHost, Event, Finish, Kill, Modify, Refuse, RemoveHost, Requeue
from xce.model.formatting import printable
from xce.model.hostsets import HostSet
from xce.model.jobs import JobId, JobSpec, JobState, job_id, job_label, number_of
from xce.model.plain import PlainAllocation, PlainReason
from xce.model.recordings import Snapshot
from xce.repl.style import settings_of

RECORDING = "recording"  # as a side, which has no states of its own

_ENDINGS: dict[type, tuple[JobState, str]] = {
    Finish: (JobState.GONE, "finished"),
    Kill: (JobState.GONE, "killed"),
    Refuse: (JobState.PEND, "refused by the controller"),
    Requeue: (JobState.PEND, "requeued"),
}
_UNDONE = "undone, because the recording decides otherwise"
_TOLD_APART = "number", "array", "submit", "tasks", "request"
_without_hosts = attrgetter("kind", "name", "choice", "member")

AnyReason: TypeAlias = Reason | PlainReason


@frozen
class OneJob:
    """Stands for a class where a job has a reason of its own, as another scheduler may give."""

    job: JobId


@define(eq=False)
class Bar:
    job: JobId
    job_class: int | None  # its place in `Track.classes`, unless it was never submitted
    start: int
    allocation: Allocation | PlainAllocation | None = None  # a wait has none
    attempt: int = 0
    followed: bool = False  # the replay took it from the recording, against its own decision
    end: int | None = None
    ending: str = ""


@define
class ReasonSpan:
    """A class's reason, from this step until its next span."""

    start: int
    reason: AnyReason | None
    hosts_vary: bool = False  # the causes stay, but later rounds name other hosts


@define
class Decided:
    """What a round's decisions did to the bars."""

    started: list[Bar] = Factory(list)
    preempted: dict[JobId, Bar] = Factory(dict)  # the attempts that they ended


class Track:
    """`classes` is shared by both sides. In the `exact` steps, other hosts make another reason."""

    def __init__(
        self, name: str, initial: Snapshot, classes: dict[tuple[object, ...], int], exact: range
    ) -> None:
        self.name = name
        self.classes = classes
        self.submitted: dict[JobId, int] = {}
        self.settings: dict[JobId, str] = {}
        self.usage = UsageHistory()
        self.bars: dict[Bar, None] = {}
        self.reasons: dict[int | OneJob, list[ReasonSpan]] = {}
        self._exact = exact
        self._last_reasons: dict[int | OneJob, AnyReason] = {}
        self._running: dict[JobId, Bar] = {}
        self._waiting: dict[JobId, Bar] = {}
        self._decided = Decided()  # in the last round
        self._time = initial.time
        self._began: dict[JobId, int] = {}  # the time of the last start
        self._endings: dict[JobId, str] = {}  # by this round's events
        self._stopped: dict[JobId, Bar] = {}  # attempts that ended in this round
        self._hosts = initial.host_order()
        self._specs: dict[JobId, JobSpec] = {}
        self._class: dict[JobId, int] = {}
        self._attempts = Counter({job.id: job.attempt for job in initial.jobs})
        self._arrays: dict[int, list[JobId]] = {}
        for job in initial.jobs:
            self._arrays.setdefault(number_of(job.id), []).append(job.id)
            self._describe([job.id], job.spec)
            if job.state is JobState.PEND:
                self._wait(job.id, -1)
            else:
                where = job.allocation or Allocation(())
                self._open(Bar(job.id, self._class[job.id], -1, where, job.attempt))

    def round(self, step: int, events: Sequence[Event], seen: Seen) -> Decided:
        self._time = seen.time
        implied = self._apply(events, step)
        states = implied if seen.states is None or self.name == RECORDING else seen.states
        for job, state in states.items():
            if state is JobState.GONE:
                if job not in self._running and job not in self._waiting and job in implied:
                    self._wait(job, step)  # it came and went in one round
                self._close(job, step, self._endings.get(job, "gone"))
                self._specs.pop(job, None)
            elif state is JobState.PEND:
                if job not in self._waiting:
                    self._wait(job, step)
            elif job in self._waiting:
                self._close(job, step)
        self._decided = decided = Decided()
        reasons: dict[int | OneJob, AnyReason] = {}
        for job, outcome in seen.decisions or ():
            match outcome:
                case Reason() | PlainReason():
                    job_class = self._class.get(job)
                    if job_class is None or job_class in reasons:
                        reasons[OneJob(job)] = outcome
                    else:
                        reasons[job_class] = outcome
                case Allocation() | PlainAllocation():
                    decided.started.append(
                        self._start(Bar(job, self._class.get(job), step, outcome))
                    )
                case Preemption(for_job):
                    if job in self._running:  # a recording has no states to tell of it
                        self._wait(job, step)
                    if job in self._stopped:
                        whose = "" if for_job is None else f" for job {job_label(for_job)}"
                        self._stopped[job].ending = f"preempted{whose}"
                        decided.preempted[job] = self._stopped[job]
                case _:
                    assert_never(outcome)
        if step >= 0:
            self._explain(step, reasons)
            self.usage.round(step, seen, len(self._waiting))
        return decided

    def follow(self, step: int, recorded: Decided) -> None:
        """From this step, let these decisions stand in place of the last round's own."""
        given = {bar.job: bar for bar in recorded.started}
        for own in self._decided.started:
            if own.job in given and given[own.job].allocation == own.allocation:
                del given[own.job]
            else:
                self._attempts[own.job] -= 1
                self._close(own.job, step, _UNDONE)
                self._wait(own.job, step)
        for job, bar in self._decided.preempted.items():
            if job not in recorded.preempted:
                self._close(job, step, _UNDONE)
                self._open(evolve(bar, start=step, followed=True, end=None, ending=""))
        for job, bar in recorded.preempted.items():
            if job in self._running and job not in self._decided.preempted:
                self._close(job, step, f"{bar.ending}, as recorded")
                self._wait(job, step)
        for bar in given.values():
            self._start(evolve(bar, start=step, followed=True, end=None, ending=""))

    def _start(self, bar: Bar) -> Bar:
        bar.attempt = self._attempts[bar.job] = self._attempts[bar.job] + 1
        self._began[bar.job] = self._time
        self._open(bar)
        return bar

    def _wait(self, job: JobId, step: int) -> None:
        self._open(Bar(job, self._class.get(job), step))

    def _open(self, bar: Bar) -> None:
        self._close(bar.job, bar.start, self._endings.get(bar.job, "") * (bar.job in self._running))
        (self._waiting if bar.allocation is None else self._running)[bar.job] = bar
        self.bars[bar] = None

    def _close(self, job: JobId, step: int, ending: str = "") -> None:
        if bar := self._running.pop(job, None) or self._waiting.pop(job, None):
            bar.end, bar.ending = step, ending
            if bar.allocation is not None:
                self._stopped[job] = bar
            if (step <= 0 and bar.start < 0) or (step == bar.start and not ending):
                del self.bars[bar]

    def _describe(self, jobs: Iterable[JobId], spec: JobSpec) -> None:
        job_class = self.classes.setdefault(_class_of(spec), len(self.classes))
        settings = " · ".join(settings_of(spec, _TOLD_APART))
        for job in jobs:
            self.settings[job] = settings
            self._specs[job], self._class[job], self.submitted[job] = spec, job_class, spec.submit

    def _apply(self, events: Sequence[Event], step: int) -> Mapping[JobId, JobState]:
        """Note what jobs ask for. Return the changes to assume of a side that reports none."""
        states: dict[JobId, JobState] = {}
        self._endings, self._stopped = {}, {}
        for event in events:
            match event:
                case JobSpec() if event.number not in self._arrays:
                    self._arrays[event.number] = jobs = event.ids()
                    self._describe(jobs, event)
                    states |= dict.fromkeys(jobs, JobState.PEND)
                case Modify():
                    for job in self._named(event.job):
                        if job in self._waiting or states.get(job) is JobState.PEND:
                            self._describe([job], event.applied_to(self._specs[job]))
                        if (
                            job in self._waiting
                            and self._waiting[job].job_class != self._class[job]
                        ):
                            self._close(job, step, "modified")
                            self._wait(job, step)
                case AddHost(host):
                    self._hosts.add(host.name)
                case RemoveHost(name):
                    removed = self._hosts.remove(name)
                    for job, bar in self._running.items():
                        if job not in states and _uses(bar, name, removed):
                            states[job] = JobState.PEND
                            self._endings[job] = f"host {printable(name)} was removed"
                case Kill():
                    for job in self._named(event.job):
                        states[job], self._endings[job] = _ENDINGS[Kill]
                case Finish() | Refuse() | Requeue():
                    for job in self._named(event.job):
                        current = job in self._running and event.attempt >= self._attempts[job]
                        if current and job not in states:
                            states[job], self._endings[job] = _ENDINGS[type(event)]
                            if isinstance(event, Finish) and self._is_out_of_time(job):
                                self._endings[job] = "reached its run limit"
        return states

    def _is_out_of_time(self, job: JobId) -> bool:
        limit = self._specs[job].run_limit
        return bool(limit and self._time - self._began.get(job, self._time) >= limit)

    def _named(self, name: JobId) -> list[JobId]:
        whole = name == job_id(number_of(name))
        jobs = self._arrays.get(number_of(name), ()) if whole else (name,)
        return [job for job in jobs if job in self._specs]

    def _explain(self, step: int, reasons: dict[int | OneJob, AnyReason]) -> None:
        """On a busy cluster the hosts in a reason change every round, and its causes seldom do."""
        last, self._last_reasons = self._last_reasons, reasons
        if reasons == last and step != self._exact.start:
            return
        for key in last.keys() - reasons.keys():
            self.reasons[key].append(ReasonSpan(step, None))
        for key, reason in reasons.items():
            spans = self.reasons.setdefault(key, [])
            known = spans[-1].reason if spans else None
            if known is None or _causes(known) != _causes(reason):
                spans.append(ReasonSpan(step, reason))
            elif known != reason or spans[-1].hosts_vary:
                if step in self._exact:
                    spans.append(ReasonSpan(step, reason))
                else:
                    spans[-1].hosts_vary = True


def _class_of(spec: JobSpec) -> tuple[object, ...]:
    """What the page says of a class, and then what else sets it apart."""
    alone = spec.number if spec.throttle or spec.after else None
    return spec.user, spec.queue, spec.project, spec.tasks, spec.request, spec.exclusive, alone


def _uses(bar: Bar, name: str, host: HostSet) -> bool:
    if isinstance(bar.allocation, Allocation):
        return bool(bar.allocation.hosts & host)
    return bar.allocation is not None and name in bar.allocation.hosts


def _causes(reason: AnyReason) -> list[object]:
    return list(map(_without_hosts, reason.causes))
