"""Faults in how the sim treats what a recording says: reconciliation and verification."""

from copy import copy

from harness.faults.planting import Faults, Side
from xce.core.core import Core, CoreFactory
from xce.core.jobs import Job
from xce.model.decisions import Allocation, Decision, Share
from xce.model.jobs import JobState
from xce.model.observations import Observation, Usage
from xce.model.recordings import RecordedRound, Snapshot
from xce.sim.driver import SimDriver
from xce.sim.verification import Mismatch

FAULTS = Faults()


@FAULTS.add(
    "reconcile-missing",
    "a job that runs without accounts never gets its recorded allocation",
    "reconciliation",
)
class Missing(SimDriver):
    def reconcile(self, recorded: list[Decision]) -> list[Decision]:
        return recorded


@FAULTS.add(
    "reconcile-twice",
    "a reconciled job is charged at once, and again by the accounting step",
    "reconciliation",
    Side.SIM,
)
class AppliesTwice(Core):
    def adopt(self, job: Job, allocation: Allocation) -> None:
        super().adopt(job, allocation)
        self.cluster.charge(allocation, 1)


@FAULTS.add(
    "reconcile-skips-limits",
    "a reconciled job is never matched against the limits",
    "reconciliation",
    Side.SIM,
)
class SkipsLimitMatching(Core):
    def adopt(self, job: Job, allocation: Allocation) -> None:
        job.job_class = unmatched = copy(job.job_class)
        unmatched.matches, unmatched.matched = (), self.limits.version
        super().adopt(job, allocation)


@FAULTS.add(
    "reconcile-unreported",
    "a reconciled job is charged, but its dispatch is missing from the round's decisions",
    "reconciliation",
    Side.SIM,
)
class Unreported(Core):
    def adopt(self, job: Job, allocation: Allocation) -> None:
        self.table.adopt(job, allocation)


@FAULTS.add(
    "reconcile-leaves-entry",
    "a reconciled dispatch stays in the list that verification walks",
    "reconciliation",
)
class LeavesEntry(SimDriver):
    def reconcile(self, recorded: list[Decision]) -> list[Decision]:
        super().reconcile(recorded)
        return recorded


@FAULTS.add(
    "reconcile-swaps-entry",
    "a reconciled dispatch is removed by moving the last entry into its place",
    "reconciliation",
)
class SwapsEntry(SimDriver):
    def reconcile(self, recorded: list[Decision]) -> list[Decision]:
        super().reconcile(recorded)
        others = list(recorded)
        for adopted in self.core.decisions:
            others[others.index(adopted)] = others[-1]
            others.pop()
        return others


@FAULTS.add(
    "reconcile-trusts-recording",
    "a pending job takes its recorded dispatch, which is then compared with itself",
    "verification",
)
class TrustsRecording(SimDriver):
    def reconcile(self, recorded: list[Decision]) -> list[Decision]:
        others = super().reconcile(recorded)
        table = self.core.table
        for name, outcome in others:
            job = table.jobs.get(name)
            if not (job and job.state is JobState.PEND and isinstance(outcome, Allocation)):
                break
            table.dispatch(job, outcome)
            table.adopt(job, outcome)
            self.core.decisions.append((name, outcome))
        return others


@FAULTS.add(
    "reconcile-invents-usage",
    "a snapshot's running job without an allocation is assumed to be on the first host",
    "degradation",
)
class InventsUsage(SimDriver):
    def __init__(self, make_core: CoreFactory, snapshot: Snapshot, has_pends: bool = True) -> None:
        super().__init__(make_core, snapshot, has_pends)
        table = self.core.table
        for job in list(table.unaccounted.values()):
            table.adopt(job, Allocation((Share(job.spec.tasks, (), 1),)))


@FAULTS.add(
    "unknown-usage-is-zero",
    "while a job's allocation is unknown, the sim reports the other jobs' usage as the whole",
    "degradation",
    Side.SIM,
)
class UnknownIsZero(Core):
    def usage(self) -> Usage | None:
        table = self.table
        unaccounted, table.unaccounted = table.unaccounted, {}
        usage = super().usage()
        table.unaccounted = unaccounted
        return usage


@FAULTS.add(
    "verify-ignores-pends",
    "verification compares dispatches only",
    "verification",
)
class IgnoresPends(SimDriver):
    def verify(
        self,
        recorded: RecordedRound,
        expected: list[Decision],
        seen: Observation,
        summary: int | None,
    ) -> Mismatch | None:
        own, theirs = _dispatches(seen.decisions), _dispatches(expected)
        return super().verify(recorded, theirs, seen._replace(decisions=own), summary)


@FAULTS.add(
    "verify-stops-at-shorter",
    "verification ends with the shorter list of decisions, and misses one too many or too few",
    "verification",
)
class StopsAtShorter(SimDriver):
    def verify(
        self,
        recorded: RecordedRound,
        expected: list[Decision],
        seen: Observation,
        summary: int | None,
    ) -> Mismatch | None:
        own = seen.decisions if self.has_pends else _dispatches(seen.decisions)
        own = own[: seen.reconstructed + len(expected)]
        theirs = expected[: len(own) - seen.reconstructed]
        return super().verify(recorded, theirs, seen._replace(decisions=own), summary)


def _dispatches(decisions: list[Decision]) -> list[Decision]:
    return [decision for decision in decisions if isinstance(decision[1], Allocation)]
