"""Finds the runtime, quirks and events that make a job behave as a recording shows it did."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum
from itertools import takewhile
from typing import NamedTuple

from attrs import define

from xce.model.events import Finish, Requeue, Tick
from xce.model.fields import amended
from xce.model.hostsets import HostSet
from xce.model.jobs import JobId, JobSpec
from xce.workload.values import PROMPT, Action, Job, Quirks, Timed


class Moment(NamedTuple):
    """When a round ran."""

    round: int
    time: int
    mid_round: bool  # another round ran before it at the same time

    def timed(self, action: Action) -> Timed:
        return Timed(self.time, action, None, self.mid_round)


class AttemptEnd(Enum):
    FINISHED, REQUEUED, REFUSED, KILLED = range(4)
    INTERRUPTED = 4  # by the scheduler itself, for a preemption or a lost host


@define(eq=False)
class RecordedAttempt:
    job: JobId
    number: int
    start: Moment
    forced: bool
    acked: Moment | None = None
    late: bool = False  # its acknowledgement cannot have been prompt
    lone_ack: bool = False  # nothing but its acknowledgement accounts for that round
    end: Moment | None = None
    ending: AttemptEnd | None = None
    repeat: int | None = None  # seconds until its finish came again
    hosts: HostSet = 0

    def stopped_by(self, action: Finish | Requeue, notes: Counter[str]) -> Timed:
        assert self.end is not None
        if self.end.time > self.start.time:
            return amended(self.end.timed(action), repeat=self.repeat)
        # The controller cannot name an attempt before it has heard of its dispatch.
        notes["{} stopped in the second of its start, and will stop a second later"] += 1
        return Timed(self.end.time + 1, action)


class RecordedJob:
    """One job number, so all elements of an array."""

    __slots__ = ("attempts", "mid_round", "repeat", "spec", "ticks")

    def __init__(self, spec: JobSpec, mid_round: bool) -> None:
        self.spec = spec
        self.mid_round = mid_round
        self.repeat: int | None = None
        self.attempts: list[RecordedAttempt] = []
        self.ticks: list[Timed] | None = None


class JobBuilder:
    """Turns histories into jobs. What a job cannot say by itself goes into `events`."""

    def __init__(self, last_time: int, notes: Counter[str]) -> None:
        self.events: list[Timed] = []
        self._last_time = last_time
        self._notes = notes

    def job(self, history: RecordedJob) -> Job:
        attempts = history.attempts
        refused = self._refusals(attempts)
        ran = [each for each in attempts if each not in refused] if refused else attempts
        quirks = Quirks(
            self._ack_delay(attempts, refused),
            max(Counter(each.job for each in refused).values()) if refused else 0,
            self._tick(history.ticks, ran) if history.ticks else 0,
            history.repeat,
            history.mid_round,
        )
        runtime = self._runtime(ran, history.repeat)
        return Job(history.spec, runtime, PROMPT if quirks == PROMPT else quirks)

    def _refusals(self, attempts: list[RecordedAttempt]) -> set[RecordedAttempt]:
        """The refusals that a quirk can make: as many first dispatches of every element."""
        if all(each.ending is not AttemptEnd.REFUSED for each in attempts):
            return set()
        elements: dict[JobId, list[RecordedAttempt]] = {}
        for each in attempts:
            if not each.forced:
                elements.setdefault(each.job, []).append(each)
        leading, most = [], len(attempts)
        for dispatches in elements.values():
            first = list(takewhile(lambda each: each.ending is AttemptEnd.REFUSED, dispatches))
            leading.append(first)
            if any(map(_was_accepted, dispatches[len(first) :])):
                most = min(most, len(first))
        return {each for first in leading for each in first[:most]}

    def _ack_delay(self, attempts: list[RecordedAttempt], refused: set[RecordedAttempt]) -> int:
        certain, possible = [], set()
        for each in attempts:
            answer = each.end if each in refused else each.acked
            if answer and not each.forced:
                delay = answer.time - each.start.time
                possible.add(delay)
                if each in refused or each.late:
                    certain.append(delay)
        lone = [each for each in attempts if each.lone_ack]
        delay = certain[0] if certain else min(possible) if lone and len(possible) == 1 else 0
        if len(set(certain)) > 1:
            self._notes["{} answered with varying delays; the first delay stands for all"] += 1
        for each in lone:
            if each.acked and (not delay or each.acked.time != each.start.time + delay):
                self.events.append(each.acked.timed(Tick(each.job)))
        return delay

    def _tick(self, ticks: list[Timed], ran: list[RecordedAttempt]) -> int:
        """The period, if the controller's own ticks would be exactly these."""
        used = ticks[0].action.used if isinstance(ticks[0].action, Tick) else ()
        period = dict(used).get("seconds", 0)
        if period > 0:
            spans = [
                range(a.start.time + period, a.end.time if a.end else self._last_time + 1, period)
                for a in ran
            ]
            if sum(map(len, spans)) == len(ticks) and set(ticks) == set(_ticks(ran, spans)):
                return period
        self.events += ticks
        return 0

    def _runtime(self, ran: list[RecordedAttempt], repeat: int | None) -> int | None:
        """The shortest runtime that cuts no attempt short. Events end the others."""
        needs = [_runtime_needed(each, repeat) for each in ran]
        runtime = None
        if any(each.end is None for each in ran):
            self._notes["{} still ran at the end, with no runtime to tell"] += 1
        elif any(each.ending is AttemptEnd.FINISHED for each in ran):
            runtime = max(needs)
        for each, need in zip(ran, needs, strict=True):
            if each.ending is AttemptEnd.REFUSED:
                self.events.append(each.stopped_by(Requeue(each.job), self._notes))
            elif each.end and each.ending is AttemptEnd.FINISHED:
                ran_out = need == runtime == each.end.time - each.start.time
                if not ran_out:
                    self.events.append(each.stopped_by(Finish(each.job), self._notes))
        return runtime


def _was_accepted(attempt: RecordedAttempt) -> bool:
    return bool(attempt.acked) or attempt.ending in (AttemptEnd.FINISHED, AttemptEnd.REQUEUED)


def _runtime_needed(attempt: RecordedAttempt, repeat: int | None) -> int:
    end = attempt.end
    if end is None or end.time == attempt.start.time:
        return 0
    # Only a finish that comes first in its instant, and once, can be the runtime running out.
    completed = attempt.ending is AttemptEnd.FINISHED and not end.mid_round
    return end.time - attempt.start.time + (not completed or attempt.repeat not in (None, repeat))


def _ticks(attempts: list[RecordedAttempt], spans: list[range]) -> Iterator[Timed]:
    for each, span in zip(attempts, spans, strict=True):
        for time in span:
            yield Timed(time, Tick(each.job, (("seconds", time - each.start.time),)))
