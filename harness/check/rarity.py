"""The times at which something happens that is rare in a workload.

A bug in a large input hides where the input is unlike the rest of itself. Only the workload is
read, so the scheduler under test has no say in where we look.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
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
    before = jobs[0].spec.submit if jobs else 0
    for job in jobs:
        spec, runtime = job.spec, job.runtime
        pause, before = (spec.submit - before).bit_length(), spec.submit
        holders["pause", pause].append(job)
        holders["runtime", runtime and runtime.bit_length()].append(job)
        key = spec.request, spec.tasks, spec.user, spec.queue, spec.project, spec.priority
        alike[key, len(spec.array), job.quirks].append(job)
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
            for time in _times(holder):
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
        if name not in ("number", "submit", "request", "tasks", "array"):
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


def _times(holder: Job | Timed) -> list[int]:
    """When it begins, and when it would end if it did not wait."""
    if isinstance(holder, Timed):
        return [holder.at, holder.at + (holder.repeat or 0)]
    return [holder.spec.submit, holder.spec.submit + (holder.runtime or 0)]
