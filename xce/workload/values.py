"""A workload: a cluster, and everything that its controller will do."""

from typing import NamedTuple, TypeAlias

from attrs import frozen

from xce.model.events import ClusterEvent, Finish, Kill, Modify, Requeue, Tick
from xce.model.jobs import JobId, JobSpec
from xce.model.resources import Amounts, Host, Limit, Queue


class Quirks(NamedTuple):
    """How the controller is imperfect about one job, or each element of an array."""

    ack_delay: int = 0  # seconds from a dispatch to its acknowledgement or refusal
    refusals: int = 0  # this many of its first dispatches are refused
    tick: int = 0  # seconds between usage ticks while it runs; 0 for none
    repeat: int | None = None  # its submit, acks, refusals and finishes come again this much later
    mid_round: bool = False  # it is submitted while the round of that instant runs


PROMPT = Quirks()


class Job(NamedTuple):
    spec: JobSpec
    runtime: int | None = None  # from each dispatch; without one it runs until an event ends it
    quirks: Quirks = PROMPT


class Placement(NamedTuple):
    host: str
    tasks: int
    resources: Amounts = ()


@frozen
class Force:
    """Force a job to start here. The controller drops it if a host has not been added yet."""

    job: JobId
    placements: tuple[Placement, ...]  # at least one, and each host once
    shared: Amounts = ()


Action: TypeAlias = Modify | Kill | Tick | Finish | Requeue | Force | ClusterEvent


class Timed(NamedTuple):
    at: int
    action: Action
    repeat: int | None = None  # the same message comes again this many seconds later
    mid_round: bool = False  # sent while the round of that instant runs


class Probes(NamedTuple):
    """The choices that properties make, kept here so that they are saved and shrink."""

    snapshots: tuple[int, ...] = ()  # rounds after which the recorder adds a snapshot
    alter_decision: int = 0  # which decision `verification` alters, modulo their count
    alter_how: int = 0  # and in which way, modulo the ways that apply
    script: tuple[str, ...] = ()  # debugger commands for `non-interference`


class Workload(NamedTuple):
    hosts: tuple[Host, ...] = ()
    jobs: tuple[Job, ...] = ()
    queues: tuple[Queue, ...] = ()  # the default queue exists even when it is not listed
    limits: tuple[Limit, ...] = ()
    shared: Amounts = ()
    events: tuple[Timed, ...] = ()
    probes: Probes = Probes()
