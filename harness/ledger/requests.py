"""Whether an allocation gives a job what it asked for.

A scheduler may give more than was asked, so the slots on a host only bound the tasks there. The
question is whether the tasks can be laid out within the allocation, for some choice of an
alternative. With a compound that is a search, since its members may share hosts.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Flag, auto
from typing import TypeAlias

from harness.ledger.amounts import RESIDUE, is_short
from harness.ledger.cluster import Configuration
from xce.model.formatting import count_text, first_of, hosts_text
from xce.model.hostsets import HostSet, names_of
from xce.model.jobs import JobSpec
from xce.model.plain import Held
from xce.model.resources import SLOTS
from xce.model.resreq import (
    Compound,
    Member,
    Per,
    Primary,
    Request,
    Span,
    SpanKind,
    choices_of,
    members_of,
)

Parts: TypeAlias = Sequence[tuple[Held, HostSet]]
"""What each of these hosts gives."""

SEARCH_STEPS = 20_000
"""A compound that takes more is held only to what each member needs alone, and to their sum."""

_ANY_BLOCK = Span(SpanKind.BLOCK, 1)


class Aspect(Flag):
    """The parts of a request, in the order in which they are blamed."""

    TASKS = auto()
    SELECT = auto()
    SPAN = auto()
    RUSAGE = auto()


def shortfall(
    spec: JobSpec, parts: Parts, shared: Held, cluster: Configuration, aspects: Aspect
) -> tuple[Aspect, str] | None:
    """The first of `aspects` that no choice can meet, and how the closest choice falls short."""
    choices = choices_of(spec.request)
    tasks = spec.min_tasks or spec.tasks
    grant = _Grant(parts, shared, cluster, aspects)
    for choice in choices:
        if not grant.lacks(choice, tasks):
            return None
    so_far, closest = Aspect(0), 0
    for aspect in aspects:
        so_far |= aspect
        grant = _Grant(parts, shared, cluster, so_far)
        lacks = [grant.lacks(choice, tasks) for choice in choices]
        if all(lacks):
            which = f" (no choice is met; this is choice {closest + 1})" * (len(choices) > 1)
            return aspect, lacks[closest] + which
        closest = lacks.index("")
    raise AssertionError("the last step has every aspect")


def rusage_names(request: Request) -> set[str]:
    members = (member for choice in choices_of(request) for member in members_of(choice, 1))
    return {rusage.name for member in members for rusage in member.request.rusage}


def exceeds_request(spec: JobSpec, parts: Parts) -> bool:
    """Whether it has more slots than tasks, or anything that no choice asks for that much of."""
    if sum(held[SLOTS] * hosts.bit_count() for held, hosts in parts) > spec.tasks:
        return True
    for held, _ in parts:
        asked: dict[str, float] = {SLOTS: spec.tasks}
        for choice in choices_of(spec.request):
            for _, request in members_of(choice, spec.tasks):
                for name, amount, per in request.rusage:
                    asked[name] = asked.get(name, 0) + amount * (
                        held[SLOTS] if per in (Per.TASK, Per.JOB) else 1
                    )
        if any(is_short(asked.get(name, 0), amount) for name, amount in held.items()):
            return True
    return False


class _Grant:
    """An allocation, held to some aspects of a request. What it lacks is text, or empty."""

    def __init__(self, parts: Parts, shared: Held, cluster: Configuration, aspects: Aspect) -> None:
        self.parts, self.shared, self.cluster = parts, shared, cluster
        self.counts_tasks, self.selects, self.spans, self.reserves = _FLAGS[aspects]

    def lacks(self, choice: Primary | Compound, tasks: int) -> str:
        if isinstance(choice, Primary):
            return self._primary_lacks(choice, tasks)
        return self._compound_lacks(choice.members)

    def _primary_lacks(self, request: Primary, tasks: int) -> str:
        slots = _total(self.parts, SLOTS)
        if is_short(slots, tasks):
            if self.counts_tasks:
                return _too_few(slots, tasks)
            tasks = int(slots)
        if request.select and (text := self._unselected([request])):
            return text
        span = request.span if self.spans else None
        if span == _ANY_BLOCK:
            span = None
        if span and not _has_shape(span, tasks, [(held[SLOTS], on) for held, on in self.parts]):
            shape = f"span[{span.kind}={span.size}] does not allow for {count_text(tasks, 'task')}"
            return f"has slots {self._layout()}, which {shape}"
        if not (request.rusage and self.reserves):
            return ""
        for name, amount, per in request.rusage:
            if name in self.cluster.shared or per is Per.JOB:
                continue
            for held, hosts in self.parts:
                if is_short(held.get(name, 0), amount):
                    each = " for each task" * (per is Per.TASK)
                    there = f"{_number(held.get(name, 0))} {name} on {self._names(hosts)}"
                    return f"has {there}, but asked for {amount}{each}"
        if text := self._totals_lack([Member(tasks, request)]):
            return text
        room = [(self._room(held, request), hosts) for held, hosts in self.parts]
        if not _has_shape(span, tasks, room):
            return f"has slots {self._layout()}, and not the rusage there for its {tasks} tasks"
        return ""

    def _compound_lacks(self, members: Sequence[Member]) -> str:
        slots, tasks = _total(self.parts, SLOTS), sum(count for count, _ in members)
        if is_short(slots, tasks) and self.counts_tasks:
            return _too_few(slots, tasks)
        if text := self._unselected([request for _, request in members]):
            return text
        if is_short(slots, tasks):
            return ""  # nobody can say which member went short
        if self.reserves and (text := self._totals_lack(members)):
            return text
        everywhere = sum(hosts for _, hosts in self.parts)
        accepted = [self._accepted(request, everywhere) for _, request in members]
        for number, (count, request) in enumerate(members, 1):
            own = accepted[number - 1]
            room = [(self._room(held, request), hosts & own) for held, hosts in self.parts]
            most = _most_tasks(request.span if self.spans else None, room)
            if most < count:
                return f"has room for {most} of the {count_text(count, 'task')} of member {number}"
        if _Division(self, members, accepted).is_possible():
            return ""
        return f"has slots {self._layout()}, which cannot be divided among its members"

    def _accepted(self, request: Primary, hosts: HostSet) -> HostSet:
        return self.cluster.selected(request, hosts) if self.selects else hosts

    def _unselected(self, requests: Sequence[Primary]) -> str:
        hosts = sum(hosts for _, hosts in self.parts)
        for request in requests:
            hosts ^= self._accepted(request, hosts)
        if not hosts:
            return ""
        whose = "its select does not accept" if len(requests) == 1 else "no member's select accepts"
        return f"is on {self._names(hosts)}, which {whose}"

    def _totals_lack(self, members: Sequence[Member]) -> str:
        asked: dict[str, int] = {}
        for tasks, request in members:
            for name, amount, per in request.rusage:
                asked[name] = asked.get(name, 0) + amount * (tasks if per is Per.TASK else 1)
        for name, amount in asked.items():
            is_shared = name in self.cluster.shared
            given = self.shared.get(name, 0) if is_shared else _total(self.parts, name)
            if is_short(given, amount):
                what = f"of shared {name}" if is_shared else f"{name} in all"
                return f"has {_number(given)} {what}, but asked for {amount}"
        return ""

    def host_needs(self, request: Primary) -> Iterator[tuple[str, int, bool]]:
        """What each host must give, and whether for each task. A `/job` amount may lie anywhere."""
        for name, amount, per in request.rusage if self.reserves else ():
            if amount and per is not Per.JOB and name not in self.cluster.shared:
                yield name, amount, per is Per.TASK

    def _room(self, held: Held, request: Primary) -> int:
        return _room(held, list(self.host_needs(request)))

    def _names(self, hosts: HostSet) -> str:
        return hosts_text(names_of(hosts, self.cluster.names))

    def _layout(self) -> str:
        texts = (f"{self._names(hosts)}({_number(held[SLOTS])})" for held, hosts in self.parts)
        return " ".join(first_of(texts, len(self.parts), 8))


_FLAGS = {
    Aspect(value): tuple(aspect in Aspect(value) for aspect in Aspect)
    for value in range(1 << len(Aspect))
}

_Needs: TypeAlias = Collection[tuple[str, int, bool]]
_Left: TypeAlias = tuple[int, ...]  # each member's tasks that have no host yet


class _Division:
    """The search for a way to divide an allocation among a compound's members, host by host."""

    def __init__(self, grant: _Grant, members: Sequence[Member], accepted: list[HostSet]) -> None:
        self._tasks = tuple(count for count, _ in members)
        self._spans = [request.span if grant.spans else None for _, request in members]
        self._needs = [list(grant.host_needs(request)) for _, request in members]
        kinds: list[tuple[Held, HostSet, tuple[int, ...]]] = [(*part, ()) for part in grant.parts]
        for member, own in enumerate(accepted):
            kinds = [
                (held, some, takers + (member,) * (some & own > 0))
                for held, hosts, takers in kinds
                for some in (hosts & own, hosts & ~own)
                if some
            ]
        kinds.sort(key=lambda kind: len(kind[2]))  # the hosts that leave least choice first
        self._hosts = [(held, takers) for held, on, takers in kinds for _ in range(on.bit_count())]
        self._steps = SEARCH_STEPS + len(self._hosts) * len(members)

    def is_possible(self) -> bool:
        slots_from = [0]
        for held, _ in reversed(self._hosts):
            slots_from.append(slots_from[-1] + _times(held[SLOTS], 1))
        slots_from.reverse()
        tried: set[tuple[int, _Left]] = set()
        stack = [iter([self._tasks])]
        while stack and self._steps > 0:
            at, left = len(stack) - 1, next(stack[-1], None)
            if left is None:
                stack.pop()
            elif not any(left):
                return True
            elif sum(left) <= slots_from[at] and (at, left) not in tried:
                tried.add((at, left))
                stack.append(self._ways(*self._hosts[at], left))
        return self._steps <= 0

    def _ways(self, free: Held, takers: Sequence[int], left: _Left) -> Iterator[_Left]:
        """What may be left after one host, the least first."""
        self._steps -= 1
        takers = [member for member in takers if left[member]]
        if not takers:
            yield left
            return
        member, *others = takers
        needs = self._needs[member]
        for tasks in _buckets(self._spans[member], left[member], _room(free, needs), not others):
            rest = {**free, SLOTS: free[SLOTS] - tasks}
            for name, amount, per_task in needs if tasks else ():
                rest[name] -= amount * tasks if per_task else amount
            after = (*left[:member], left[member] - tasks, *left[member + 1 :])
            yield from self._ways(rest, others, after)
            if self._steps <= 0:
                return


def _buckets(span: Span | None, left: int, room: int, is_last: bool) -> Sequence[int]:
    """How many tasks a member may put on a host. The last to choose has no cause to hold back."""
    if span and span.kind is not SpanKind.BLOCK:
        sizes = {left} if span.kind is SpanKind.HOSTS else {min(span.size, left), left % span.size}
        return sorted({0, *(size for size in sizes if size <= room)}, reverse=True)
    unit = span.size if span else 1
    return range(min(left, room) // unit * unit, -1, -unit)[: 1 if is_last else None]


def _room(held: Mapping[str, float], needs: _Needs) -> int:
    """How many tasks these amounts are enough for."""
    room = _times(held[SLOTS], 1)
    for name, amount, per_task in needs:
        times = _times(held.get(name, 0), amount)
        if per_task or not times:
            room = min(room, times)
    return room


def _times(held: float, amount: int) -> int:
    return held // amount if type(held) is int else int((held + RESIDUE) // amount)


def _most_tasks(span: Span | None, room: Sequence[tuple[float, HostSet]]) -> int:
    """How many tasks can lie, as the span says, on hosts that have this much room each."""
    counts = [(_times(each, 1), hosts.bit_count()) for each, hosts in room if hosts]
    if span is None or span.kind is SpanKind.BLOCK:
        unit = span.size if span else 1
        return sum(each // unit * unit * count for each, count in counts)
    if span.kind is SpanKind.HOSTS:
        return max((each for each, _ in counts), default=0)
    whole = sum(span.size * count for each, count in counts if each >= span.size)
    return whole + max((each for each, _ in counts if each < span.size), default=0)


def _has_shape(span: Span | None, tasks: int, room: Sequence[tuple[float, HostSet]]) -> bool:
    """Whether the tasks can lie on these hosts, and every host is of use to such a span."""
    if span:
        is_one = span.kind is SpanKind.HOSTS
        small = sum(on.bit_count() for each, on in room if is_one or is_short(each, span.size))
        if small > (span.kind is not SpanKind.BLOCK):
            return False
    return _most_tasks(span, room) >= tasks


def _total(parts: Parts, name: str) -> float:
    total: float = 0
    for held, hosts in parts:
        total += held.get(name, 0) * hosts.bit_count()
    return total


def _too_few(slots: float, tasks: int) -> str:
    has = f"{_number(slots)} slot{'s' * (slots != 1)}"
    return f"has {has}, but asked for {count_text(tasks, 'task')}"


def _number(amount: float) -> str:
    return str(round(amount, 9))
