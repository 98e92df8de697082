"""How much a logged job held on each of its hosts, and how large a cluster has to be for a log."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from operator import itemgetter

from attrs import evolve

from harness.importers.history import Attempt, Log, job_spec
from xce.controller.controller import Controller, play
from xce.core.core import make_core
from xce.core.selection import HNAME, Report, holds
from xce.model.checks import MAX_INTEGER
from xce.model.events import Kill
from xce.model.jobs import job_id
from xce.model.resources import Amounts
from xce.model.resreq import (
    Compound,
    Member,
    Per,
    Primary,
    Request,
    Rusage,
    SpanKind,
    choices_of,
    members_of,
)
from xce.normal.memory import MemoryScheduler, MemoryTransport
from xce.workload.values import Job, Timed

_SAMPLE = 100


def held_on_host(
    rusage: Iterable[Rusage], tasks_here: int, tasks: int, shared: Container[str]
) -> Amounts:
    return tuple(
        (name, -(-amount // tasks) * tasks_here)
        if per is Per.JOB
        else (name, amount * tasks_here if per is Per.TASK else amount)
        for name, amount, per in rusage
        if name not in shared
    )


def held_shared(request: Request, tasks: int, shared: Container[str]) -> Counter[str]:
    held: Counter[str] = Counter()
    for count, primary in members_of(choices_of(request)[0], tasks):
        for name, amount, per in primary.rusage:
            if name in shared:
                held[name] += amount * count if per is Per.TASK else amount
    return held


@lru_cache(maxsize=1 << 14)
def held_on_hosts(
    request: Request, tasks_by_host: tuple[int, ...], shared: frozenset[str]
) -> tuple[Amounts, ...]:
    """A compound's members fill the hosts in order. Of alternatives, the first is taken."""
    if isinstance(request, Primary):
        tasks = sum(tasks_by_host)
        return tuple(held_on_host(request.rusage, here, tasks, shared) for here in tasks_by_host)
    held: list[Counter[str]] = [Counter() for _ in tasks_by_host]
    for (count, primary), placed in _members_on_hosts(choices_of(request)[0], tasks_by_host):
        for at, here in placed.items():
            held[at].update(dict(held_on_host(primary.rusage, here, count, shared)))
    return tuple(tuple(sorted(amounts.items())) for amounts in held)


def _members_on_hosts(
    choice: Primary | Compound, tasks_by_host: Sequence[int]
) -> Iterator[tuple[Member, dict[int, int]]]:
    """Each member with its tasks, by the host's place in the list."""
    left, at = list(tasks_by_host), 0
    for member in members_of(choice, sum(left)):
        wanted, placed = member.tasks, {}
        while wanted and at < len(left):
            placed[at] = here = min(wanted, left[at])
            wanted -= here
            left[at] -= here
            at += not left[at]
        yield member, placed


def possible_choices(
    request: Request, ran: Attempt, facts: Mapping[str, Report], shared: Iterable[str]
) -> Sequence[Primary | Compound]:
    """A log does not say which choice a job got. These are the ones that its hosts bear out."""
    choices = choices_of(request)
    if len(choices) == 1:
        return choices
    plenty = dict.fromkeys(shared, MAX_INTEGER)
    reports = [{**facts.get(name, {}), **plenty, HNAME: name} for name in ran.hosts or ()]

    def suits(primary: Primary, placed: dict[int, int]) -> bool:
        if primary.select and not all(holds(primary.select, reports[at]) for at in placed):
            return False
        if primary.span is None:
            return True
        size, (fewest, *others) = primary.span.size, sorted(placed.values()) or [0]
        if primary.span.kind is SpanKind.BLOCK:
            return not any(tasks % size for tasks in placed.values())
        if primary.span.kind is SpanKind.PTILE:
            return fewest <= size and all(tasks == size for tasks in others)
        return not others

    return [
        choice
        for choice in choices
        if all(suits(each.request, on) for each, on in _members_on_hosts(choice, ran.tasks))
    ] or choices[:1]


def even_shares(total: int, room: Sequence[int]) -> list[int]:
    """As evenly as the room allows, with the larger shares first."""
    shares = [0] * len(room)
    for done, at in enumerate(sorted(range(len(room)), key=lambda at: (room[at], -at))):
        shares[at] = min(room[at], total // (len(room) - done))
        total -= shares[at]
    return shares


def peak_use(uses: Iterable[tuple[int | None, int | None, Amounts]]) -> Counter[str]:
    """The most of each thing that was held at once, from starts, ends and amounts.

    It is no less than any one job wanted, even if that never started.
    """
    peaks: Counter[str] = Counter()
    steps: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for start, end, amounts in uses:
        for name, amount in amounts:
            if start is None:
                peaks[name] = max(peaks[name], amount)
                continue
            steps[name].append((2 * start, amount))
            if end is not None:
                # A job of no length holds its share while the others of its second start.
                steps[name].append((2 * end + (start == end), -amount))
    for name, changes in steps.items():
        peaks[name] = max(peaks[name], *accumulate(map(itemgetter(1), sorted(changes))))
    return peaks


def warn_if_most_never_fit(log: Log, advice: str) -> None:
    """Try a sample of the jobs, each alone on the cluster."""
    sample = log.jobs[:: -(-len(log.jobs) // _SAMPLE)]
    jobs = tuple(Job(job_spec(n, 2 * n, each.options)) for n, each in enumerate(sample))
    kills = tuple(Timed(2 * n + 1, Kill(job_id(n))) for n in range(len(sample)))
    started: list[bool] = []
    workload = evolve(log.cluster, jobs=jobs, events=kills)
    controller = Controller(workload, lambda run: started.append(run.started is not None))
    for _ in play(controller, MemoryScheduler(make_core, controller.initial, MemoryTransport())):
        pass
    if 2 * sum(started) < len(sample):
        log.assumptions.append(
            f"WARNING: {1 - sum(started) / len(sample):.0%} of the jobs could never start on this"
            f" cluster, even alone; {advice}"
        )
