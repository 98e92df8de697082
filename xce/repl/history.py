"""What has happened to a job so far. A side replay finds it out when asked, so nothing is kept."""

from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

from attrs import Factory, asdict, define, frozen

from xce.core.core import Core
from xce.core.jobs import Job
from xce.model import events
from xce.model.decisions import Allocation, Cause, CauseKind, Decision, Preemption, Reason
from xce.model.formatting import event_text
from xce.model.jobs import JobId, JobSpec, JobState, index_of, job_id, job_label, number_of
from xce.model.recordings import RecordedRound
from xce.repl.debugger import Debugger
from xce.repl.style import RULED_OUT, Style, amounts_of, blockers_text, rounds_text
from xce.sim.driver import Replayed
from xce.workload.request_text import request_text

_NO_EFFECT = ", to no effect"  # a repeated or stale event


@define
class _Entry:
    first: RecordedRound
    last: RecordedRound
    text: str


@frozen
class _Run:
    attempt: int
    allocation: Allocation
    since: int | None  # none if it began before the history does


@define
class History:
    """Of a job, an array's element, or a whole array."""

    job: JobId
    style: Style
    spec: JobSpec | None = None  # as last seen; none if there has been no such job
    last_decided: int | None = None  # the last round in which it had a decision
    # Jobs behind it in the order that took what it lacks during its present wait, with the round.
    overtakers: dict[JobId, int] = Factory(dict)
    _entries: list[_Entry] = Factory(list)
    _wait: _Entry | None = None
    _runs: dict[JobId, _Run] = Factory(dict)

    def lines(self) -> Iterator[str]:
        for entry in self._entries:
            yield f"{rounds_text(entry.first, entry.last)}: {entry.text}"

    def concerns(self, job: JobId) -> bool:
        is_whole = index_of(job) is None or index_of(self.job) is None
        return number_of(job) == number_of(self.job) if is_whole else job == self.job

    def add_round(self, core: Core, replayed: Replayed) -> None:
        """Where the sim differs from the recording, this follows the recording."""
        recorded, seen = replayed.recorded, replayed.observation
        self.add_events(recorded, seen.states)
        victims = self.add_decisions(recorded, recorded.decisions)
        live = self.follow(core, recorded.time)
        job = next((j for j in live if j.state is JobState.PEND and j.id not in victims), None)
        if job is None:
            self._wait = None
            return
        self.last_decided = seen.round
        own = _reason_for(job, core, seen.decisions)
        reason = _reason_for(job, core, recorded.decisions) or own
        text = f"PEND {blockers_text(reason) if reason else 'as recorded, but not in the sim'}"
        if self._wait and self._wait.text == text:
            self._wait.last = recorded
        else:
            self._wait = self._add(recorded, text)
        for name, outcome in recorded.decisions:
            other = core.table.jobs.get(name) if isinstance(outcome, Allocation) else None
            if own and other and other.rank > job.rank and _competes(other, own):
                self.overtakers[name] = seen.round

    def follow(self, core: Core, time: int | None) -> Sequence[Job]:
        """Note what runs, and return the live jobs."""
        live, before = core.table.named(self.job), self._runs
        self.spec = live[0].spec if live else self.spec
        self._runs = {}
        for job in live:
            if job.allocation:
                known = before.get(job.id)
                if not known or known.attempt != job.attempt:
                    known = _Run(job.attempt, job.allocation, time)
                self._runs[job.id] = known
        return live

    def add_events(self, recorded: RecordedRound, changed: Iterable[JobId]) -> None:
        for event in recorded.events:
            if isinstance(event, JobSpec):
                if event.number == number_of(self.job) and any(map(self.concerns, event.ids())):
                    is_new = self.spec is None and any(map(self.concerns, changed))
                    self.spec = event if is_new else self.spec
                    self._add(recorded, event_text(event) + ("" if is_new else _NO_EFFECT))
            elif isinstance(event, events.RemoveHost):
                for job, run in list(self._runs.items()):
                    if self.style.is_among(event.name, run.allocation.hosts):
                        whom = "it" if job == self.job else f"job {job_label(job)}"
                        self._add(recorded, f"{event_text(event)}, so {whom} returns to PEND")
                        del self._runs[job]
            elif not isinstance(event, events.ClusterEvent) and self.concerns(event.job):
                ending = self._end_runs(event, recorded.time)
                self._add(recorded, event_text(event) + self._details(event, changed) + ending)

    def add_decisions(self, recorded: RecordedRound, decisions: Iterable[Decision]) -> set[JobId]:
        """All but the PENDs. Return those of its jobs that are preempted."""
        victims = set()
        for name, outcome in decisions:
            match outcome:
                case Reason():
                    continue
                case Allocation():
                    is_told = self.concerns(name)
                case Preemption(for_job):
                    is_told = self.concerns(name) or (
                        for_job is not None and self.concerns(for_job)
                    )
                    victims.add(name)
                case _:
                    assert_never(outcome)
            if is_told:
                whose = "" if name == self.job else f"job {job_label(name)} "
                self._add(recorded, whose + self.style.outcome(outcome))
                self.last_decided, self.overtakers, self._wait = recorded.round, {}, None
        return victims

    def _end_runs(self, event: events.Event, time: int) -> str:
        """Forget the runs that it ends, and say so if that is at the run limit."""
        if not isinstance(event, events.Kill | events.Finish | events.Requeue | events.Refuse):
            return ""
        limit, text = self.spec and self.spec.run_limit, ""
        for job in [event.job] if index_of(event.job) is not None else list(self._runs):
            run = self._runs.get(job)
            if run and (isinstance(event, events.Kill) or event.attempt == run.attempt):
                del self._runs[job]
                ran = 0 if run.since is None else time - run.since
                if isinstance(event, events.Finish) and limit and ran >= limit:
                    text = f", at its run limit of {limit} s"
        return text

    def _add(self, recorded: RecordedRound, text: str) -> _Entry:
        self._entries.append(_Entry(recorded, recorded, text))
        return self._entries[-1]

    def _details(self, event: events.Event, changed: Iterable[JobId]) -> str:
        if isinstance(event, events.Tick):
            return f", using {self.style.amounts(event.used)}" if event.used else ""
        if isinstance(event, events.Modify):
            request = event.request and request_text(event.request)
            given = asdict(event, recurse=False) | {"job": None, "request": request}
            return "".join(f", {key}={value}" for key, value in given.items() if value is not None)
        return "" if any(map(self.concerns, changed)) else _NO_EFFECT


def histories(debugger: Debugger, jobs: Sequence[JobId], since: int = 0) -> list[History]:
    """Up to where the debugger is. What came before round `since` may be left out."""
    timeline, inside = debugger.timeline, debugger.inside
    found = [History(job, debugger.style) for job in jobs]
    submitted = debugger.core.table.submitted
    numbers = {number_of(job) for job in jobs if number_of(job) in submitted}
    if not numbers:
        return found
    first = max(since, timeline.round_before_submission(numbers))
    side = timeline.side_replay(min(first, timeline.core.round + 1))
    table = side.core.table
    for history in found:
        history.follow(side.core, None)
    for replayed in debugger.run_aside(side, timeline.core.round + 1):
        for history in found:
            history.add_round(side.core, replayed)
        if all(n in table.submitted and not table.named(job_id(n)) for n in numbers):
            return found
    if inside and (upcoming := timeline.cursor.upcoming):
        for history in found:
            history.add_events(upcoming, inside.core.table.changes)
            history.add_decisions(upcoming, inside.core.decisions)
    return found


def _reason_for(job: Job, core: Core, decisions: Iterable[Decision]) -> Reason | None:
    """Its own, or else that of its class."""
    jobs = core.table.jobs
    alike = {
        name: outcome
        for name, outcome in decisions
        if isinstance(outcome, Reason) and name in jobs and jobs[name].job_class is job.job_class
    }
    return alike.get(job.id) or next(iter(alike.values()), None)


def _competes(other: Job, reason: Reason) -> bool:
    """Whether a job that has just started takes any of what a pending one is short of."""
    allocation = other.allocation or Allocation(())
    limits = {match.name for match in other.job_class.matches}

    def takes(cause: Cause) -> bool:
        if cause.kind is CauseKind.SHARED:
            return cause.name in dict(allocation.shared)
        if cause.kind in (CauseKind.LIMIT, CauseKind.HOST_LIMIT):
            return cause.name in limits
        if cause.kind is CauseKind.RESOURCE:
            shares = (share for share in allocation.shares if share.hosts & cause.hosts)
            return any(cause.name in dict(amounts_of(share)) for share in shares)
        if cause.kind is CauseKind.EXCLUSIVE:
            return bool(allocation.hosts & cause.hosts)
        if cause.kind is CauseKind.TOO_FEW_HOSTS:
            alike = (each for each in reason.causes if each.choice == cause.choice)
            return bool(allocation.hosts & ~sum(c.hosts for c in alike if c.kind in RULED_OUT))
        return False

    return any(map(takes, reason.causes))
