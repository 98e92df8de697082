"""The reference controller. It does no I/O and has no randomness: the workload says it all."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from heapq import heappop, heappush
from itertools import count
from operator import attrgetter
from typing import Protocol, TypeAlias, assert_type

from xce.model.decisions import Allocation, Preemption, Published, Reason, Share
from xce.model.events import (
    Acknowledge,
    AddHost,
    AttemptEvent,
    Event,
    Finish,
    ForceStart,
    Kill,
    Modify,
    Refuse,
    RemoveHost,
    Requeue,
    Tick,
)
from xce.model.hostsets import Tenants
from xce.model.jobs import JobId, job_id
from xce.model.recordings import Snapshot
from xce.model.resources import DEFAULT_QUEUE, Queue
from xce.workload.values import Action, Force, Job, Timed, Workload


class Ending(StrEnum):
    FINISHED = "finished"
    KILLED = "killed"
    OUT_OF_TIME = "out of time"  # it reached its run limit


class Run:
    """What the controller knows of one job."""

    __slots__ = (
        "allocation",
        "attempts",
        "dispatches",
        "ended",
        "ending",
        "id",
        "job",
        "running",
        "spec",
        "started",
    )

    def __init__(self, name: JobId, job: Job) -> None:
        self.id = name
        self.job = job
        self.spec = job.spec  # as modified since
        self.attempts = 0
        self.dispatches = 0  # the attempts that were not forced
        self.running = 0  # the attempt that is running, if any
        self.started: int | None = None
        self.allocation: Allocation | None = None
        self.ended: int | None = None
        self.ending: Ending | None = None

    def stop(self) -> None:
        """Go back to waiting."""
        self.running, self.started, self.allocation = 0, None, None


# An instant's order, after its late answers, completions and submissions.
_ACTION, _REPEAT, _MID_ROUND = range(3)
_NEVER = 1 << 128
FINISHED, KILLED = Ending.FINISHED, Ending.KILLED

_Item: TypeAlias = Event | Timed | Job
_Timer: TypeAlias = tuple[int, int, Run, int]  # time, tie-break, run, attempt


def initial_snapshot(workload: Workload) -> Snapshot:
    queues = workload.queues
    if all(queue.name != DEFAULT_QUEUE for queue in queues):
        queues = (Queue(DEFAULT_QUEUE), *queues)
    return Snapshot(
        workload.hosts, queues, workload.limits, workload.shared, tuning=workload.tuning
    )


class Controller:
    """Ask it for `next_time`, send what `messages` gives, and tell it what was `published`."""

    def __init__(self, workload: Workload, on_end: Callable[[Run], None] | None = None) -> None:
        self.initial = initial_snapshot(workload)
        self.runs: dict[JobId, Run] = {}  # submitted, and not yet gone
        self.hosts = self.initial.host_order()
        self.preemptions = 0
        self._on_end = on_end
        self._unsubmitted = [job for job in workload.jobs if not job.quirks.mid_round]
        self._unsubmitted.sort(key=attrgetter("spec.submit"))
        self._unsubmitted.reverse()
        self._arrays: dict[JobId, list[Run]] = {}
        self._order = count()
        self._answers: list[tuple[int, int, Run, AttemptEvent]] = []
        self._completions: list[_Timer] = []
        self._others: list[tuple[int, int, int, _Item]] = []
        self._ticks: list[_Timer] = []
        self._prompt: list[Event] = []
        self._unheard: int | None = None  # the time of a round that another must follow
        self._late: list[Event] = []  # messages that were sent too late for it
        # Jobs that do not run in the controller's books, but do not pend in the scheduler's:
        self._refusing: dict[JobId, Allocation] = {}
        self._forcing: dict[JobId, Allocation] = {}  # by the coming round
        self._tenants: Tenants[Run] | None = None  # good until a round starts jobs
        for job in workload.jobs:
            if job.quirks.mid_round:
                self._send_at(job.spec.submit, _MID_ROUND, job)
        for timed in workload.events:
            self._send_at(timed.at, _MID_ROUND if timed.mid_round else _ACTION, timed)

    def next_time(self) -> int | None:
        """When the next round is due, or `None` if only ticks are left."""
        if self._unheard is not None:
            return self._unheard
        time = _first_time(self._completions)
        if self._unsubmitted and self._unsubmitted[-1].spec.submit < time:
            time = self._unsubmitted[-1].spec.submit
        if self._answers and self._answers[0][0] < time:
            time = self._answers[0][0]
        if self._others and self._others[0][0] < time:
            time = self._others[0][0]
        if time == _NEVER:
            return None
        return min(time, _first_time(self._ticks)) if self._ticks else time

    def messages(self, now: int) -> tuple[list[Event], list[Event]]:
        """What is sent before this instant's round, and what is sent while it runs."""
        before, self._prompt = self._prompt, []
        during: list[Event] = []
        if self._unheard is not None:
            self._foresee(self._late)
        while self._answers and self._answers[0][0] <= now:
            _, _, run, answer = heappop(self._answers)
            if answer.attempt == run.attempts:
                self._refusing.pop(run.id, None)
            self._send(answer, run.job.quirks.repeat, now, before)
        completions, unsubmitted = self._completions, self._unsubmitted
        while completions and completions[0][0] <= now:
            _, _, run, attempt = heappop(completions)
            if run.running == attempt:
                self._end(run, now, _completion(run) if run.spec.run_limit else FINISHED)
                before.append(Finish(run.id, attempt))
                if run.job.quirks.repeat is not None:
                    self._repeat(before[-1], now + run.job.quirks.repeat)
        while unsubmitted and unsubmitted[-1].spec.submit <= now:
            self._submit(unsubmitted.pop(), now, before)
        while self._others and self._others[0][0] <= now:
            _, phase, _, item = heappop(self._others)
            if during or phase == _MID_ROUND:
                self._forcing.clear()
                self._act(item, now, during)
            else:
                sent = len(before)
                self._act(item, now, before)
                self._foresee(before[sent:])
        if self._forcing:
            self._forcing.clear()
        if during:
            during = [event for event in during if not self._is_stranded(event)]
        if self._ticks:
            self._tick(now, before)
        self._unheard, self._late = now if during else None, during
        return before, during

    def published(self, now: int, result: Published) -> None:
        """Start what was dispatched, and stop the victims. A forced start needs no answer."""
        forced, self._tenants = result.reconstructed, None
        victims = []
        for name, outcome in result.decisions:
            if isinstance(outcome, Allocation):
                if run := self.runs.get(name):
                    self._start(run, outcome, now, forced > 0)
                forced -= 1
            elif not isinstance(outcome, Reason):
                assert_type(outcome, Preemption)
                self._preempt(name)
                victims.append(name)
                forced -= 1
        # Victims get their turn at once, unless the scheduler has given it to them already.
        if victims and not all(name in self.runs and self.runs[name].running for name in victims):
            self._unheard = now

    def _preempt(self, name: JobId) -> None:
        self.preemptions += 1
        if run := self.runs.get(name):
            self._interrupt(run)
        else:  # its finish is on its way, and will come too late to apply
            self._prompt.append(Kill(name))

    def _interrupt(self, run: Run) -> None:
        """The scheduler has ended the attempt, and needs no message about it."""
        run.stop()
        self._refusing.pop(run.id, None)

    def _submit(self, job: Job, now: int, out: list[Event]) -> None:
        spec = job.spec
        name = job_id(spec.number)
        if spec.array:
            elements = self._arrays[name] = [Run(element, job) for element in spec.ids()]
            self.runs.update((run.id, run) for run in elements)
        else:
            self.runs[name] = Run(name, job)
        out.append(spec)
        if job.quirks.repeat is not None:
            self._repeat(spec, now + job.quirks.repeat)

    def _start(self, run: Run, allocation: Allocation, now: int, forced: bool) -> None:
        attempt = run.attempts = run.attempts + 1
        runtime, quirks = run.job.runtime, run.job.quirks
        ack_delay, tick = quirks.ack_delay, quirks.tick
        order = next(self._order)
        if self.hosts.removed and allocation.hosts & self.hosts.removed:
            return  # the scheduler is about to hear of that, and the attempt never begins
        if (limit := run.spec.run_limit) and (runtime is None or limit < runtime):
            runtime = limit
        if not forced:
            run.dispatches += 1
            if run.dispatches <= quirks.refusals:
                self._refusing[run.id] = allocation
                heappush(self._answers, (now + ack_delay, order, run, Refuse(run.id, attempt)))
                return
            if ack_delay:
                heappush(self._answers, (now + ack_delay, order, run, Acknowledge(run.id, attempt)))
            else:
                self._prompt.append(Acknowledge(run.id, attempt))
                if quirks.repeat is not None:
                    self._repeat(self._prompt[-1], now + quirks.repeat)
        run.running, run.started, run.allocation = attempt, now, allocation
        if runtime is not None:
            heappush(self._completions, (now + runtime, order, run, attempt))
        if tick:
            heappush(self._ticks, (now + tick, order, run, attempt))

    def _act(self, item: _Item, now: int, out: list[Event]) -> None:
        if isinstance(item, Job):
            self._submit(item, now, out)
        elif isinstance(item, Timed):
            for event in self._events_for(item.action, now):
                self._send(event, item.repeat, now, out)
        elif isinstance(item, Kill | AddHost | RemoveHost):
            out += self._events_for(item, now)  # a repeat can apply where the first did not
        elif not self._is_stranded(item):
            out.append(item)

    def _is_stranded(self, event: Event) -> bool:
        return isinstance(event, ForceStart) and bool(event.allocation.hosts & self.hosts.removed)

    def _remove_host(self, event: RemoveHost, now: int) -> list[Event]:
        """A sim cannot know where an unpublished forced start is, so that is requeued by name."""
        if event.name not in self.hosts.present:
            return [event]
        host = 1 << self.hosts.present[event.name]
        forced = [name for name, held in self._forcing.items() if held.hosts & host]
        requeues = [each for name in forced for each in self._events_for(Requeue(name), now)]
        self.hosts.remove(event.name)
        if self._tenants is None:
            self._tenants = Tenants(
                (
                    (run, held.hosts)
                    for run in self.runs.values()
                    if (held := run.allocation or self._refusing.get(run.id))
                ),
                self.initial.tuning.host_block,
            )
        for run in self._tenants.on(host):
            if run.ending is None:
                self._interrupt(run)
        return [*requeues, event]

    def _events_for(self, action: Action, now: int) -> list[Event]:
        if isinstance(action, Force):
            allocation = self._allocation(action)
            runs = self._named(action.job) if allocation.shares else []
            return [ForceStart(run.id, run.running or run.attempts + 1, allocation) for run in runs]
        if isinstance(action, Finish | Requeue | Kill):
            # A forced start that ends before its round is never published.
            for run in self._named(action.job):
                if forced_onto := self._forcing.pop(run.id, None):
                    self._start(run, forced_onto, now, forced=True)
        if isinstance(action, Finish | Requeue):
            runs = self._named(action.job)
            events: list[Event] = [type(action)(run.id, run.running) for run in runs]
            for run in runs:
                if isinstance(action, Requeue):
                    run.stop()
                elif run.running:
                    self._end(run, now, FINISHED)
            return events or [action]
        if isinstance(action, Kill):
            for run in self._named(action.job):
                self._end(run, now, KILLED)
        elif isinstance(action, AddHost):
            self.hosts.add(action.host.name)
        elif isinstance(action, RemoveHost):
            return self._remove_host(action, now)
        return [action]

    def _foresee(self, events: list[Event]) -> None:
        """Note what the coming round will make of the events that apply only to a pending job."""
        for event in events:
            if isinstance(event, Modify | ForceStart):
                before = None  # the elements of an array mostly share one spec
                for run in filter(self._is_pending, self._named(event.job)):
                    if isinstance(event, Modify):
                        if run.spec is not before:
                            before, after = run.spec, event.applied_to(run.spec)
                        run.spec = after
                    elif event.attempt == run.attempts + 1:
                        self._forcing[run.id] = event.allocation

    def _is_pending(self, run: Run) -> bool:
        return not (run.running or run.id in self._refusing or run.id in self._forcing)

    def _allocation(self, force: Force) -> Allocation:
        """Empty if a host is absent."""
        if any(placement.host not in self.hosts.present for placement in force.placements):
            return Allocation(())
        shares = [
            Share(each.tasks, each.resources, 1 << self.hosts.present[each.host])
            for each in force.placements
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
        """The three messages that every job has do this themselves, for speed."""
        out.append(event)
        if repeat is not None:
            self._repeat(event, now + repeat)

    def _repeat(self, event: Event, time: int) -> None:
        self._send_at(time, _REPEAT, event)

    def _send_at(self, time: int, phase: int, item: _Item) -> None:
        heappush(self._others, (time, phase, next(self._order), item))


def _completion(run: Run) -> Ending:
    """How an attempt ends that is left to run."""
    runtime, limit = run.job.runtime, run.spec.run_limit
    return Ending.OUT_OF_TIME if limit and (runtime is None or limit <= runtime) else FINISHED


def _first_time(timers: list[_Timer]) -> int:
    """Timers of attempts that have been killed or requeued since do not count."""
    while timers:
        time, _, run, attempt = timers[0]
        if run.running == attempt:
            return time
        heappop(timers)
    return _NEVER


class Scheduler(Protocol):
    def round(self, now: int, before: list[Event], during: list[Event]) -> Published:
        """Run a round. `during` arrives while it runs, and is for the next one."""


def play(controller: Controller, scheduler: Scheduler) -> Iterator[list[Event]]:
    """Run one round for each item, which is the events that the round should have applied."""
    late: list[Event] = []
    while (now := controller.next_time()) is not None:
        before, during = controller.messages(now)
        controller.published(now, scheduler.round(now, before, during))
        yield late + before if late else before
        late = during
