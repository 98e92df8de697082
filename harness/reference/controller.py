"""What a controller must send, and when: "Time" in docs/policy.md, and a workload's quirks.

Everything to come is on one agenda, in the order in which it must be sent. It is given the
workload and the scheduler's decisions, and shares no logic with `xce.controller`.
"""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any, assert_never

from attrs import define

from xce.model.decisions import Allocation, Decision, Preemption, Reason, Share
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
from xce.model.jobs import JobId, JobSpec, job_id
from xce.workload.values import Action, Force, Job, Timed, Workload

# The order within one instant. An answer is a late acknowledgement, or a refusal. Ticks are of the
# jobs that still run after all the rest, but are sent before the round.
_ANSWER, _COMPLETION, _SUBMISSION, _EVENT, _REPEAT, _MID_ROUND, _TICK = range(7)


@define(eq=False)
class Life:
    """One job, or one element of an array, as its controller knows it."""

    id: JobId
    job: Job
    spec: JobSpec  # as modified
    attempts: int = 0
    refused: int = 0
    started: int | None = None  # its last attempt, unless that was refused or stopped
    given: Allocation | None = None  # also while a refusal is yet to be sent
    ended: int | None = None
    ending: str = ""  # finished, killed or out of time

    @property
    def running(self) -> int:
        """The attempt, or 0."""
        return 0 if self.started is None or self.ending else self.attempts


_Entry = tuple[int, int, int, Callable[..., None], tuple[Any, ...]]


class ReferenceController:
    """For each round: `next_time`, then `events`, then `hear` its decisions."""

    def __init__(self, workload: Workload, keeps_ended: bool = False) -> None:
        self.lives: dict[JobId, Life] = {}
        self.ended: list[Life] | None = [] if keeps_ended else None
        self.hosts = [host.name for host in workload.hosts]  # a removed one keeps its place
        self.bits = {name: 1 << at for at, name in enumerate(self.hosts)}  # of those present
        self._removed = self._now = 0
        self._elements: dict[JobId, list[JobId]] = {}
        self._placed: dict[JobId, Life] = {}  # those that have been given hosts
        self._agenda: list[_Entry] = []
        self._ticks: list[_Entry] = []  # apart, since they do not keep a run going
        self._order = count()
        self._out: list[Event] = []  # what is being sent
        self._prompt: list[Event] = []  # goes with the next round, and starts none
        self._in_flight: list[Event] = []  # sent while the last round ran
        self._forced: dict[JobId, Allocation] = {}  # which the coming round will publish
        self._is_mid_round = self._round_is_owed = False
        for job in workload.jobs:
            turn = _MID_ROUND if job.quirks.mid_round else _SUBMISSION
            self._plan(job.spec.submit, turn, self._submit, job)
        for timed in workload.events:
            turn = _MID_ROUND if timed.mid_round else _EVENT
            self._plan(timed.at, turn, self._obey, timed)

    def next_time(self) -> int | None:
        """`None` if the run is over."""
        if self._round_is_owed:
            return self._now
        agenda, ticks = self._agenda, self._ticks
        for entries in agenda, ticks:
            while entries and _is_void(entries[0]):
                heappop(entries)
        if not agenda:
            return None
        return min(agenda[0][0], ticks[0][0]) if ticks else agenda[0][0]

    def events(self, now: int) -> list[Event]:
        """What the round at this time must apply."""
        self._now, self._is_mid_round = now, False
        applied = self._out = []
        for event in self._in_flight + self._prompt:
            self._send(event)
        self._in_flight, self._prompt = [], []
        while self._agenda and self._agenda[0][0] <= now:
            _, turn, _, step, arguments = entry = heappop(self._agenda)
            if turn == _MID_ROUND and not self._is_mid_round:
                self._is_mid_round, self._out = True, self._in_flight
                self._forced.clear()  # the round has them, and has yet to say so
            if not _is_void(entry):
                step(*arguments)
        self._forced.clear()
        if self._in_flight:
            self._in_flight = [event for event in self._in_flight if not self._is_stranded(event)]
        self._round_is_owed, self._out = bool(self._in_flight), applied
        while self._ticks and self._ticks[0][0] <= now:
            if not _is_void(entry := heappop(self._ticks)):
                entry[3](*entry[4])
        return applied

    def hear(self, decisions: Sequence[Decision], reconstructed: int) -> None:
        for at, (name, outcome) in enumerate(decisions):
            match outcome:
                case Reason():
                    pass
                case Allocation():
                    if name in self.lives:
                        self._begin(self.lives[name], outcome, is_forced=at < reconstructed)
                case Preemption():
                    self._round_is_owed = True
                    if name in self.lives:
                        self._stop(self.lives[name])
                    else:
                        self._prompt.append(Kill(name))
                case _:
                    assert_never(outcome)

    # An attempt

    def _begin(self, life: Life, given: Allocation, is_forced: bool) -> None:
        life.attempts += 1
        if self._removed and given.hosts & self._removed:
            return
        now, attempt, quirks = self._now, life.attempts, life.job.quirks
        life.given, self._placed[life.id] = given, life
        if not is_forced:
            if life.refused < quirks.refusals:
                life.refused += 1
                refusal = Refuse(life.id, attempt)
                self._plan(now + quirks.ack_delay, _ANSWER, self._answer, life, refusal)
                return
            answer = Acknowledge(life.id, attempt)
            if quirks.ack_delay:
                self._plan(now + quirks.ack_delay, _ANSWER, self._answer, life, answer)
            else:
                self._prompt.append(answer)
                self._repeat(answer, quirks.repeat)
        life.started = now
        runtime, limit = life.job.runtime, life.job.spec.run_limit
        if runtime is not None and (limit is None or runtime < limit):
            self._plan(now + runtime, _COMPLETION, self._complete, life, attempt, "finished")
        elif limit is not None:
            self._plan(now + limit, _COMPLETION, self._complete, life, attempt, "out of time")
        if quirks.tick:
            self._plan_tick(life, attempt, next(self._order))

    def _answer(self, life: Life, answer: AttemptEvent) -> None:
        """It is sent whatever has become of the attempt."""
        if type(answer) is Refuse and answer.attempt == life.attempts and not life.ending:
            self._stop(life)
        self._send(answer, life.job.quirks.repeat)

    def _complete(self, life: Life, attempt: int, ending: str) -> None:
        self._end(life, ending)
        self._send(Finish(life.id, attempt), life.job.quirks.repeat)

    def _plan_tick(self, life: Life, attempt: int, order: int) -> None:
        time = self._now + life.job.quirks.tick
        heappush(self._ticks, (time, _TICK, order, self._tick, (life, attempt, order)))

    def _tick(self, life: Life, attempt: int, order: int) -> None:
        assert life.started is not None
        self._out.append(Tick(life.id, (("seconds", self._now - life.started),)))
        self._plan_tick(life, attempt, order)

    def _stop(self, life: Life) -> None:
        life.started = life.given = None
        self._placed.pop(life.id, None)

    def _end(self, life: Life, ending: str) -> None:
        if life.started is None:
            life.given = None
        life.ended, life.ending = self._now, ending
        del self.lives[life.id]
        self._placed.pop(life.id, None)
        if self.ended is not None:
            self.ended.append(life)

    # What the workload says

    def _submit(self, job: Job) -> None:
        spec = job.spec
        names = spec.ids()
        if spec.array:
            self._elements[job_id(spec.number)] = names
        for name in names:
            self.lives[name] = Life(name, job, spec)
        self._send(spec, job.quirks.repeat)

    def _obey(self, timed: Timed) -> None:
        self._do(timed.action, timed.repeat)

    def _do(self, action: Action, repeat: int | None = None) -> None:
        match action:
            case Force():
                self._force(action, repeat)
                return
            case Finish() | Requeue() if lives := self._settled(action.job):
                for life in lives:
                    self._send(type(action)(life.id, life.running), repeat)
                    if life.running and type(action) is Finish:
                        self._end(life, "finished")
                    elif life.running:
                        self._stop(life)
                return
            case Kill():
                for life in self._settled(action.job):
                    self._end(life, "killed")
            case AddHost(host) if host.name not in self.bits:
                self.bits[host.name] = 1 << len(self.hosts)
                self.hosts.append(host.name)
            case RemoveHost(name) if name in self.bits:
                self._remove(name, repeat)
        self._send(action, repeat)

    def _force(self, force: Force, repeat: int | None) -> None:
        if force.placements and all(each.host in self.bits for each in force.placements):
            shares = [Share(on.tasks, on.resources, self.bits[on.host]) for on in force.placements]
            given = Allocation.of(shares, dict(force.shared))
            for life in self._named(force.job):
                self._send(ForceStart(life.id, life.running or life.attempts + 1, given), repeat)

    def _remove(self, name: str, repeat: int | None) -> None:
        bit = self.bits[name]
        for job in [job for job, given in self._forced.items() if given.hosts & bit]:
            self._do(Requeue(job), repeat)
        self._removed |= self.bits.pop(name)
        for life in [life for life in self._placed.values() if life.given.hosts & bit]:  # type: ignore[union-attr]
            self._stop(life)

    def _named(self, name: JobId) -> list[Life]:
        return [self.lives[one] for one in self._elements.get(name, [name]) if one in self.lives]

    def _settled(self, name: JobId) -> list[Life]:
        """The jobs that an event is to end. No round will publish a forced start of theirs."""
        lives = self._named(name)
        for life in lives:
            if life.id in self._forced:
                self._begin(life, self._forced.pop(life.id), is_forced=True)
        return lives

    # Messages

    def _send(self, event: Event, repeat: int | None = None) -> None:
        self._out.append(event)
        if repeat is not None:
            self._repeat(event, repeat)
        if isinstance(event, _FOR_PENDING) and not self._is_mid_round:
            for life in self._named(event.job):
                if life.given is None and life.id not in self._forced:  # so it pends
                    if isinstance(event, Modify):
                        life.spec = event.applied_to(life.spec)
                    elif event.attempt == life.attempts + 1:
                        self._forced[life.id] = event.allocation

    def _repeat(self, event: Event, delay: int | None) -> None:
        if delay is not None:
            self._plan(self._now + delay, _REPEAT, self._send_again, event)

    def _send_again(self, event: Event) -> None:
        if isinstance(event, Kill | AddHost | RemoveHost):  # it may apply where the first did not
            self._do(event)
        elif not self._is_stranded(event):
            self._send(event)

    def _is_stranded(self, event: Event) -> bool:
        return type(event) is ForceStart and bool(event.allocation.hosts & self._removed)

    def _plan(self, time: int, turn: int, step: Callable[..., None], *arguments: object) -> None:
        heappush(self._agenda, (time, turn, next(self._order), step, arguments))


_FOR_PENDING = Modify, ForceStart
_TIMERS = _COMPLETION, _TICK


def _is_void(entry: _Entry) -> bool:
    """A timer of an attempt that is over."""
    return entry[1] in _TIMERS and entry[4][0].running != entry[4][1]
