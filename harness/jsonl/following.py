"""Following another scheduler's jobs from its events and decisions, without deciding anything."""

from collections.abc import Sequence

from attrs import evolve

from harness.jsonl.reading import UNSTATED
from xce.core.core import make_core
from xce.core.jobs import JobClass
from xce.model.decisions import Allocation, Decision
from xce.model.events import Acknowledge, AttemptEvent, Event, Forced, ForceStart
from xce.model.fields import amended
from xce.model.jobs import JobId, JobSpec, JobState
from xce.model.recordings import Snapshot
from xce.sim.unknown_losses import UnknownLosses


class Follower:
    """Call `begin`, then `end`, for each round."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.core = make_core(snapshot)
        self._losses = UnknownLosses(self.core.table)
        self._pended: set[JobClass] = set()
        self._victims: set[JobId] = set()  # of this round

    def begin(self, time: int, arrived: Sequence[Event]) -> list[Event]:
        """Apply the events, and give them as a recording has them."""
        recorded: list[Event] = []
        self._losses.begin(arrived)
        for given in arrived:
            for event in self._completed(given, time):
                self._losses.before(event)
                self.core.apply((event,))
                bare = Forced(event.job, event.attempt) if type(event) is ForceStart else event
                recorded.append(bare)
        self.core.begin_round(time)
        self._pended.clear()
        self._victims.clear()
        return recorded

    def is_covered(self, name: JobId) -> bool:
        """Take note of a PEND, and say whether an earlier one of this round stands for its job."""
        if not self.is_pending(name):
            return False
        job_class = self.core.table.jobs[name].job_class
        covered = job_class in self._pended
        self._pended.add(job_class)
        return covered

    def note_victim(self, name: JobId) -> None:
        """Take note of a PREEMPT. Its job counts as pending for the rest of the round."""
        self._victims.add(name)

    def end(self, decisions: Sequence[Decision]) -> list[Decision]:
        """Carry out the decisions. A forced start that has no dispatch is given a leading one."""
        table = self.core.table
        self._losses.settle(decisions)
        others: list[Decision] = []
        for name, outcome in decisions:
            if isinstance(outcome, Allocation) and name in table.unaccounted:
                # A PREEMPT before this dispatch was carried out by the events, as it was.
                others = [each for each in others if each[0] != name] if self._victims else others
                table.adopt(table.jobs[name], outcome)
            else:
                others.append((name, outcome))
        leading: list[Decision] = []
        for job in list(table.unaccounted.values()):
            if job.forced_onto:
                leading.append((job.id, job.forced_onto))
                table.adopt(job, job.forced_onto)
        self.core.overrule(others)
        self.core.account()
        self.core.end_round()
        return [*leading, *decisions]

    def is_pending(self, name: JobId) -> bool:
        job = self.core.table.jobs.get(name)
        return job is not None and (job.state is JobState.PEND or name in self._victims)

    def all_covered(self) -> bool:
        """After a round, whether every job that still pends had a PEND to stand for it."""
        return all(
            job_class in self._pended or all(job.id in self._victims for job in job_class.pending)
            for job_class in self.core.picker.classes()
        )

    def _completed(self, event: Event, time: int) -> Sequence[Event]:
        """The event, with what it left unstated filled in."""
        if isinstance(event, JobSpec):
            return [amended(event, submit=time) if event.submit == UNSTATED else event]
        if not isinstance(event, AttemptEvent | ForceStart) or event.attempt != UNSTATED:
            return [event]
        starts = isinstance(event, Acknowledge | Forced | ForceStart)
        unmoved = JobState.RUN if starts else JobState.PEND
        each: list[Event] = [
            evolve(event, job=job.id, attempt=job.attempt + (starts and self.is_pending(job.id)))
            for job in self.core.table.named(event.job)
            if job.state is not unmoved  # or one short line could stand for a million idle events
        ]
        return each or [evolve(event, attempt=0)]
