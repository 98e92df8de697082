"""The sim-mode driver."""

from operator import itemgetter
from typing import NamedTuple

from xce.core.core import CoreFactory
from xce.model.decisions import Allocation, Decision, Preemption, quickly
from xce.model.jobs import JobId, JobState
from xce.model.observations import Observation
from xce.model.recordings import RecordedRound, Snapshot
from xce.sim.unknown_losses import UnknownLosses
from xce.sim.verification import Mismatch, first_difference
from xce.wire.digest import digest

_outcome = itemgetter(1)


class Replayed(NamedTuple):
    recorded: RecordedRound
    observation: Observation  # the sim's own decisions, and the usage that they led to
    digest: int | None
    mismatch: Mismatch | None


class SimDriver:
    def __init__(self, make_core: CoreFactory, snapshot: Snapshot, has_pends: bool = True) -> None:
        self.core = make_core(snapshot)
        self.has_pends = has_pends
        self._losses = UnknownLosses(self.core.table)
        self._running_victims: dict[JobId, int] = {}  # their attempts, before the round's events

    def run_round(self, recorded: RecordedRound) -> Replayed:
        """Decide the round afresh. Where that differs from the recording, go on from the latter."""
        core = self.core
        self._running_victims = self._victims_in(recorded.decisions)
        if core.table.unaccounted and self._losses.begin(recorded.events):
            for event in recorded.events:
                self._losses.before(event)
                core.apply((event,))
            self._losses.settle(recorded.decisions)
        else:
            core.apply(recorded.events)
        core.begin_round(recorded.time)
        expected = self.reconcile(recorded.decisions)
        core.account()
        core.decide()
        core.end_round()
        seen = core.observe()
        summary = (
            None if seen.usage is None else digest(seen.decisions, seen.usage, core.cluster.tuning)
        )
        mismatch = self.verify(recorded, expected, seen, summary)
        if mismatch:
            core.overrule(expected)
        return quickly(Replayed, (recorded, seen, summary, mismatch))

    def reconcile(self, recorded: list[Decision]) -> list[Decision]:
        """Adopt the decisions that events have already carried out, and return the others.

        Those are the dispatch of a job that runs without an allocation, and the preemption of one
        that this round's events stopped. No other is: verification would compare it with itself.
        """
        unaccounted = self.core.table.unaccounted
        if not unaccounted and not self._running_victims:
            return recorded
        others: list[Decision] = []
        for job, outcome in recorded:
            if job in unaccounted and isinstance(outcome, Allocation):
                self.core.adopt(unaccounted[job], outcome)
            elif isinstance(outcome, Preemption) and self._was_stopped(job):
                self.core.adopt_preemption(job, outcome)
            else:
                others.append((job, outcome))
        return others

    def _victims_in(self, recorded: list[Decision]) -> dict[JobId, int]:
        if Preemption not in map(type, map(_outcome, recorded)):
            return {}
        jobs = self.core.table.jobs
        return {
            name: jobs[name].attempt
            for name, outcome in recorded
            if isinstance(outcome, Preemption) and name in jobs
            if jobs[name].state is not JobState.PEND
        }

    def _was_stopped(self, name: JobId) -> bool:
        """A job that was stopped, forced to start and then preempted has been adopted by now."""
        attempt, table = self._running_victims.pop(name, None), self.core.table
        if attempt is None:
            return False
        job = table.jobs.get(name)
        if job is None or job.state is JobState.PEND:
            return True
        return job.attempt != attempt and name in table.unaccounted

    def verify(
        self,
        recorded: RecordedRound,
        expected: list[Decision],
        seen: Observation,
        summary: int | None,
    ) -> Mismatch | None:
        own = seen.decisions[seen.reconstructed :]
        if difference := first_difference(own, expected, self.has_pends):
            position, ours, theirs = difference
            position += seen.reconstructed
            is_unsure = seen.usage is None or self._losses.has_guessed
            return Mismatch(seen.round, seen.time, position, ours, theirs, is_unsure)
        if summary is not None and recorded.digest not in (None, summary):
            return Mismatch(seen.round, seen.time, 0, None, None, self._losses.has_guessed)
        return None
