"""An index of many pending classes, which finds those that may fit without trying the others.

It is a tree. Its first level groups the classes that ask for the same but for one amount, their
size, which is nearly always memory. The second groups them by the limits that they match, and the
rest by the digits of their size. If the smallest class under a node cannot fit, none of them can.
If the largest fails for the same reason, so does each one between.
"""

from collections.abc import Hashable, Iterator
from heapq import heappop, heappush
from itertools import count
from operator import attrgetter

from xce.core.cluster import Cluster
from xce.core.demands import Demands
from xce.core.jobs import Job, JobClass, Rank
from xce.core.limits import Limits
from xce.core.placement import NoFit, Placer
from xce.model.decisions import Reason
from xce.model.resreq import choices_of, members_of

_rank, _smallest, _largest = map(attrgetter, ("rank", "smallest", "largest"))
_UNSETTLED = NoFit(Reason(()), 0, final=False)


class _Node:
    """A group of classes or, without children, one class."""

    __slots__ = ("cache_key", "children", "largest", "rank", "smallest", "stale")

    rank: Rank  # of its first job
    smallest: tuple[int, int, JobClass]  # size, tie-break, class
    largest: tuple[int, int, JobClass]
    cache_key: object  # a new one whenever its classes change

    def __init__(self) -> None:
        self.children: dict[Hashable, _Node] = {}
        self.stale: set[Hashable] = set()  # the children under which something has changed

    def refresh(self) -> bool:
        """Bring it up to date, and say whether any job is left under it."""
        children = self.children
        if not children:
            pending = self.smallest[2].pending
            if pending:
                self.rank = pending[0].rank
            return bool(pending)
        for key in self.stale:
            if not children[key].refresh():
                del children[key]
        self.stale.clear()
        if children:
            self.rank = min(map(_rank, children.values()))
            self.smallest = min(map(_smallest, children.values()))
            self.largest = max(map(_largest, children.values()))
            self.cache_key = object()
        return bool(children)


class Backlog:
    """It holds until the cluster is reconfigured. Each change to a class must be `note`d."""

    def __init__(self, cluster: Cluster, limits: Limits, demands: Demands, placer: Placer) -> None:
        self._cluster = cluster
        self._limits = limits
        self._demands = demands
        self._placer = placer
        self._root = _Node()
        self._changed: dict[JobClass, None] = {}
        self._paths: dict[JobClass, tuple[Hashable, ...]] = {}
        self._branches: dict[JobClass, list[_Node]] = {}  # from the second level down
        self._serials = count()
        # What the pass has yet to look at. A node comes with its groups of the first two levels.
        self._heap: list[tuple[Rank, tuple[_Node, ...], _Node | Job]] = []

    def note(self, job_class: JobClass) -> None:
        self._changed[job_class] = None

    def offer(self, job: Job) -> None:
        """Let a job into the pass, behind the one in hand."""
        heappush(self._heap, (job.rank, (), job))

    def begin_pass(self) -> Iterator[Job]:
        """The first job of each class that may fit when its place comes, and those offered."""
        heap = self._heap = [(node.rank, (node,), node) for node in self._root.children.values()]
        heap.sort()
        # By group, a size that cannot fit in this pass, and one that may until a job is tried.
        too_large: dict[_Node, int] = {}
        fitting: dict[_Node, int] = {}

        def may_fit(node: _Node, group: _Node, limited: bool) -> bool:
            size, _, job_class = node.smallest
            if size >= too_large.get(group, size + 1):
                return False
            if size > fitting.get(group, -1):
                if self._final_failure(job_class, limited):
                    too_large[group] = size
                    return False
                fitting[group] = size
            return True

        while heap:
            _, groups, item = heappop(heap)
            if isinstance(item, Job):
                yield item
                fitting.clear()
                continue
            shape, group = groups[0], groups[-1]
            if not (may_fit(shape, shape, False) and may_fit(item, shape, False)):
                continue
            if group is shape:
                for child in item.children.values():
                    heappush(heap, (child.rank, (shape, child), child))
                continue
            while len(item.children) == 1:
                [item] = item.children.values()
            # What the hosts rule out serves every group, so limits are asked as late as can be.
            if group in too_large and not may_fit(group, group, True):
                continue
            if (group in too_large or not item.children) and not may_fit(item, group, True):
                continue
            for child in item.children.values():
                heappush(heap, (child.rank, groups, child))
            if not item.children:
                self.offer(item.smallest[2].pending[0])

    def common_failure(self, job_class: JobClass, cache: dict[object, NoFit]) -> NoFit | None:
        """How the class fails, if smaller and larger ones show it. `cache` is the core's."""
        for node in self._branches.get(job_class, ()):
            failure = cache.get(node.cache_key)
            if failure is None:
                if node.smallest is node.largest:
                    break
                low, high = (self._cached(end[2], cache) for end in (node.smallest, node.largest))
                failure = cache[node.cache_key] = low if low.reason == high.reason else _UNSETTLED
            if failure is not _UNSETTLED:
                return failure
        return None

    def _cached(self, job_class: JobClass, cache: dict[object, NoFit]) -> NoFit:
        if job_class not in cache:
            cache[job_class] = self._final_failure(job_class, True) or _UNSETTLED
        return cache[job_class]

    def _final_failure(self, job_class: JobClass, limited: bool) -> NoFit | None:
        try:
            demand = self._demands.of(job_class, job_class.matches if limited else ())
            outcome = self._placer.place(job_class, demand, None)
        except MemoryError:
            raise
        except Exception:  # a plugin's error rules nothing out, and recurs when a job is tried
            return None
        return outcome if isinstance(outcome, NoFit) and outcome.final else None

    def update(self) -> None:
        """Take in the changes, before a pass."""
        for job_class in self._changed:
            if job_class in self._paths:
                node = self._root
                for key in self._paths[job_class]:
                    node.stale.add(key)
                    node = node.children[key]
                if not job_class.pending:
                    del self._paths[job_class], self._branches[job_class]
            elif job_class.pending and not self._cluster.queues[job_class.queue].closed:
                self._insert(job_class)
        self._changed.clear()
        if self._root.stale:
            self._root.refresh()

    def _insert(self, job_class: JobClass) -> None:
        size, shape = self._size_and_shape(job_class)
        serial = next(self._serials)
        path = shape, self._limits.match(job_class), *_digits(size), *_digits(serial)
        self._paths[job_class] = path
        node, branch = self._root, []
        for key in path:
            node.stale.add(key)
            if key not in node.children:
                node.children[key] = _Node()
            node = node.children[key]
            branch.append(node)
        node.smallest = node.largest = size, serial, job_class
        self._branches[job_class] = branch[1:-1] if job_class.fares_by_demand() else []

    def _size_and_shape(self, job_class: JobClass) -> tuple[int, tuple[object, ...]]:
        """The largest amount that the class asks for, and all else that decides where it fits."""
        members = [
            ((type(job_class.request), number, type(choice)), tasks, primary)
            for number, choice in enumerate(choices_of(job_class.request))
            for tasks, primary in members_of(choice, job_class.tasks)
        ]
        size = max((use.amount for _, _, primary in members for use in primary.rusage), default=0)
        return size, tuple(
            (
                place,
                job_class.exclusive,
                tasks,
                primary.span,
                self._cluster.select(primary.select),
                *((u.name, u.per, None if u.amount == size else u.amount) for u in primary.rusage),
            )
            for place, tasks, primary in members
        )


def _digits(number: int) -> tuple[Hashable, ...]:
    """The length comes first, so that no path is the beginning of another."""
    digits = f"{number:x}"
    return len(digits), *digits
