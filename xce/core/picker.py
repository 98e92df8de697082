"""Pending jobs in order of rank, at a cost that follows the classes and not the jobs."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterator
from operator import attrgetter

from xce.core.backlog import Backlog
from xce.core.cluster import Cluster
from xce.core.jobs import Job, JobClass, Rank
from xce.core.plugins import Picker

_rank = attrgetter("rank")


class FcfsPicker(Picker):
    def __init__(self) -> None:
        self._firsts: list[Job] = []  # of each class, by rank
        self._held: dict[JobClass, None] = {}  # with pending jobs, which are not among those
        self._pass: list[Job] | None = []  # none while the backlog runs the pass
        self._backlog: Backlog | None = None
        self._lowest_preempting = 0  # of the queues' priorities
        self._many = 0  # classes, past which the backlog indexes them

    def configure(self, cluster: Cluster) -> bool:
        self._backlog = None
        self._many = cluster.tuning.many_classes
        preempting = (queue.priority for queue in cluster.queues.values() if queue.preempts)
        self._lowest_preempting = min(preempting, default=0)
        return False

    def add(self, job: Job) -> None:
        job_class = job.job_class
        pending = job_class.pending
        if job_class.held:
            self._held[job_class] = None
            if pending and job.rank < pending[-1].rank:
                insort(pending, job, key=_rank)
            else:
                pending.append(job)
            return
        if self._backlog:
            self._backlog.note(job_class)
        if not pending:
            pending.append(job)
            insort(self._firsts, job, key=_rank)
        elif pending[-1].rank < job.rank:
            pending.append(job)
        elif job.rank < pending[0].rank:
            del self._firsts[bisect_left(self._firsts, pending[0].rank, key=_rank)]
            pending.appendleft(job)
            insort(self._firsts, job, key=_rank)
        else:
            insort(pending, job, key=_rank)

    def remove(self, job: Job) -> None:
        job_class = job.job_class
        pending = job_class.pending
        if job_class.held:
            del pending[0 if pending[0] is job else bisect_left(pending, job.rank, key=_rank)]
            if not pending:
                del self._held[job_class]
            return
        if self._backlog:
            self._backlog.note(job_class)
        if pending[0] is job:
            pending.popleft()
            firsts = self._firsts
            at = 0 if firsts[0] is job else bisect_left(firsts, job.rank, key=_rank)
            if not pending:
                del firsts[at]
            elif firsts[-1] is job or pending[0].rank < firsts[at + 1].rank:
                firsts[at] = pending[0]
            else:
                del firsts[at]
                insort(firsts, pending[0], key=_rank)
        else:
            del pending[bisect_left(pending, job.rank, key=_rank)]

    def classes(self) -> list[JobClass]:
        return [job.job_class for job in self._firsts] + [*self._held]

    def has_preempting(self) -> bool:
        # They rank by their queue's priority, so few need be looked at.
        for job in self._firsts:
            if job.job_class.preempts or -job.rank[0] < self._lowest_preempting:
                return bool(job.job_class.preempts)
        return False

    def release(self, job_class: JobClass) -> None:
        job_class.held = False
        if job_class.pending:
            del self._held[job_class]
            insort(self._firsts, job_class.pending[0], key=_rank)
            if self._backlog:
                self._backlog.note(job_class)

    def offer_held(self) -> None:
        assert self._pass is not None
        self._pass += [job_class.pending[0] for job_class in self._held]
        self._pass.sort(key=_rank)

    def begin_pass(self) -> Iterator[Job]:
        # Offers land behind the job in hand, so the list's own iterator comes to them.
        self._pass = self._firsts.copy()
        return iter(self._pass)

    def backlog(self, make: Callable[[], Backlog]) -> Backlog | None:
        if len(self._firsts) <= (self._many // 2 if self._backlog else self._many):
            self._backlog = None
            return None
        if not self._backlog:
            self._backlog = make()
            for job in self._firsts:
                self._backlog.note(job.job_class)
        self._backlog.update()
        return self._backlog

    def begin_short_pass(self) -> Iterator[Job]:
        assert self._backlog
        self._pass = None
        return self._backlog.begin_pass()

    def offer_next(self, job_class: JobClass, after: Rank) -> None:
        pending = job_class.pending
        if pending and pending[-1].rank > after:
            at = 0 if pending[0].rank > after else bisect_right(pending, after, key=_rank)
            if self._pass is not None:
                insort(self._pass, pending[at], key=_rank)
            elif self._backlog:
                self._backlog.offer(pending[at])
