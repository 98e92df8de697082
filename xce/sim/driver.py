"""The sim-mode driver."""

from typing import NamedTuple

from xce.core.core import CoreFactory
from xce.model.decisions import Allocation, Decision
from xce.model.observations import Observation
from xce.model.recordings import RecordedRound, Snapshot
from xce.sim.verification import Mismatch, first_difference
from xce.wire.digest import digest


class Replayed(NamedTuple):
    recorded: RecordedRound
    observation: Observation  # the sim's own decisions, and the usage that they led to
    digest: int | None
    mismatch: Mismatch | None


class SimDriver:
    def __init__(self, make_core: CoreFactory, snapshot: Snapshot, has_pends: bool = True) -> None:
        self.core = make_core(snapshot)
        self.has_pends = has_pends

    def run_round(self, recorded: RecordedRound) -> Replayed:
        """Decide the round afresh. Where that differs from the recording, go on from the latter."""
        core = self.core
        core.apply(recorded.events)
        core.begin_round(recorded.time)
        expected = self.reconcile(recorded.decisions)
        core.account()
        core.decide()
        core.end_round()
        seen = core.observe()
        summary = None if seen.usage is None else digest(seen.decisions, seen.usage)
        mismatch = self.verify(recorded, expected, seen, summary)
        if mismatch:
            core.overrule(expected)
        return Replayed(recorded, seen, summary, mismatch)

    def reconcile(self, recorded: list[Decision]) -> list[Decision]:
        """Rebuild the allocations of jobs that run without one, and return the other decisions.

        A pending job is never reconciled: verification would compare the recording with itself.
        """
        unaccounted = self.core.table.unaccounted
        if not unaccounted:
            return recorded
        others: list[Decision] = []
        for job, outcome in recorded:
            if job in unaccounted and isinstance(outcome, Allocation):
                self.core.adopt(unaccounted[job], outcome)
            else:
                others.append((job, outcome))
        return others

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
            return Mismatch(seen.round, seen.time, position, ours, theirs, seen.usage is None)
        if summary is not None and recorded.digest not in (None, summary):
            return Mismatch(seen.round, seen.time, 0, None, None, False)
        return None
