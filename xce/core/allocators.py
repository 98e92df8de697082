"""The allocators: which hosts take how many of a part's tasks."""

from collections.abc import Sequence

from xce.core.parts import Part
from xce.core.planes import Buckets, first_hosts, first_units, total_of
from xce.core.plugins import Allocator
from xce.core.tracing import SearchTrace
from xce.model.hostsets import HostSet, Planes, planes_of
from xce.model.resreq import SpanKind

_BLOCK = SpanKind.BLOCK  # an enum's members are slow to look up


class SequentialAllocator(Allocator):
    """One task, on the first host with room."""

    def accepts(self, part: Part) -> bool:
        return part.tasks == 1

    def allocate(self, part: Part, held: HostSet, trace: SearchTrace | None) -> Buckets | int:
        return fill(part, ((1, 1),), held, trace) or 1


class ParallelAllocator(Allocator):
    def accepts(self, part: Part) -> bool:
        return True

    def allocate(self, part: Part, held: HostSet, trace: SearchTrace | None) -> Buckets | int:
        span, tasks = part.span, part.tasks
        if span is None:
            return split_evenly(part, held, trace) or tasks
        if span.kind is _BLOCK:
            return pack_blocks(part, span.size, held, trace)
        size = tasks if span.kind is SpanKind.HOSTS else span.size
        full, rest = divmod(tasks, size)
        plan = [pair for pair in ((size, full), (rest, 1)) if all(pair)]
        return fill(part, plan, held, trace) or tasks


def fill(
    part: Part, plan: Sequence[tuple[int, int]], held: HostSet, trace: SearchTrace | None
) -> Buckets:
    """Hosts for a plan of (tasks, buckets) pairs, largest first; empty if it cannot be filled."""
    if trace:
        trace.plan(plan)
    buckets: Buckets = []
    taken = 0
    for tasks, wanted in plan:
        hosts = (part.room(tasks, held) | taken) ^ taken
        filled = hosts.bit_count() >= wanted
        if filled:
            hosts = first_hosts(hosts, wanted)
        if trace:
            trace.claim(tasks, wanted, taken, hosts)
        taken |= hosts
        if not filled:
            if trace:
                trace.rollback(taken)
            return []
        buckets.insert(0, (tasks, hosts))
    return buckets


def split_evenly(part: Part, held: HostSet, trace: SearchTrace | None) -> Buckets:
    """The even split over the fewest hosts. Plans that must fail as the last did are skipped."""
    tasks, hosts = part.tasks, 1
    most = min(tasks, part.room(1, held).bit_count() or 1)
    while hosts <= most:
        small, large_buckets = divmod(tasks, hosts)
        plan = [(small + 1, large_buckets)] if large_buckets else []
        plan.append((small, hosts - large_buckets))
        if buckets := fill(part, plan, held, trace):
            return buckets
        if part.room(small, held).bit_count() < hosts:
            hosts = tasks // small + 1  # the first plan with smaller buckets
        else:
            roomy = part.room(small + 1, held).bit_count()
            hosts = -((roomy - tasks) // small)  # the first with few enough large ones
    return []


def pack_blocks(part: Part, size: int, held: HostSet, trace: SearchTrace | None) -> Buckets | int:
    """One pass over the hosts, in which each takes as many blocks as fit and are still needed."""
    blocks = part.tasks // size
    capacity = block_capacity(part, size, blocks, held)
    slots = part.slots.gauge
    available = slots.free_sum if capacity is slots.free else total_of(capacity)
    buckets = first_units(capacity, blocks) if available >= blocks else []
    if size > 1:
        buckets = [(count * size, hosts) for count, hosts in buckets]
    if trace:
        claimed = sum(hosts for _, hosts in buckets) or part.room(size, held)
        trace.plan([(size, blocks)])
        trace.claim(size, blocks, 0, claimed)
        if not buckets:
            trace.rollback(claimed)
    return buckets or (available + 1) * size


def block_capacity(part: Part, size: int, most: int, held: HostSet) -> Planes:
    """How many blocks each host can take, as planes. It need not be exact above `most`."""
    if size == 1 and len(part.host_needs) == 1 and not part.avoids:
        free = part.slots.gauge.free
        if part.closed or part.unselected:
            return tuple([plane & part.eligible for plane in free])
        return free
    most = min(most, (1 << len(part.slots.gauge.total)) // size)
    known = []
    bisecting = [(part.room(size, held), 1, most)]
    while bisecting:
        hosts, low, high = bisecting.pop()
        if low >= high:
            known.append((low, hosts))
        elif hosts:
            middle = (low + high + 1) >> 1
            roomy = hosts & part.room(middle * size, held)
            bisecting += (roomy, middle, high), (hosts ^ roomy, low, middle - 1)
    return planes_of(known)
