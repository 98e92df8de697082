"""Observations with hosts by name, for people, the reference model and other schedulers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias, assert_never

from xce.model.decisions import Allocation, CauseKind, Outcome, Preemption, Reason, quickly
from xce.model.hostsets import Planes, groups_of, names_of
from xce.model.jobs import JobId, JobState
from xce.model.observations import Observation, Usage
from xce.model.resources import SLOTS

Held: TypeAlias = Mapping[str, float]
"""Resource to amount, without zeros. Only another scheduler's amounts are fractional."""


class PlainAllocation(NamedTuple):
    hosts: Mapping[str, Held]  # `slots` is the host's task count
    shared: Held


class PlainCause(NamedTuple):
    kind: CauseKind
    name: str = ""
    hosts: tuple[str, ...] = ()  # in the configured order
    choice: int = 0
    member: int = 0


class PlainReason(NamedTuple):
    causes: tuple[PlainCause, ...]  # by choice, kind and name


PlainOutcome: TypeAlias = PlainAllocation | PlainReason | Preemption

PlainDecision: TypeAlias = tuple[JobId, PlainOutcome]


class PlainObservation(NamedTuple):
    """`None` means unavailable. Idle hosts are left out; an idle limit instance is empty."""

    round: int
    time: int
    decisions: Sequence[PlainDecision] | None
    reconstructed: int
    res_in_use: Mapping[str, Held] | None  # by host
    shared_in_use: Held | None
    limits: Mapping[str, Held] | None  # by instance name, of both scopes
    states: Mapping[JobId, JobState] | None
    errors: Sequence[str] = ()
    # Another scheduler's own values, as JSON with sorted keys. They are compared, and never read.
    state: str | None = None
    reserves: Sequence[tuple[JobId, str]] = ()


def plain_outcome(outcome: Outcome, names: Sequence[str]) -> PlainOutcome:
    match outcome:
        case Allocation():
            hosts: dict[str, Held] = {}
            for tasks, resources, members in outcome.shares:
                held = {SLOTS: tasks, **dict(resources)}
                hosts |= dict.fromkeys(names_of(members, names), held)
            return PlainAllocation(hosts, dict(outcome.shared))
        case Reason():
            causes = []
            for kind, name, members, choice, member in outcome.causes:
                named = tuple(names_of(members, names)) if members else ()
                causes.append(quickly(PlainCause, (kind, name, named, choice, member)))
            return PlainReason(tuple(causes))
        case Preemption():
            return outcome
        case _:
            assert_never(outcome)


def by_host(amounts: Mapping[str, Planes], names: Sequence[str]) -> dict[str, dict[str, int]]:
    held: dict[str, dict[str, int]] = {}
    for resource, planes in amounts.items():
        for amount, members in groups_of(planes):
            for host in names_of(members, names):
                held.setdefault(host, {})[resource] = amount
    return held


def plain_limits(usage: Usage, names: Sequence[str]) -> dict[str, Held]:
    instances: dict[str, Held] = dict(usage.limits)
    for instance, amounts in usage.host_limits.items():
        for host, held in by_host(amounts, names).items():
            instances[f"{instance}/h={host}"] = held
    return instances


def plain(seen: Observation | PlainObservation) -> PlainObservation:
    if isinstance(seen, PlainObservation):
        return seen
    usage, names = seen.usage, seen.hosts
    return PlainObservation(
        seen.round,
        seen.time,
        [(job, plain_outcome(outcome, names)) for job, outcome in seen.decisions],
        seen.reconstructed,
        None if usage is None else by_host(usage.res_in_use, names),
        None if usage is None else usage.shared_in_use,
        None if usage is None else plain_limits(usage, names),
        seen.states,
        seen.errors,
    )
