"""Choosing the running jobs that must make way for one that does not fit."""

from collections.abc import Iterable, Iterator, Mapping
from heapq import merge
from itertools import islice
from operator import attrgetter

from xce.core.cluster import Cluster
from xce.core.demands import Demand
from xce.core.jobs import Job, JobClass
from xce.core.placement import NoFit, Placer
from xce.core.plugins import Hooks
from xce.core.tracing import SearchTrace, Victims
from xce.model.decisions import Allocation


class Preemptor:
    """Finds victims. It leaves every gauge as it found it, and stopping them to the core."""

    def __init__(
        self, cluster: Cluster, running: Mapping[str, list[Job]], placer: Placer, hooks: Hooks
    ) -> None:
        self._cluster = cluster
        self._running = running
        self._placer = placer
        self._hooks = hooks
        # By the queues that they preempt, the classes that no choice of victims can help.
        self._hopeless: dict[tuple[str, ...], set[JobClass]] = {}
        self._released: dict[Job, None] = {}  # on trial, from the last

    def forget(self) -> None:
        self._hopeless.clear()

    def note_end(self, job_class: JobClass) -> None:
        """A candidate's end brings no hope, since it was counted as released."""
        for queues, classes in self._hopeless.items():
            if job_class.queue not in queues:
                classes.clear()

    def candidates(self, job_class: JobClass) -> Iterator[Job]:
        """The last in the policy's order comes first."""
        lines = [reversed(self._running[queue]) for queue in job_class.preempts]
        return (
            job for job in merge(*lines, key=attrgetter("rank"), reverse=True) if job.allocation
        )

    def make_room(
        self, job_class: JobClass, demand: Demand, unaided: NoFit, trace: SearchTrace | None
    ) -> tuple[Allocation | NoFit, Victims]:
        """The job's outcome, and the victims that it takes."""
        hopeless = self._hopeless.setdefault(job_class.preempts, set())
        if job_class in hopeless and not trace:
            return unaided, []
        named = [job.id for job in self.candidates(job_class)][::-1] if trace else []
        try:
            if failure := self.release_enough(job_class, demand, unaided):
                if failure.final:
                    hopeless.add(job_class)
                if trace and named:
                    trace.preemption(unaided.reason, named, [], failure.reason)
                return unaided, []
            victims = self.put_back(job_class, demand)
            if trace:
                trace.preemption(unaided.reason, named, victims, None)
            return self._placer.place(job_class, demand, trace), victims
        finally:
            self._charge(list(self._released), 1)

    def release_enough(self, job_class: JobClass, demand: Demand, unaided: NoFit) -> NoFit | None:
        """Release candidates from the last, until the job fits. Otherwise say how it fails.

        Where less usage never hurts, those that are not reached would all have stayed.
        """
        parts = [part for choice in demand.choices for part in choice]
        candidates: Iterable[Job] = self.candidates(job_class)
        if not any(part.shared_needs for part in parts):
            useful = 0
            for part in parts:
                useful |= part.eligible
            candidates = (j for j in candidates if j.allocation and j.allocation.hosts & useful)
        monotone = len(parts) == len(demand.choices) and not any(
            need.per_host for part in parts for need in part.shared_needs
        )
        outcome: Allocation | NoFit = unaided
        while isinstance(outcome, NoFit):
            batch = list(islice(candidates, len(self._released) + 1 if monotone else None))
            if not batch:
                return outcome
            self._charge(batch, -1)
            outcome = self._placer.place(job_class, demand, None)
        return None

    def put_back(self, job_class: JobClass, demand: Demand) -> Victims:
        """Put the released jobs back in the policy's order. The victims stay released."""
        victims = []
        for job in list(reversed(self._released)):
            self._charge([job], 1)
            outcome = self._placer.place(job_class, demand, None)
            if isinstance(outcome, NoFit):
                self._charge([job], -1)
                victims.append((job.id, outcome.reason))
        return victims

    def _charge(self, jobs: list[Job], sign: int) -> None:
        """Every plugin hears of every job, even if one fails, so that usage stays whole."""
        errors = []
        for job in jobs:
            assert job.allocation
            if sign < 0:
                self._released[job] = None
            else:
                del self._released[job]
            self._cluster.charge(job.allocation, sign)
            for charge in self._hooks.charge:
                try:
                    charge(job.job_class, job.allocation, sign)
                except Exception as error:
                    errors.append(error)
        if errors:
            raise errors[0]
