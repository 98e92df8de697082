"""A round's decisions job by job. The core makes one PEND for a whole class."""

from bisect import bisect_left
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple, assert_never

from xce.core.core import Core
from xce.core.jobs import Job, JobClass, Rank
from xce.core.limits import HostInstances
from xce.model.decisions import Allocation, Decision, Outcome, Preemption, Reason
from xce.model.jobs import JobId, job_label
from xce.model.observations import Observation
from xce.model.traces import JobSearch, Trace

FOLD_ABOVE = 5  # more jobs of a class than this share a line

rank_of = attrgetter("rank")


class Echo(NamedTuple):
    """One job's decision, or that of many which pend alike."""

    jobs: list[JobId]
    outcome: Outcome | str
    reconstructed: bool


class JobDecisions:
    """It reads the core as the round leaves it, and so is good only until that changes."""

    def __init__(self, core: Core, seen: Observation, attempts: Mapping[JobId, JobSearch]) -> None:
        self.seen = seen
        self._core = core
        self._attempts = attempts
        self._dispatches: dict[JobId, Allocation] = {}
        self._victims: dict[JobId, Preemption] = {}
        self._pends: dict[JobClass, tuple[Job, Reason]] = {}
        self.changes: list[Decision] = []  # the dispatches and preemptions
        jobs = core.table.jobs
        for name, outcome in seen.decisions:
            match outcome:
                case Allocation():
                    self._dispatches[name] = outcome
                    self._victims.pop(name, None)
                    self.changes.append((name, outcome))
                case Reason():
                    self._pends[jobs[name].job_class] = jobs[name], outcome
                case Preemption():
                    self._victims[name] = outcome
                    self.changes.append((name, outcome))
                case _:
                    assert_never(outcome)
        self.dispatched = [jobs[name] for name in self._dispatches if name not in self._victims]
        leading = seen.decisions[: seen.reconstructed]
        self.reconstructed = {name: position for position, (name, _) in enumerate(leading, 1)}

    def everyone(self) -> list[Job]:
        classes = self._core.picker.classes()
        return [*self.dispatched, *(job for each in classes for job in each.pending)]

    def took_part(self, jobs: Iterable[Job]) -> list[Job]:
        unaccounted = self._core.table.unaccounted
        return [
            job
            for job in jobs
            if job.id in self._dispatches or not (job.allocation or job.id in unaccounted)
        ]

    def outcome(self, job: Job) -> Outcome | str:
        if job.id in self._victims:
            return self._victims[job.id]
        attempt = self._attempts.get(job.id)
        if attempt and isinstance(attempt.outcome, str):
            return attempt.outcome
        if job.id in self._dispatches:
            return self._dispatches[job.id]
        if (pend := self._pends.get(job.job_class)) and pend[0].rank <= job.rank:
            return pend[1]
        subjects = f"job {job_label(job.id)}: plugin error", "begin round:"
        return next((e for e in self.seen.errors if e.startswith(subjects)), "it was not tried")

    def echoes(self, told: Collection[JobId] | None, apart: Container[JobId]) -> list[Echo]:
        """Of these jobs or all, in the round's order.

        A class stands where its first job does, but for the jobs `apart`.
        """
        seen, table = self.seen, self._core.table.jobs
        leading = seen.decisions[: seen.reconstructed]
        echoes = [Echo([job], each, True) for job, each in leading if told is None or job in told]
        later = dict(seen.decisions[seen.reconstructed :]) if leading else {}
        jobs = self.everyone() if told is None else [table[job] for job in told if job in table]
        ordered = sorted(
            (job for job in jobs if job.id in later or job.id not in self.reconstructed),
            key=self._place_of,
        )
        outcomes = [self.outcome(job) for job in ordered]
        pending: dict[JobClass, list[JobId]] = {}
        for job, outcome in zip(ordered, outcomes, strict=True):
            if isinstance(outcome, Reason) and job.id not in apart:
                pending.setdefault(job.job_class, []).append(job.id)
        for job, outcome in zip(ordered, outcomes, strict=True):
            alike = pending.get(job.job_class, [])
            if len(alike) <= FOLD_ABOVE or job.id in apart or not isinstance(outcome, Reason):
                echoes.append(Echo([job.id], outcome, False))
            elif alike[0] == job.id:
                echoes.append(Echo(alike, outcome, False))
        return echoes

    def _place_of(self, job: Job) -> tuple[Rank, int, Rank]:
        """A victim comes just before the job that takes its place."""
        preemption = self._victims.get(job.id)
        if preemption and preemption.for_job is not None:
            return self._core.table.jobs[preemption.for_job].rank, 0, job.rank
        return job.rank, 1, job.rank

    def _search_behind(self, job: Job, first: JobId) -> JobSearch | None:
        """For a victim, the search that chose it."""
        if job.id not in self._victims:
            return self._attempts.get(job.id) or self._attempts.get(first)
        for_job = self._victims[job.id].for_job
        search = None if for_job is None else self._attempts.get(for_job)
        victims = search.preemption.victims if search and search.preemption else ()
        return search if any(victim.job == job.id for victim in victims) else None

    def traces(self, jobs: Sequence[Job]) -> dict[JobId, Trace]:
        seen, queues = self.seen, self._core.cluster.queues
        lines: list[Sequence[Job]] = [each.pending for each in self._core.picker.classes()]
        lines.append(
            sorted(
                (job for job in self.dispatched if job.id not in self.reconstructed), key=rank_of
            )
        )
        if leading := self._victims.keys() & self.reconstructed.keys():  # they are counted already
            lines = [[job for job in line if job.id not in leading] for line in lines]
        tried = sum(map(len, lines))
        if len(jobs) * len(lines) > tried:  # one sort is cheaper than so many searches
            lines = [sorted((job for line in lines for job in line), key=rank_of)]
        traces, unaccounted = {}, tuple(self._core.table.unaccounted)
        for job in jobs:
            outcome = self.outcome(job)
            first = self._pends[job.job_class][0].id if isinstance(outcome, Reason) else job.id
            traces[job.id] = Trace(
                seen.round,
                seen.time,
                self.reconstructed.get(job.id) or seen.reconstructed + count_ahead(job, lines) + 1,
                seen.reconstructed + tried,
                job.id,
                job.spec,
                queues[job.spec.queue].priority,
                outcome,
                job.id in self.reconstructed,
                self._search_behind(job, first),
                None if first == job.id else first,
                _charged(job),
                unaccounted,
            )
        return traces


def _charged(job: Job) -> tuple[str, ...]:
    if job.allocation is None:
        return ()
    return tuple(
        match.name
        for match in job.job_class.matches
        if not isinstance(match, HostInstances) or match.hosts & job.allocation.hosts
    )


def pending_count(core: Core) -> int:
    return sum([len(each.pending) for each in core.picker.classes()]) + len(core.table.victims)


def count_ahead(job: Job, lines: Iterable[Sequence[Job]]) -> int:
    """How many go before the job, in lines that are each in order of rank."""
    return sum(bisect_left(line, job.rank, key=rank_of) for line in lines)
