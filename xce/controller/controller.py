"""The reference controller. It does no I/O and has no randomness: the workload says it all."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from operator import attrgetter
from typing import TypeAlias

from xce.controller.runs import Ending, Run
from xce.model.decisions import Allocation, Published, Share
from xce.model.events import (
    Acknowledge,
    AddHost,
    Event,
    Finish,
    ForceStart,
    Kill,
    Modify,
    Refuse,
    Requeue,
    Tick,
)
from xce.model.jobs import JobId, job_id
from xce.model.recordings import Snapshot
from xce.model.resources import DEFAULT_QUEUE, Queue
from xce.workload.values import Action, Force, Job, Timed, Workload

# What comes first within one instant. Submissions come between the second and the third.
_ANSWER, _COMPLETION, _ACTION, _REPEAT, _MID_ROUND = range(5)

_Item: TypeAlias = Event | Timed | Job
_Due: TypeAlias = tuple[int, int, int, _Item, Run | None]


def initial_snapshot(workload: Workload) -> Snapshot:
    queues = workload.queues
    if all(queue.name != DEFAULT_QUEUE for queue in queues):
        queues = (Queue(DEFAULT_QUEUE), *queues)
    return Snapshot(workload.hosts, queues, workload.limits, workload.shared)


class Controller:
    """Ask it for `next_time`, send what `messages` gives, and tell it what was `published`."""

    def __init__(self, workload: Workload, on_end: Callable[[Run], None] | None = None) -> None:
        self.initial = initial_snapshot(workload)
        self.runs: dict[JobId, Run] = {}  # submitted, and not yet gone
        self.hosts = {host.name: index for index, host in enumerate(workload.hosts)}
        self._on_end = on_end
        self._unsubmitted = [job for job in workload.jobs if not job.quirks.mid_round]
        self._unsubmitted.sort(key=attrgetter("spec.submit"))
        self._unsubmitted.reverse()
        self._arrays: dict[JobId, list[Run]] = {}
        self._order = count()
        self._due: list[_Due] = []
        self._ticks: list[tuple[int, int, Run, int]] = []
        self._prompt: list[Event] = []
        self._unheard: int | None = None  # when messages were sent too late for their round
        for job in workload.jobs:
            if job.quirks.mid_round:
                self._send_at(job.spec.submit, _MID_ROUND, job)
        for timed in workload.events:
            self._send_at(timed.at, _MID_ROUND if timed.mid_round else _ACTION, timed)

    def next_time(self) -> int | None:
        """When the next round is due, or `None` if only ticks are left."""
        if self._unheard is not None:
            return self._unheard
        due = self._due
        while due and due[0][1] == _COMPLETION and not _is_current(due[0]):
            heappop(due)
        if self._unsubmitted:
            time = self._unsubmitted[-1].spec.submit
            if due and due[0][0] < time:
                time = due[0][0]
        elif due:
            time = due[0][0]
        else:
            return None
        ticks = self._ticks
        while ticks and ticks[0][2].running != ticks[0][3]:
            heappop(ticks)
        return min(time, ticks[0][0]) if ticks else time

    def messages(self, now: int) -> tuple[list[Event], list[Event]]:
        """What is sent before this instant's round, and what is sent while it runs."""
        before, self._prompt = self._prompt, []
        during: list[Event] = []
        due, unsubmitted = self._due, self._unsubmitted
        while due and due[0][0] <= now and due[0][1] <= _COMPLETION:
            self._answer_or_complete(heappop(due), now, before)
        while unsubmitted and unsubmitted[-1].spec.submit <= now:
            self._submit(unsubmitted.pop(), now, before)
        while due and due[0][0] <= now:
            _, phase, _, item, _ = heappop(due)
            out = during if during or phase == _MID_ROUND else before
            if isinstance(item, Job):
                self._submit(item, now, out)
            elif isinstance(item, Timed):
                for event in self._events_for(item.action, now):
                    self._send(event, item.repeat, now, out)
            else:
                # A repeated kill can reach a job that was submitted after the first.
                out += self._events_for(item, now) if isinstance(item, Kill) else [item]
        if self._ticks:
            self._tick(now, before)
        self._unheard = now if during else None
        return before, during

    def published(self, now: int, result: Published) -> None:
        """Start what was dispatched. A forced start is running already and needs no answer."""
        forced = result.reconstructed
        for name, outcome in result.decisions:
            if type(outcome) is Allocation:
                if run := self.runs.get(name):
                    self._start(run, outcome, now, forced > 0)
                forced -= 1

    def _submit(self, job: Job, now: int, out: list[Event]) -> None:
        spec = job.spec
        for name in spec.ids():
            self.runs[name] = Run(name, job)
        if spec.array:
            self._arrays[job_id(spec.number)] = [self.runs[name] for name in spec.ids()]
        self._send(spec, job.quirks.repeat, now, out)

    def _start(self, run: Run, allocation: Allocation, now: int, forced: bool) -> None:
        attempt = run.attempts = run.attempts + 1
        quirks, runtime = run.job.quirks, run.job.runtime
        if not forced:
            run.dispatches += 1
            if run.dispatches <= quirks.refusals:
                self._send_at(now + quirks.ack_delay, _ANSWER, Refuse(run.id, attempt), run)
                return
            if quirks.ack_delay:
                self._send_at(now + quirks.ack_delay, _ANSWER, Acknowledge(run.id, attempt), run)
            else:
                self._send(Acknowledge(run.id, attempt), quirks.repeat, now, self._prompt)
        run.running, run.started, run.allocation = attempt, now, allocation
        if runtime is not None:
            self._send_at(now + runtime, _COMPLETION, Finish(run.id, attempt), run)
        if quirks.tick:
            heappush(self._ticks, (now + quirks.tick, next(self._order), run, attempt))

    def _answer_or_complete(self, due: _Due, now: int, out: list[Event]) -> None:
        _, phase, _, event, run = due
        assert run is not None
        assert not isinstance(event, Timed | Job)
        if phase == _COMPLETION:
            if not _is_current(due):
                return
            self._end(run, now, Ending.FINISHED)
        self._send(event, run.job.quirks.repeat, now, out)

    def _events_for(self, action: Action, now: int) -> list[Event]:
        if isinstance(action, Force):
            allocation = self._allocation(action)
            runs = self._named(action.job) if allocation.shares else []
            return [ForceStart(run.id, run.running or run.attempts + 1, allocation) for run in runs]
        if isinstance(action, Finish | Requeue):
            runs = self._named(action.job)
            events: list[Event] = [type(action)(run.id, run.running) for run in runs]
            for run in runs:
                if isinstance(action, Requeue):
                    run.stop()
                elif run.running:
                    self._end(run, now, Ending.FINISHED)
            return events or [action]
        if isinstance(action, Kill):
            for run in self._named(action.job):
                self._end(run, now, Ending.KILLED)
        elif isinstance(action, Modify):
            for run in self._named(action.job):
                if not run.running:
                    run.spec = action.applied_to(run.spec)
        elif isinstance(action, AddHost):
            self.hosts.setdefault(action.host.name, len(self.hosts))
        return [action]

    def _allocation(self, force: Force) -> Allocation:
        """Empty if a host has not been added yet."""
        if any(placement.host not in self.hosts for placement in force.placements):
            return Allocation(())
        shares = [
            Share(tasks, resources, 1 << self.hosts[host])
            for host, tasks, resources in force.placements
        ]
        return Allocation.of(shares, dict(force.shared))

    def _named(self, name: JobId) -> list[Run]:
        if name in self.runs:
            return [self.runs[name]]
        return [run for run in self._arrays.get(name, ()) if run.ending is None]

    def _end(self, run: Run, now: int, ending: Ending) -> None:
        run.running, run.ended, run.ending = 0, now, ending
        del self.runs[run.id]
        if self._on_end:
            self._on_end(run)

    def _tick(self, now: int, out: list[Event]) -> None:
        while self._ticks and self._ticks[0][0] <= now:
            _, order, run, attempt = heappop(self._ticks)
            if run.running == attempt and run.started is not None:
                out.append(Tick(run.id, (("seconds", now - run.started),)))
                heappush(self._ticks, (now + run.job.quirks.tick, order, run, attempt))

    def _send(self, event: Event, repeat: int | None, now: int, out: list[Event]) -> None:
        out.append(event)
        if repeat is not None:
            self._send_at(now + repeat, _REPEAT, event)

    def _send_at(self, time: int, phase: int, item: _Item, run: Run | None = None) -> None:
        heappush(self._due, (time, phase, next(self._order), item, run))


def _is_current(completion: _Due) -> bool:
    """Whether the attempt that this completes has not been killed or requeued since."""
    _, _, _, event, run = completion
    return run is not None and isinstance(event, Finish) and run.running == event.attempt
