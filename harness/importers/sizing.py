"""How much a logged job held on each of its hosts, and how large a cluster has to be for a log."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from operator import itemgetter

from attrs import evolve

from harness.importers.history import Log, job_spec
from xce.controller.controller import Controller, play
from xce.core.core import make_core
from xce.model.events import Kill
from xce.model.jobs import job_id
from xce.model.resources import Amounts
from xce.model.resreq import Per, Primary, Request, Rusage, choices_of, members_of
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
    left = list(tasks_by_host)
    held: list[Counter[str]] = [Counter() for _ in left]
    at = 0
    for count, primary in members_of(choices_of(request)[0], sum(left)):
        wanted = count
        while wanted and at < len(left):
            here = min(wanted, left[at])
            held[at].update(dict(held_on_host(primary.rusage, here, count, shared)))
            wanted -= here
            left[at] -= here
            at += not left[at]
    return tuple(tuple(sorted(amounts.items())) for amounts in held)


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
