"""Finding an allocation for a demand, or the reason that there is none."""

from collections import Counter
from collections.abc import Callable

from attrs import define

from xce.core.demands import Demand
from xce.core.jobs import JobClass
from xce.core.parts import Part
from xce.core.tracing import SearchTrace
from xce.model.decisions import Allocation, Cause, Reason, Share, quickly
from xce.model.hostsets import HostSet


@define(eq=False)
class NoFit:
    """Why a demand cannot be placed now. It is a result, not an error."""

    reason: Reason
    tasks: int  # demands with this cache key fail so from this count on, while nothing changes
    final: bool  # no dispatch can make it fit, so the class need not be tried again this round


class Placer:
    """Places a demand's choices and members in order. It leaves every gauge as it found it."""

    def __init__(self, charge: Callable[[JobClass, Allocation, int], None]) -> None:
        self._charge = charge

    def place(
        self, job_class: JobClass, demand: Demand, trace: SearchTrace | None
    ) -> Allocation | NoFit:
        if demand.only_part:
            return self.place_part(demand.only_part, 0, trace)
        causes: list[Cause] = []
        final = True
        for parts in demand.choices:
            outcome = self.place_members(job_class, parts, trace)
            if isinstance(outcome, Allocation):
                return outcome
            causes += outcome.reason.causes
            final = final and outcome.final
        return NoFit(Reason(tuple(causes)), job_class.tasks, final)

    def place_members(
        self, job_class: JobClass, parts: list[Part], trace: SearchTrace | None
    ) -> Allocation | NoFit:
        placed = self.place_part(parts[0], 0, trace)
        for part in parts[1:]:
            if isinstance(placed, NoFit):
                break
            self._charge(job_class, placed, 1)
            try:
                outcome = self.place_part(part, placed.hosts, trace)
            finally:
                self._charge(job_class, placed, -1)
            if isinstance(outcome, NoFit):
                if trace:
                    trace.abandon(placed)
                # Another dispatch can move an earlier member out of this one's way.
                return NoFit(outcome.reason, job_class.tasks, final=False)
            placed = merged(placed, outcome)
        return placed

    def place_part(
        self, part: Part, held: HostSet, trace: SearchTrace | None
    ) -> Allocation | NoFit:
        if trace:
            trace.enter(part, held)
        outcome: Allocation | NoFit
        if part.shared_needs and (short := part.shared_causes(1)):
            outcome = NoFit(Reason(tuple(short)), part.tasks, True)
        elif isinstance(found := part.allocator.allocate(part, held, trace), int):
            outcome = NoFit(quickly(Reason, (tuple(part.host_causes(held)),)), found, True)
        elif part.shared_needs and (
            short := part.shared_causes(sum(hosts.bit_count() for _, hosts in found))
        ):
            # Another dispatch can fill a fragment, so that `block` takes fewer hosts.
            outcome = NoFit(Reason(tuple(short)), part.tasks, final=False)
        else:
            outcome = part.allocation(found)
        if trace:
            trace.leave(outcome.reason if isinstance(outcome, NoFit) else outcome)
        return outcome


def merged(one: Allocation, other: Allocation) -> Allocation:
    """Both allocations as one, added up on the hosts that they share."""
    common = one.hosts & other.hosts
    shares = [share._replace(hosts=share.hosts & ~common) for share in one.shares + other.shares]
    for left in one.shares:
        for right in other.shares:
            if hosts := left.hosts & right.hosts:
                resources = Counter(dict(left.resources)) + Counter(dict(right.resources))
                shares.append(Share(left.tasks + right.tasks, tuple(resources.items()), hosts))
    return Allocation.of(shares, Counter(dict(one.shared)) + Counter(dict(other.shared)))
