"""The run limits, exclusivity, throttles and dependencies of a log's jobs, as job fields.

A log gives each as it was submitted or as it last was, and it may have been changed or overridden
meanwhile. What happened comes first: a constraint that the log's own runs break is left out.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import heapreplace
from itertools import accumulate
from math import inf
from typing import TYPE_CHECKING, Any, TypeAlias

from harness.importers.omissions import Omissions
from xce.model.checks import MAX_JOBS, MAX_TIME

if TYPE_CHECKING:
    from harness.importers.history import JobHistory

Numbered: TypeAlias = "dict[int, Sequence[JobHistory]]"
"""The elements of each of our jobs, by our number for it."""

Family: TypeAlias = tuple[int, int]
"""One job or array of the log, which may be several of ours: its submit time and its number."""


class Constraints:
    """`to_record` is for a recording, whose audit holds each logged start to the fields."""

    def __init__(
        self,
        jobs: Numbered,
        families: dict[Family, list[int]],
        omissions: Omissions,
        to_record: bool,
    ) -> None:
        self._jobs, self._omissions, self._to_record = jobs, omissions, to_record
        self._families = families
        self._end = last_time(each for elements in jobs.values() for each in elements)
        self._by_number: defaultdict[int, list[Family]] = defaultdict(list)
        self._ends: dict[Family, float] = {}
        self._dependencies = 0
        for family in sorted(families):
            self._by_number[family[1]].append(family)

    def fields(self) -> dict[int, dict[str, Any]]:
        """Those that are not the default, by our number for the job."""
        found: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        sharing = self._sharing() if self._to_record else set()
        for family, numbers in self._families.items():
            for number in numbers:
                elements = self._jobs[number]
                first = elements[0]
                if limit := self._run_limit(elements):
                    found[number]["run_limit"] = limit
                if first.extras.exclusive and number in sharing:
                    self._note("left out the exclusive use of {} that shared a host", first)
                elif first.extras.exclusive:
                    found[number]["exclusive"] = True
                if first.extras.after:
                    found[number]["after"] = tuple(sorted({*self._awaited(family, elements)}))
            if throttle := self._throttle(numbers):
                if len(numbers) > 1:
                    for number, other in self._chained(numbers, throttle):
                        found[number]["after"] = tuple(
                            sorted({other, *found[number].get("after", ())})
                        )
                else:
                    found[numbers[0]]["throttle"] = throttle
        return found

    def _note(self, text: str, job: JobHistory) -> None:
        self._omissions.add(text, "job", job.label)

    def _run_limit(self, elements: Sequence[JobHistory]) -> int:
        """Schedulers allow a job some time past its limit, and an operator can grant more."""
        limits = [each.extras.run_limit for each in elements]
        if not any(limits) or max(limits) > MAX_TIME:
            return 0
        if not all(limits):
            self._note("left out the run limit of {}, which only some elements have", elements[0])
            return 0
        longest = max(
            (
                # An attempt that something else ends, or that goes on, must outlast that instant.
                (self._end if end is None else end) - start + (requeued or end is None)
                for each in elements
                for start, end, _, requeued, _ in each.attempts
            ),
            default=0,
        )
        if longest > max(limits):
            self._note("raised the run limit of {} to the length of its run", elements[0])
        elif min(limits) < max(limits):
            self._note("gave all elements of {} the longest run limit of any", elements[0])
        return max(longest, *limits)

    def _sharing(self) -> set[int]:
        """The jobs that were on a host beside another, of the hosts that exclusive jobs used."""
        every = [(number, each) for number, elements in self._jobs.items() for each in elements]
        exclusive = (ran for _, each in every if each.extras.exclusive for ran in each.attempts)
        runs: dict[str, list[tuple[int, float, int]]] = {
            host: [] for ran in exclusive for host in ran.hosts or ()
        }
        for number, each in every if runs else ():
            for ran in each.attempts:
                for host in filter(runs.__contains__, ran.hosts or ()):
                    runs[host].append((ran.start, self._released(ran.start, ran.end), number))
        found: set[int] = set()
        for on_host in runs.values():
            latest = -inf, 0  # the run so far that ends last
            for start, end, number in sorted(on_host):
                if start < latest[0]:
                    found |= {number, latest[1]}
                latest = max(latest, (end, number))
        return found

    def _released(self, start: int, end: int | None) -> float:
        """In a recording, a run of no length is there while the others of its second start."""
        return inf if end is None else end + 0.5 * (self._to_record and start == end)

    def _gone(self, elements: Iterable[JobHistory]) -> float:
        """From when a job that waits for these can start."""
        times = []
        for each in elements:
            last = each.attempts[-1] if each.attempts else None
            times.append(self._released(last.start, last.end) if last else -inf)
            if not last or last.requeued:
                times.append(inf if each.cancelled is None else each.cancelled)
        return max(times)

    def _awaited(self, family: Family, elements: Sequence[JobHistory]) -> Iterator[int]:
        """An id means the last job that had it before this one came, so there is no cycle."""
        first, start = elements[0], _first_start(elements)
        for number in first.extras.after:
            alike = self._by_number.get(number, [])
            at = bisect_left(alike, family)
            if not at:
                self._note("left out a dependency of {} on a job that is not in the log", first)
                continue
            ours = self._families[other := alike[at - 1]]
            if other not in self._ends:
                self._ends[other] = self._gone(each for n in ours for each in self._jobs[n])
            if start < self._ends[other]:
                self._note("left out a dependency of {} that started before it was met", first)
            elif self._dependencies + len(ours) > MAX_JOBS:
                self._note("left out a dependency of {}, since the log has too many", first)
            else:
                self._dependencies += len(ours)
                yield from ours

    def _throttle(self, numbers: list[int]) -> int:
        """Slurm gives it only on the row of the elements that are still pending."""
        elements = [each for number in numbers for each in self._jobs[number]]
        throttle = max(each.extras.throttle for each in elements)
        if not throttle or throttle >= len(elements):
            return 0
        steps = sorted(
            step
            for each in elements
            for start, end, *_ in each.attempts
            for step in ((start, 1), (self._released(start, end), -1))
        )
        if max(accumulate(change for _, change in steps), default=0) > throttle:
            self._note("left out the throttle of {} that ran more elements at once", elements[0])
            return 0
        return throttle

    def _chained(self, numbers: list[int], throttle: int) -> Iterator[tuple[int, int]]:
        """Elements that have become jobs keep their throttle as that many chains.

        Each waits for the one whose place it took. One that was cancelled before it started goes
        last, since its early end would let the rest of a chain start.
        """
        jobs = self._jobs
        text = "kept the throttle of {}, whose elements differ, as chains of dependencies"
        self._omissions.add(text, "array", str(min(jobs[n][0].number for n in numbers)))
        tails: list[tuple[float, int, int | None]] = [(-inf, 0, None)] * throttle
        order = {n: (_first_start(jobs[n]), jobs[n][0].cancelled is not None) for n in numbers}
        for turn, number in enumerate(sorted(numbers, key=order.__getitem__), 1):
            free_from, _, tail = tails[0]
            start, cancelled = order[number]
            if tail is not None and start >= free_from:
                yield number, tail
            if start < inf or not cancelled:
                heapreplace(tails, (self._gone(jobs[number]), turn, number))


def last_time(jobs: Iterable[JobHistory]) -> int:
    """The last instant that the log speaks of."""
    last = 0
    for job in jobs:
        last = max(last, job.cancelled or job.submit)
        if job.attempts:
            last = max(last, job.attempts[-1].end or job.attempts[-1].start)
    return last


def _first_start(elements: Sequence[JobHistory]) -> float:
    return min((each.attempts[0].start for each in elements if each.attempts), default=inf)
