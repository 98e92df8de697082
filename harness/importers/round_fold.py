"""Following a recording's jobs through its rounds, to find what caused each round."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from harness.importers.recorded_jobs import (
    AttemptEnd,
    JobBuilder,
    Moment,
    RecordedAttempt,
    RecordedJob,
)
from xce.core.jobs import RangeSet
from xce.model import events
from xce.model.decisions import Allocation, Preemption, Reason
from xce.model.errors import InputError
from xce.model.fields import amended
from xce.model.hostsets import indexes_of
from xce.model.jobs import JobId, JobSpec, JobState, index_of, job_id, number_of
from xce.model.recordings import RecordedRound, Snapshot
from xce.model.resources import DEFAULT_QUEUE, Queue
from xce.model.resreq import check_tasks
from xce.workload.pruning import without_unknown_names
from xce.workload.values import Action, Force, Placement, Timed, Workload

_UNKNOWN_ALLOCATION = "{} ran on an unknown allocation, and will be scheduled like any other"
_ENDINGS: dict[type, AttemptEnd] = {
    events.Finish: AttemptEnd.FINISHED,
    events.Requeue: AttemptEnd.REQUEUED,
    events.Refuse: AttemptEnd.REFUSED,
}


class _Element:
    """A job, or one element of an array."""

    __slots__ = ("attempt", "attempts", "gone", "history", "id", "queue", "running")

    def __init__(self, name: JobId, history: RecordedJob) -> None:
        self.id = name
        self.history = history
        self.queue = history.spec.queue  # as modified since
        self.attempt = 0
        self.attempts: tuple[RecordedAttempt, ...] = ()
        self.running: RecordedAttempt | None = None
        self.gone = False

    def numbered(self, number: int) -> RecordedAttempt | None:
        position = len(self.attempts) - 1 - (self.attempt - number)
        return self.attempts[position] if 0 <= position < len(self.attempts) else None


class RoundFold:
    """Follows jobs through the rounds. Each handler says whether its event will start a round."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.now = Moment(0, -1, False)
        self.job_notes: Counter[str] = Counter()
        self.event_notes: Counter[str] = Counter()
        self._initial = snapshot
        self._order = snapshot.host_order()
        self._hosts = self._order.present
        self._preemptable = {name for queue in snapshot.queues for name in queue.preempts}
        self._preempted = False  # in the last round, which is cause enough for this one
        self._queues = {queue.name: queue for queue in snapshot.queues}
        self._numbers = RangeSet(snapshot.submitted)
        self._histories: dict[int, RecordedJob] = {}
        self._elements: dict[JobId, _Element] = {}
        self._events: list[Timed] = []
        self._sent: dict[events.AttemptEvent, int] = {}  # where a requeue or force is in `_events`
        self._dispatched: Mapping[JobId, Allocation] = {}
        self._acked: list[RecordedAttempt] = []  # in this round
        self._unplaced: list[RecordedAttempt] = []  # forced in this round, onto we know not what
        self._latest_submit = 0
        self._rounds_at_once = 0
        self._handlers: dict[type, Callable[[Any], bool]] = {
            JobSpec: self._submit,
            events.Acknowledge: self._acknowledge,
            events.Forced: self._force,
            events.Kill: self._kill,
            events.Modify: self._modify,
            events.Tick: self._tick,
            events.AddHost: self._add_host,
            events.RemoveHost: self._remove_host,
            events.UpdateHost: lambda event: self._keep(event, event.name in self._hosts),
            events.SetHostClosed: lambda event: self._keep(event, event.name in self._hosts),
            events.SetQueueClosed: lambda event: self._keep(event, event.name in self._queues),
            events.Reconfigure: self._keep,
            **dict.fromkeys(_ENDINGS, self._stop),
        }
        if snapshot.jobs:
            self._open(snapshot)

    def round(self, recorded: RecordedRound) -> None:
        time = max(recorded.time, self.now.time)
        self._rounds_at_once = self._rounds_at_once + 1 if time == self.now.time else 1
        self.now = now = Moment(self.now.round + 1, time, self._rounds_at_once > 1)
        acts = [each for each in recorded.decisions if type(each[1]) is not Reason]
        self._dispatched = {job: to for job, to in acts if type(to) is Allocation}
        self._acked, handlers = [], self._handlers
        if not sum([handlers[type(event)](event) for event in recorded.events], self._preempted):
            if self._acked and len(self._acked) == len(recorded.events):
                self._acked[-1].lone_ack = True
            elif self._rounds_at_once <= 2:
                # A tick changes nothing, but keeps a round that only stale messages caused.
                self._events.append(now.timed(events.Tick(next(iter(self._elements), job_id(1)))))
        if self._unplaced:
            self._count_unplaced()
        self._preempted = False
        for job, outcome in acts:
            if (element := self._elements.get(job)) and not element.gone:
                if isinstance(outcome, Allocation):
                    (element.running or self._start(element, forced=False)).hosts = outcome.hosts
                elif isinstance(outcome, Preemption):
                    self._preempt(element)

    def _preempt(self, element: _Element) -> None:
        attempt = element.running
        if attempt is None or (attempt.start is self.now and not attempt.forced):
            return  # its stop was among the events
        if element.queue in self._preemptable:
            self._end(element, AttemptEnd.INTERRUPTED)
            self._preempted = True
        else:
            self.job_notes["{} that no queue may preempt will be requeued instead"] += 1
            self._end(element, AttemptEnd.REQUEUED)
            self._events.append(attempt.stopped_by(events.Requeue(element.id), self.job_notes))

    def workload(self) -> Workload:
        builder = JobBuilder(self.now.time, self.job_notes)
        self._elements.clear()
        jobs = tuple(map(builder.job, self._histories.values()))
        timed = sorted(builder.events + self._events, key=attrgetter("at", "mid_round"))
        queues = tuple(queue for queue in self._queues.values() if queue != Queue(DEFAULT_QUEUE))
        initial = self._initial
        self.job_notes["{} will not wait for a job that was never submitted"] += sum(
            not all(map(self._numbers.__contains__, job.spec.after)) for job in jobs
        )
        whole = Workload(
            initial.present_hosts(),
            jobs,
            queues,
            initial.limits,
            initial.shared,
            tuple(timed),
            tuning=initial.tuning,
        )
        return without_unknown_names(whole)  # a limit can list a host that was yet to come

    def _open(self, snapshot: Snapshot) -> None:
        """Bring about the first snapshot's jobs, in a round of their own."""
        specs, queues, actions = _opening_events(snapshot)
        self._queues = {queue.name: queue for queue in queues}
        self._rounds_at_once = 1
        earlier = len({spec.submit for spec in specs} - {snapshot.time})
        self.now = Moment(earlier + 1, snapshot.time, False)
        self._events += map(self.now.timed, actions)
        for spec in specs:
            self._numbers.add(spec.number)
            self._add(spec)
        for saved in snapshot.jobs:
            if element := self._elements.get(saved.id):
                element.attempt, element.queue = saved.attempt, saved.spec.queue
                if saved.state is not JobState.PEND:
                    element.attempt -= 1
                    attempt = self._adopt(element, saved.allocation)
                    attempt.hosts = saved.allocation.hosts if saved.allocation else 0
                    if saved.state is JobState.STARTING:
                        attempt.acked = None
        self._count_unplaced()

    def _count_unplaced(self) -> None:
        """A forced start that ended within its round never held anything."""
        self.job_notes[_UNKNOWN_ALLOCATION] += sum(each.end is None for each in self._unplaced)
        self._unplaced.clear()

    def _add(self, spec: JobSpec) -> None:
        history = self._histories[spec.number] = RecordedJob(spec, self.now.mid_round)
        for name in spec.ids():
            self._elements[name] = _Element(name, history)

    def _named(self, name: JobId) -> Sequence[_Element]:
        if element := self._elements.get(name):
            return (element,)
        history = self._histories.get(number_of(name))
        if history and name == job_id(history.spec.number):
            return [self._elements[each] for each in history.spec.ids()]
        return ()

    def _submit(self, spec: JobSpec) -> bool:
        time = self.now.time
        if spec.queue not in self._queues:
            self.job_notes["left out {} in a queue that did not exist"] += 1
            return False
        if not self._numbers.add(spec.number):
            history = self._histories.get(spec.number)
            if history and history.repeat is None and history.spec.submit <= time:
                history.repeat = time - history.spec.submit
                return True
            return False
        if spec.submit < self._latest_submit:
            self.job_notes["{} arrived after a later one, and will now rank behind it"] += 1
        self._latest_submit = max(self._latest_submit, spec.submit)
        self._add(spec if spec.submit == time else amended(spec, submit=time))
        return True

    def _acknowledge(self, event: events.Acknowledge) -> bool:
        for element in self._named(event.job):
            if self._may_start(element, event):
                # Filed with its dispatch, which is ours to make again.
                self._start(element, forced=False).acked = self.now
                if element.id not in self._dispatched:
                    self.job_notes[_UNKNOWN_ALLOCATION] += 1
            elif (attempt := element.numbered(event.attempt)) and self._answer(attempt, element):
                return True
        return False

    def _answer(self, attempt: RecordedAttempt, element: _Element) -> bool:
        now, repeat = self.now, element.history.repeat
        if attempt.acked:
            attempt.late |= now.time - attempt.acked.time == repeat
            return repeat is not None
        # In the very next round it may be prompt, and have started no round itself.
        attempt.acked, attempt.late = now, now.round > attempt.start.round + 1
        self._acked.append(attempt)
        return attempt.late

    def _force(self, event: events.Forced) -> bool:
        started = [each for each in self._named(event.job) if self._may_start(each, event)]
        for element in started:
            allocation = self._dispatched.get(element.id)
            if allocation and allocation.hosts >> len(self._order.names):
                allocation = None  # of a later attempt, on a host that is yet to be added
            if allocation and allocation.shares:
                self._sent[event] = len(self._events)
            self._adopt(element, allocation)
        return any(each.id in self._dispatched for each in started) or self._repeated(event)

    def _stop(self, event: events.AttemptEvent) -> bool:
        ending = _ENDINGS[type(event)]
        told = False
        for element in self._named(event.job):
            attempt = element.running
            if attempt and attempt.number == event.attempt:
                if (
                    attempt.forced
                    and attempt.start is self.now
                    and ending is not AttemptEnd.REFUSED
                ):
                    told |= self._undo_force(element, ending)
                    continue
                if ending is not AttemptEnd.REFUSED or not attempt.acked:
                    self._end(element, ending)
                    told = True
                if ending is AttemptEnd.REQUEUED:
                    self._sent[event] = len(self._events)
                    requeue = events.Requeue(element.id)
                    self._events.append(attempt.stopped_by(requeue, self.job_notes))
            elif (past := element.numbered(event.attempt)) and _is_overtaken(past, ending):
                past.end, past.ending, told = self.now, ending, True
            elif past and past.end and past.ending is ending:
                if ending is AttemptEnd.FINISHED and past.repeat is None:
                    past.repeat = self.now.time - past.end.time
                    told = True
                told |= ending is AttemptEnd.REFUSED and element.history.repeat is not None
        return told or self._repeated(event)

    def _undo_force(self, element: _Element, ending: AttemptEnd) -> bool:
        """A forced start that ends within its round held nothing: the job pends on, or is gone."""
        position = self._sent.pop(events.Forced(element.id, element.attempt), None)
        if position is not None:  # it was given the allocation of the dispatch that follows
            self._events[position] = self.now.timed(events.Tick(element.id))
        if ending is AttemptEnd.FINISHED:
            return self._kill(events.Kill(element.id))
        self._end(element, ending)
        return position is not None

    def _kill(self, event: events.Kill) -> bool:
        named = self._named(event.job)
        for element in named:
            self._end(element, AttemptEnd.KILLED)
        return bool(named) and self._keep(event)

    def _modify(self, event: events.Modify) -> bool:
        if event.request is not None and event.tasks is not None:
            try:
                check_tasks(event.request, event.tasks)
            except InputError:
                return False  # and the scheduler ignored it too
        known = event.queue is None or event.queue in self._queues
        named = self._named(event.job)
        if known and event.queue is not None:
            for element in named:
                element.queue = element.queue if element.running else event.queue
        return bool(named) and self._keep(event, known)

    def _tick(self, event: events.Tick) -> bool:
        element = self._elements.get(event.job)
        if element is None or element.running is None:
            return self._keep(event)
        history = element.history
        if history.ticks is None:
            history.ticks = []
        history.ticks.append(self.now.timed(event))
        return True

    def _add_host(self, event: events.AddHost) -> bool:
        return self._order.add(event.host.name) and self._keep(event)

    def _remove_host(self, event: events.RemoveHost) -> bool:
        if host := self._order.remove(event.name):
            for element in self._elements.values():
                if element.running and element.running.hosts & host:
                    self._end(element, AttemptEnd.INTERRUPTED)
        return bool(host) and self._keep(event)

    def _keep(self, action: Action, known: bool = True) -> bool:
        if not known:
            self.event_notes["left out {} for a host or queue that did not exist"] += 1
            return False
        if self._rounds_at_once > 2:
            self.event_notes["{} of a second's third or later round moved to its second"] += 1
        self._events.append(self.now.timed(action))
        return True

    def _repeated(self, event: events.AttemptEvent) -> bool:
        position = self._sent.pop(event, None)
        if position is None:
            return False
        first = self._events[position]
        self._events[position] = amended(first, repeat=max(0, self.now.time - first.at))
        return True

    def _may_start(self, element: _Element, event: events.AttemptEvent) -> bool:
        return not element.running and not element.gone and event.attempt == element.attempt + 1

    def _start(self, element: _Element, forced: bool) -> RecordedAttempt:
        element.attempt += 1
        attempt = element.running = RecordedAttempt(element.id, element.attempt, self.now, forced)
        element.attempts += (attempt,)
        element.history.attempts.append(attempt)
        return attempt

    def _adopt(self, element: _Element, allocation: Allocation | None) -> RecordedAttempt:
        attempt = self._start(element, forced=True)
        attempt.acked = self.now
        if allocation and allocation.shares:
            self._keep(_force_onto(element.id, allocation, self._order.names))
        else:
            self._unplaced.append(attempt)
        return attempt

    def _end(self, element: _Element, ending: AttemptEnd) -> None:
        if attempt := element.running:
            attempt.end, attempt.ending = self.now, ending
        element.running = None
        element.gone = ending in (AttemptEnd.FINISHED, AttemptEnd.KILLED)


def _is_overtaken(attempt: RecordedAttempt, ending: AttemptEnd) -> bool:
    """Whether this is a refusal that the scheduler's own stop came before."""
    unanswered = attempt.ending is AttemptEnd.INTERRUPTED and not attempt.acked
    return unanswered and ending is AttemptEnd.REFUSED


def _opening_events(snapshot: Snapshot) -> tuple[list[JobSpec], Sequence[Queue], list[Action]]:
    """The snapshot's jobs, the queues to begin with, and what to do at the snapshot's time."""
    specs: list[JobSpec] = []
    actions: list[Action] = []
    for _, group in groupby(snapshot.jobs, lambda job: number_of(job.id)):
        elements = list(group)
        first = elements[0].spec
        indexes = (index_of(element.id) for element in elements)
        specs.append(amended(first, array=tuple(i for i in indexes if i is not None)))
        for job, spec, *_ in elements:
            if spec != first:
                change = spec.priority, spec.queue, spec.project, spec.tasks, spec.request
                actions.append(events.Modify(job, *change))
    now = snapshot.time
    submits = [spec.submit for spec in specs]
    if submits == sorted(submits):
        return [amended(spec, submit=now) for spec in specs], snapshot.queues, actions
    # Their ids alone would rank them otherwise, so they keep their times and wait for the queues.
    actions += [
        events.SetQueueClosed(queue.name, False) for queue in snapshot.queues if not queue.closed
    ]
    closed = [amended(queue, closed=True) for queue in snapshot.queues]
    return [amended(spec, submit=min(spec.submit, now)) for spec in specs], closed, actions


def _force_onto(job: JobId, allocation: Allocation, names: Sequence[str]) -> Force:
    placed = sorted(
        (index, Placement(names[index], tasks, resources))
        for tasks, resources, hosts in allocation.shares
        for index in indexes_of(hosts)
    )
    return Force(job, tuple(placement for _, placement in placed), allocation.shared)
