"""What a round decides: an allocation for a dispatch, a reason for a PEND, or a preemption."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from xce.model.hostsets import HostSet
from xce.model.jobs import JobId
from xce.model.resources import Amounts

quickly = tuple.__new__
"""`quickly(Share, (tasks, resources, hosts))` is twice as fast as `Share(...)`. No defaults."""


class Share(NamedTuple):
    """Each of `hosts` runs `tasks` tasks, a slot each, and gives `resources` in all."""

    tasks: int
    resources: Amounts  # no slots and no zeros
    hosts: HostSet


class Allocation(NamedTuple):
    """Shares are sorted, have no host in common and differ in more than their hosts."""

    shares: tuple[Share, ...]
    shared: Amounts = ()  # no zeros

    @classmethod
    def of(cls, shares: Iterable[Share], shared: Mapping[str, int]) -> "Allocation":
        """The one spelling of an allocation, from shares that have no host in common."""
        alike: dict[tuple[int, Amounts], HostSet] = {}
        for tasks, resources, hosts in shares:
            key = tasks, _positive(resources)
            alike[key] = alike.get(key, 0) | hosts
        merged = sorted(Share(*key, hosts) for key, hosts in alike.items() if hosts)
        return cls(tuple(merged), _positive(shared.items()))

    @property
    def hosts(self) -> HostSet:
        return sum(share.hosts for share in self.shares)


def _positive(amounts: Iterable[tuple[str, int]]) -> Amounts:
    return tuple(sorted(pair for pair in amounts if pair[1]))


class CauseKind(IntEnum):
    """The numbers are stored in recordings: append, never renumber."""

    QUEUE_CLOSED = 0  # name: the queue
    SHARED = 1  # name: the shared resource
    LIMIT = 2  # name: the cluster-wide limit instance
    HOST_CLOSED = 3  # hosts
    NOT_SELECTED = 4  # hosts
    RESOURCE = 5  # name and hosts
    HOST_LIMIT = 6  # name: the limit instance without its `/h=`, and hosts
    TOO_FEW_HOSTS = 7
    FOREIGN = 8  # name: another scheduler's reason, which we compare but do not read
    WAITING = 9  # name: the lowest job number in `after` that is not yet gone
    THROTTLED = 10
    EXCLUSIVE = 11  # hosts


class Cause(NamedTuple):
    kind: CauseKind
    name: str = ""
    hosts: HostSet = 0
    choice: int = 0  # from 1 in an alternative
    member: int = 0  # from 1 in a compound


class Reason(NamedTuple):
    """Why a job pends. Causes are sorted by choice, kind and name."""

    causes: tuple[Cause, ...]


class Preemption(NamedTuple):
    """The decision's job, a victim, returns to PEND. With no hosts, it is its own plain form."""

    for_job: JobId | None  # whose place it makes; another scheduler need not say


Attempted: TypeAlias = Allocation | Reason
"""What comes of trying to place a job."""

Outcome: TypeAlias = Allocation | Reason | Preemption

Decision: TypeAlias = tuple[JobId, Outcome]
"""A dispatch, a preemption, or a PEND that stands for every job of its class that stays pending.

A bare pair, because a round makes one for every pending class.
"""


class Published(NamedTuple):
    """A round's decisions, as the controller hears them."""

    round: int  # from 1
    time: int
    decisions: list[Decision]
    reconstructed: int  # this many leading decisions were adopted, not decided
