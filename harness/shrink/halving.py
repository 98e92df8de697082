"""The first pass over a large workload, where a check costs in proportion to what is left."""

from collections.abc import Iterator

from harness.shrink.progress import MOST_IN_DETAIL, Progress
from harness.shrink.removal import HOSTS, JOBS, KINDS, Kind, without_orphans
from harness.shrink.spots import Role, edited, spots_of
from xce.model.resources import SLOTS
from xce.workload.values import Workload

_LARGE = 48  # items of one kind
_FINEST = 8  # pieces


def cut_down(progress: Progress) -> None:
    """Remove large pieces of every kind in turn: with fewer hosts, fewer jobs fill the cluster."""
    pieces = 2
    while pieces <= _FINEST and max(progress.size) > _LARGE:
        if any(map(progress.improves, _cuts(progress.best, pieces))):
            pieces = 2
        else:
            pieces *= 2


def _cuts(workload: Workload, pieces: int) -> Iterator[Workload]:
    if pieces == 2:
        yield without_orphans(workload)
        for share in (64, 8):
            yield from _scaled_down(workload, share)
    for kind in KINDS:
        yield from _without_a_piece(workload, kind, pieces)
    if pieces == 2:
        yield from _scaled_down(workload, 2)


def _without_a_piece(workload: Workload, kind: Kind, pieces: int) -> Iterator[Workload]:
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
            spots = enumerate(spots_of(small))
            tasks = ((at, s.value) for at, s in spots if s.role is Role.DEMAND and s.topic == SLOTS)
            yield edited(small, {at: -(-count // share) for at, count in tasks})
