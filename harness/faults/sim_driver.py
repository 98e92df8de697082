"""Faults that only sim mode has."""

from collections.abc import Iterator
from heapq import nsmallest
from itertools import islice, takewhile
from time import time as wall_clock

from harness.faults.planting import Build, Fault, Faults, Side
from xce.core.core import Core, standard_plugins
from xce.core.demands import Demand
from xce.core.jobs import Job, JobClass
from xce.core.limits import HostInstances, Instance, Limits
from xce.core.parts import Part
from xce.core.picker import FcfsPicker
from xce.core.placement import NoFit, Placer
from xce.core.tracing import SearchTrace
from xce.model.decisions import Allocation, Cause, CauseKind, Reason
from xce.model.recordings import Snapshot

FAULTS = Faults()

BACKLOG = 64


@FAULTS.add(
    "sim-skips-accounting",
    "the sim never folds ends and adopted starts into usage",
    "equivalence",
    Side.SIM,
)
class SkipsAccounting(Core):
    def account(self) -> None:
        self.table.pending_charges.clear()
        super().account()


@FAULTS.add(
    "sim-accounts-late",
    "the sim accounts after the picker has run, so a round decides on the last one's usage",
    "equivalence",
    Side.SIM,
)
class AccountsLate(Core):
    def account(self) -> None:
        if self.cluster.changed:
            super().account()

    def decide(self) -> None:
        super().decide()
        super().account()


@FAULTS.add(
    "sim-pends-every-job",
    "the sim has a stub for an allocator, which pends every job",
    "equivalence",
    Side.SIM,
)
class PendsEveryJob(Placer):
    def place(
        self, job_class: JobClass, demand: Demand, trace: SearchTrace | None
    ) -> Allocation | NoFit:
        return NoFit(Reason((Cause(CauseKind.TOO_FEW_HOSTS),)), job_class.tasks, final=True)


def _core_without_limits(snapshot: Snapshot) -> Core:
    return Core(snapshot, [p for p in standard_plugins() if not isinstance(p, Limits)])


FAULTS.append(
    Fault(
        "sim-lacks-limits",
        "the sim never registers the limit plugin",
        "equivalence",
        lambda: Build(sim_core=_core_without_limits),
    )
)


@FAULTS.add(
    "sim-misses-host-limits",
    "the sim counts host-scoped limits, but its allocator never hears of them",
    "equivalence",
    Side.SIM,
)
class MissesHostLimits(Limits):
    def prepare(self, part: Part, matches: tuple[Instance, ...]) -> None:
        super().prepare(part, tuple(m for m in matches if not isinstance(m, HostInstances)))


@FAULTS.add(
    "sim-reads-wall-clock",
    "the sim takes a round's time from the wall clock",
    "equivalence",
    Side.SIM,
)
class ReadsWallClock(Core):
    def begin_round(self, time: int) -> None:
        super().begin_round(int(wall_clock()))


@FAULTS.add(
    "sim-stops-in-backlog",
    f"the sim's picker looks no further than the first {BACKLOG} pending jobs",
    "equivalence",
    Side.SIM,
    deep=True,
)
class StopsInBacklog(FcfsPicker):
    def begin_pass(self) -> Iterator[Job]:
        ranks = (job.rank for each in self.classes() for job in islice(each.pending, BACKLOG))
        window = nsmallest(BACKLOG, ranks)
        return takewhile(lambda job: job.rank <= window[-1], super().begin_pass())


@FAULTS.add(
    "sim-overflows-class",
    f"the sim keeps a class in a buffer of {BACKLOG} jobs, and loses those that do not fit",
    "equivalence",
    Side.SIM,
    deep=True,
)
class OverflowsClass(FcfsPicker):
    def add(self, job: Job) -> None:
        if len(job.job_class.pending) < BACKLOG:
            super().add(job)

    def remove(self, job: Job) -> None:
        if job in job.job_class.pending:
            super().remove(job)
