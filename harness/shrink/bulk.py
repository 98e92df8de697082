"""Passes for a large workload, whose checks are costly. Each step changes many things at once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations, product
from math import log

from attrs import asdict

from harness.shrink.editable import HOST, NUMBERS, Role, editable_fields, edited, renamed
from harness.shrink.order import size_of
from harness.shrink.reduction import MOST_IN_DETAIL, ROUNDS_PER_ITEM, SEVERAL, Reduction
from harness.shrink.removal import HOSTS, JOBS, KINDS, Removable, remove_runs, without_orphans
from xce.model.fields import amended
from xce.model.resources import SLOTS, Host, Value
from xce.workload.pruning import waiting_for_known
from xce.workload.values import Workload

_TRIED_ALONE = 4  # of the thresholds nearest to a crowd's size
_COUNTED_PER_ITEM = 8  # a threshold may count the parts of items, or bytes of them


def cut_down(reduction: Reduction) -> None:
    """The first pass over a large workload, where a check costs in proportion to what is left.

    It removes large pieces of every kind in turn: with fewer hosts, fewer jobs fill the cluster.
    """

    def while_it_works(candidates: Callable[[Workload], Iterator[Workload]]) -> None:
        while reduction.is_large and any(map(reduction.improves, candidates(reduction.best))):
            pass

    while reduction.is_large:
        before = sum(reduction.size)
        while_it_works(_halvings)
        for pieces in 4, 8:
            for kind in KINDS:
                while_it_works(partial(_without_a_piece, kind=kind, pieces=pieces))
            if 2 * sum(reduction.size) <= before:
                break
        else:
            return


def _halvings(workload: Workload) -> Iterator[Workload]:
    # Where no job ends, a run has few rounds.
    yield amended(workload, jobs=tuple(amended(job, runtime=None) for job in workload.jobs))
    yield amended(workload, limits=(), events=())
    yield amended(workload, limits=())
    yield without_orphans(workload)
    for share in (64, 8):
        yield from _scaled_down(workload, share)
    for kind in KINDS:
        yield from _without_a_piece(workload, kind, 2)
    yield from _scaled_down(workload, 2)
    if len(workload.hosts) > SEVERAL:
        yield _on_one_host(workload, workload.hosts)


def _without_a_piece(workload: Workload, kind: Removable, pieces: int) -> Iterator[Workload]:
    items = kind.items(workload)
    if len(items) >= 2 * pieces:
        for piece in reversed(range(pieces)):
            start, end = (len(items) * edge // pieces for edge in (piece, piece + 1))
            yield kind.without(workload, items[start:end])


def _scaled_down(workload: Workload, share: int) -> Iterator[Workload]:
    """A model of the workload with one host in `share`, and as much less work for them."""
    hosts, jobs = HOSTS.items(workload), JOBS.items(workload)
    if len(hosts) >= share:
        small = HOSTS.without(workload, hosts[len(hosts) // share :])
        yield without_orphans(JOBS.without(small, jobs[: -(len(jobs) // share) or None]))
        if share > 2:
            yield small  # the same work, crowded
        elif len(small.jobs) <= MOST_IN_DETAIL:
            fields = enumerate(editable_fields(small))
            tasks = (
                (at, s.value) for at, s in fields if s.role is Role.DEMAND and s.topic == SLOTS
            )
            yield edited(small, {at: -(-count // share) for at, count in tasks})


def shorten_together(reduction: Reduction) -> None:
    """Crowds that keep step, such as hosts and their jobs, lose as many each. So do the large
    numbers that keep step with them, such as tasks and slots.
    """
    if max(reduction.size) > SEVERAL:
        crowded = [kind for kind in KINDS if len(kind.items(reduction.best)) > SEVERAL]
        for kinds in (some for n in range(len(crowded)) for some in combinations(crowded, n + 1)):
            for with_numbers in True, False:
                base = reduction.best
                most = min(len(kind.items(base)) for kind in kinds) - 1
                reduction.gallop(partial(_shortened, base, kinds, with_numbers), most)


def _shortened(
    workload: Workload, kinds: Sequence[Removable], with_numbers: bool, step: int
) -> Workload:
    fewest = min(len(kind.items(workload)) for kind in kinds)
    for kind in kinds:
        workload = _without_the_middle(workload, kind, step)
    if not with_numbers:
        return workload
    fields = enumerate(editable_fields(workload))
    large = ((at, s.value) for at, s in fields if s.role in NUMBERS and 2 * s.value > fewest)
    return edited(workload, {at: max(1, value - step) for at, value in large})


def _without_the_middle(workload: Workload, kind: Removable, count: int) -> Workload:
    """Those unlike the rest of a crowd are at its ends."""
    items = kind.items(workload)
    return kind.without(workload, items[(len(items) - count) // 2 :][:count])


def replace_crowds(reduction: Reduction) -> None:
    """Let something else do what a crowd did, and remove what that makes needless."""
    while any(map(reduction.improves, _stand_ins(reduction.best))):
        cut_down(reduction)
        remove_runs(reduction)
        shorten_together(reduction)


def _stand_ins(workload: Workload) -> Iterator[Workload]:
    size = size_of(workload)
    if size.hosts > 2:
        yield _on_one_host(workload, workload.hosts)
        unnamed = Workload(limits=workload.limits, events=workload.events)
        named = {s.value for s in editable_fields(unnamed) if s[:2] == (Role.NAME, HOST)}
        yield _on_one_host(workload, [host for host in workload.hosts if host.name not in named])
    if size.hosts > SEVERAL:
        yield from _on_level_hosts(workload)
    if size.jobs > SEVERAL:
        yield from _as_one_job(workload)
    if size.jobs + size.events > SEVERAL and size.jobs:
        yield from _with_idle_rounds(workload, ROUNDS_PER_ITEM * (size.jobs + size.events))
    if max(size) > SEVERAL:
        yield from _with_low_thresholds(workload)


def pooled(hosts: Sequence[Host]) -> Host:
    """The first, with the resources of them all."""
    attributes: dict[str, Value] = {}
    for name, value in (pair for host in reversed(hosts) for pair in host.attributes):
        more = attributes.get(name)
        attributes[name] = value + more if type(value) is int and type(more) is int else value
    return amended(hosts[0], attributes=tuple(sorted(attributes.items())))


def _on_one_host(workload: Workload, hosts: Sequence[Host]) -> Workload:
    if not (some := [host for host in hosts if not host.closed]):
        return workload
    one = pooled(some)
    names = {host.name: one.name for host in hosts}
    naming = renamed(Workload(limits=workload.limits, events=workload.events), HOST, names)
    kept = (one if host is some[0] else host for host in workload.hosts)
    kept = (host for host in kept if host is one or host.name not in names)
    return amended(workload, hosts=tuple(kept), limits=naming.limits, events=naming.events)


def _on_level_hosts(workload: Workload) -> Iterator[Workload]:
    """Each host gets one slot, and jobs ask for the same share of the whole."""
    slots = sum(int(dict(host.attributes).get(SLOTS, 0)) for host in workload.hosts)
    if (count := len(workload.hosts)) < slots:
        fields = [(at, s) for at, s in enumerate(editable_fields(workload)) if s.topic == SLOTS]
        level = {at: 1 for at, s in fields if s.role is Role.CAPACITY}
        tasks = {at: -(-s.value * count // slots) for at, s in fields if s.role is Role.DEMAND}
        yield edited(workload, level | tasks)


def _as_one_job(workload: Workload) -> Iterator[Workload]:
    """Jobs that only fill hosts give way to the first, with their tasks. The last may stay."""
    jobs = sorted(workload.jobs, key=lambda job: job.spec.submit)
    first = jobs[0]
    for kept in [], jobs[1:][-1:]:
        pool = jobs[: len(jobs) - len(kept)]
        tasks = sum(job.spec.tasks * (len(job.spec.array) or 1) for job in pool)
        wide = amended(first, spec=amended(first.spec, tasks=tasks, array=(), throttle=None))
        yield without_orphans(amended(workload, jobs=waiting_for_known((wide, *kept))))


def _with_idle_rounds(workload: Workload, rounds: int) -> Iterator[Workload]:
    """Jobs and events that only start rounds give way to one job's refusals or ticks."""
    jobs = sorted(workload.jobs, key=lambda job: job.spec.submit)
    first, last = (
        amended(job, spec=amended(job.spec, array=(), throttle=None, after=()))
        for job in (jobs[0], jobs[-1])
    )
    refused = amended(last, quirks=amended(last.quirks, refusals=rounds))
    yield amended(workload, jobs=(refused,), events=())
    ticking = amended(first, runtime=rounds, quirks=amended(first.quirks, tick=1))
    yield amended(workload, jobs=(ticking,), events=())
    if len(jobs) > 1:
        late = amended(last, spec=amended(last.spec, submit=first.spec.submit + rounds))
        for held in ticking, amended(ticking, runtime=None):
            yield amended(workload, jobs=(held, late), events=())


def _with_low_thresholds(workload: Workload) -> Iterator[Workload]:
    """A crowd that only passes one of the scheduler's thresholds is needless once that is low."""
    most = max(size_of(workload))
    settings = asdict(workload.tuning)
    near = [name for name, value in settings.items() if SEVERAL < value <= _COUNTED_PER_ITEM * most]
    near.sort(key=lambda name: abs(log(settings[name] / most)))
    crowded = [kind for kind in KINDS if 2 * len(kind.items(workload)) > most]
    tries = [(near, False), (near, True), *(([name], False) for name in near[:_TRIED_ALONE])]
    for (names, with_numbers), kind in product(tries, crowded) if near else ():
        tuning = amended(workload.tuning, **dict.fromkeys(names, 1))
        yield _shortened(amended(workload, tuning=tuning), [kind], with_numbers, 1)
