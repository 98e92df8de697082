"""Faults that show only while the debugger traces, or stops inside a round."""

from harness.faults.planting import Faults, Side
from xce.core.allocators import ParallelAllocator, split_evenly
from xce.core.core import Core
from xce.core.jobs import Job, JobClass
from xce.core.parts import Part
from xce.core.placement import NoFit, Placer
from xce.core.planes import Buckets
from xce.core.tracing import SearchTrace
from xce.model.decisions import Allocation, Decision, Reason
from xce.model.hostsets import HostSet
from xce.model.observations import Observation
from xce.model.recordings import RecordedRound
from xce.sim.driver import SimDriver
from xce.sim.verification import Mismatch

FAULTS = Faults()


@FAULTS.add(
    "trace-leaks-into-verification",
    "a traced job that pends with its class is verified as a decision of its own",
    "non-interference",
)
class LeaksIntoVerification(SimDriver):
    def verify(
        self,
        recorded: RecordedRound,
        expected: list[Decision],
        seen: Observation,
        summary: int | None,
    ) -> Mismatch | None:
        if self.core.tracer:
            decisions = seen.decisions.copy()
            for name, outcome in seen.decisions:
                if isinstance(outcome, Reason):
                    alike = self.core.table.jobs[name].job_class.pending
                    decisions += [(job.id, outcome) for job in alike if job.id != name]
            seen = seen._replace(decisions=decisions)
        return super().verify(recorded, expected, seen, summary)


@FAULTS.add(
    "trace-has-own-allocator",
    "a traced job goes to a second allocator, which knows nothing of span",
    "non-interference",
    Side.SIM,
)
class HasOwnAllocator(ParallelAllocator):
    def allocate(self, part: Part, held: HostSet, trace: SearchTrace | None) -> Buckets | int:
        if trace:
            return split_evenly(part, held, trace) or part.tasks
        return super().allocate(part, held, trace)


@FAULTS.add(
    "trace-reorders-jobs",
    "a tracer sorts the picker's jobs of each queue priority by id, in place",
    "non-interference",
    Side.SIM,
)
class ReordersJobs(Core):
    def decide(self) -> None:
        if self.tracer:
            for job in [job for each in self.picker.classes() for job in each.pending]:
                self.picker.remove(job)
                # Across priorities, a job could start and be preempted in one round, and crash it.
                job.rank = job.rank[0], 0, 0, job.id
                self.picker.add(job)
        super().decide()


@FAULTS.add(
    "stop-shows-stale-usage",
    "the debugger's core releases ended jobs only once a job is tried, which is after a stop",
    "non-interference",
    Side.SIM,
)
class ShowsStaleUsage(Core):
    def account(self) -> None:
        if not self.tracer or self.cluster.changed:
            super().account()

    def try_job(self, job: Job) -> NoFit | None:
        super().account()
        return super().try_job(job)

    def end_round(self) -> None:
        super().account()
        super().end_round()


@FAULTS.add(
    "trace-misses-cache-hit",
    "a traced job takes another class's failure, so its trace shows no search",
    "trace",
    Side.SIM,
)
class MissesCacheHit(Core):
    def try_job(self, job: Job) -> NoFit | None:
        known = self.unsatisfiable.get(job.job_class.cache_key)
        return known if known and job.job_class.tasks >= known.tasks else super().try_job(job)


@FAULTS.add(
    "trace-skips-failed-choices",
    "a trace leaves out the choices that failed before one fitted or the last was tried",
    "trace",
    Side.SIM,
)
class SkipsFailedChoices(Placer):
    def place_members(
        self, job_class: JobClass, parts: list[Part], trace: SearchTrace | None
    ) -> Allocation | NoFit:
        is_last = job_class.demand and parts is job_class.demand.choices[-1]
        outcome = super().place_members(job_class, parts, None)
        if trace and (is_last or isinstance(outcome, Allocation)):
            return super().place_members(job_class, parts, trace)
        return outcome
