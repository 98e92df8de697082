"""The times at which something happens that is rare in a workload.

A bug in a large input hides where the input is unlike the rest of itself. Only the workload is
read, so the scheduler under test has no say in where we look.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from graphlib import TopologicalSorter
from itertools import chain, islice, zip_longest
from typing import TypeAlias

from xce.model.fields import given
from xce.model.resreq import Request, choices_of, members_of
from xce.workload.values import Job, Timed, Workload

_ONE_IN = 20  # a trait is rare if no more than one job in so many has it
_OCCURRENCES = 2  # of each trait

_Trait: TypeAlias = tuple[str, Hashable]
"""Its kind, and its value."""


def rare_times(workload: Workload, most: int) -> dict[int, int]:
    """Each time with its rank, from 0. The kinds of trait take turns, rarest first."""
    holders: dict[_Trait, list[Job | Timed]] = defaultdict(list)
    for timed in workload.events:
        how = type(timed.action).__name__, timed.repeat is not None, timed.mid_round
        holders["event", how].append(timed)
    jobs = sorted(workload.jobs, key=lambda job: job.spec.submit)
    alike: dict[Hashable, list[Job]] = defaultdict(list)
    ready = _ready_times(jobs)
    before = jobs[0].spec.submit if jobs else 0
    for job in jobs:
        spec, runtime = job.spec, job.runtime
        if spec.run_limit:
            holders["run limit", _duration(job) == spec.run_limit].append(job)
        if spec.after:
            holders["after", len(spec.after).bit_length()].append(job)
        pause, before = (spec.submit - before).bit_length(), spec.submit
        holders["pause", pause].append(job)
        holders["runtime", runtime and runtime.bit_length()].append(job)
        key = spec.request, spec.tasks, spec.user, spec.queue, spec.project, spec.priority
        alike[key, len(spec.array), spec.exclusive, spec.throttle, job.quirks].append(job)
    for group in alike.values():
        for trait in _of_job(group[0]):
            holders[trait] += group

    by_kind: dict[str, list[list[Job | Timed]]] = defaultdict(list)
    for (kind, _), having in holders.items():
        if len(having) * _ONE_IN <= len(jobs) or kind == "event":
            by_kind[kind].append(having)
    turns = zip_longest(*(sorted(traits, key=len) for traits in by_kind.values()))
    ranks: dict[int, int] = {}
    for rank, having in enumerate(islice(filter(None, chain.from_iterable(turns)), most)):
        for holder in having[:_OCCURRENCES]:
            for time in _times(holder, ready):
                ranks.setdefault(time, rank)
    return ranks


def _of_job(job: Job) -> Iterator[_Trait]:
    for name in given(job.quirks):
        yield "quirk", name
    spec = job.spec
    for shape in _shapes(spec.request):
        yield "request", shape
    yield "tasks", spec.tasks.bit_length()
    yield "array", len(spec.array).bit_length()
    for name, value in given(spec).items():
        if name not in ("number", "submit", "request", "tasks", "array", "run_limit", "after"):
            yield name, value


def _shapes(request: Request) -> frozenset[Hashable]:
    """What a request does, without its amounts."""
    shapes: set[Hashable] = {type(request).__name__}
    for choice in choices_of(request):
        for _, primary in members_of(choice, 1):
            shapes.add(("select", primary.select))
            shapes.add(("span", primary.span and primary.span.kind))
            shapes.update(("rusage", name, per) for name, _, per in primary.rusage)
    return frozenset(shapes)


def _duration(job: Job) -> int:
    return min((each for each in (job.runtime, job.spec.run_limit) if each is not None), default=0)


def _ready_times(jobs: list[Job]) -> dict[int, int]:
    """When each job with `after` could start, if nothing waited for anything but other jobs."""
    waits = {job.spec.number: job.spec.after for job in jobs if job.spec.after}
    if not waits:
        return {}
    numbered = {job.spec.number: job for job in jobs}
    ready: dict[int, int] = {}
    for number in TopologicalSorter(waits).static_order():
        ends = [ready[other] + _duration(numbered[other]) for other in waits.get(number, ())]
        ready[number] = max([numbered[number].spec.submit, *ends])
    return ready


def _times(holder: Job | Timed, ready: dict[int, int]) -> list[int]:
    """When it arrives, and when it would start and end if it waited for no resource."""
    if isinstance(holder, Timed):
        return [holder.at, holder.at + (holder.repeat or 0)]
    start = ready.get(holder.spec.number, holder.spec.submit)
    return [holder.spec.submit, start, start + _duration(holder)]
