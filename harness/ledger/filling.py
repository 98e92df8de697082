"""Jobs that between them take all that an idle cluster has, or all that a limit allows."""

from collections.abc import Collection, Iterator

from attrs import frozen

from harness.ledger.cluster import Configuration
from harness.reference.cluster import Allowance
from xce.model.hostsets import HostSet, groups_of
from xce.model.resources import JOBS, SLOTS
from xce.model.resreq import Primary, Rusage, Span, SpanKind

_LARGE = 1 << 31


@frozen
class Vocabulary:
    """What the jobs may ask for."""

    resources: Collection[str]
    parallel: bool
    span: SpanKind | None  # by which a job is kept to whole hosts
    rounds_up: bool  # the scheduler gives a host to one job anyway


def filling(
    cluster: Configuration, limits: list[Allowance], words: Vocabulary
) -> Iterator[tuple[int, Primary]]:
    """The tasks and request of each job, as few as may be, and those for the largest hosts first.

    Taken in that order, each finds only hosts like its own free, whichever of them it prefers.
    """
    left = {name: cluster.shared[name] for name in words.resources if name in cluster.shared}
    for limit in limits:
        for name, cap in () if limit.per_host else limit.caps.items():
            left[name] = min(cap, left.get(name, cap))
    shared = [Rusage(n, left[n]) for n in words.resources if n in cluster.shared and left[n]]
    counts_jobs = any(JOBS in limit.caps for limit in limits)
    span = None if counts_jobs or not words.parallel else words.span
    names = [SLOTS, *sorted(name for name in words.resources if name not in cluster.shared)]
    fillers: list[tuple[int, int]] = []  # tasks, and how many jobs
    for amounts, count in _kinds(cluster, limits, names):
        while count:
            take = {name: min(amount, left.get(name, amount)) for name, amount in amounts.items()}
            slots = take.pop(SLOTS)
            if counts_jobs:
                slots = take[JOBS] = min(slots, take[JOBS])
            if not slots:
                break
            is_free = span and span is not SpanKind.HOSTS and not left.keys() & amounts
            hosts = count if is_free and slots * count < _LARGE else 1
            count -= hosts
            for name, amount in (take | {SLOTS: slots}).items():
                if name in left:
                    left[name] -= amount
            rusage = [Rusage(name, n) for name, n in take.items() if n and name != JOBS] + shared
            shared = []
            if span and slots * hosts > 1:
                shape = Span(span, 1 if span is SpanKind.HOSTS else slots)
                yield slots * hosts, Primary(None, tuple(sorted(rusage)), shape)
                continue
            yield 1, Primary(None, tuple(sorted(rusage)))
            if slots > 1 and not words.rounds_up:
                fillers.append(
                    (slots - 1, 1) if words.parallel and not counts_jobs else (1, slots - 1)
                )
    for tasks, jobs in fillers:
        for _ in range(jobs):
            yield tasks, Primary()


def _kinds(
    cluster: Configuration, limits: list[Allowance], names: list[str]
) -> list[tuple[dict[str, int], int]]:
    """What one may have of a host, and how many open hosts are like that."""
    kinds: list[tuple[dict[str, int], HostSet]] = [({}, cluster.open)]
    for name in names:
        groups = groups_of(cluster.totals(name)[0])
        groups.insert(0, (0, ~sum(hosts for _, hosts in groups)))
        kinds = [
            (amounts | {name: total}, hosts & having)
            for amounts, hosts in kinds
            for total, having in reversed(groups)
            if hosts & having
        ]
    kinds = [(amounts | {JOBS: amounts[SLOTS]}, hosts) for amounts, hosts in kinds]
    for limit in limits:
        listed = cluster.listed(limit.per_host)
        kinds = [
            ({name: min(n, caps.get(name, n)) for name, n in amounts.items()}, some)
            for amounts, hosts in kinds
            for caps, some in (({}, hosts & ~listed), (limit.caps, hosts & listed))
            if some
        ]
    return [(amounts, hosts.bit_count()) for amounts, hosts in kinds]
