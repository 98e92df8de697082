"""What a recording holds, as values."""

from collections.abc import Sequence
from typing import NamedTuple

from xce.model.decisions import Allocation, Decision
from xce.model.events import Event
from xce.model.jobs import JobId, JobSpec, JobState
from xce.model.resources import Amounts, Host, Limit, Queue


class Header(NamedTuple):
    origin: str = ""  # what made the recording, in words
    has_pends: bool = True  # false where the source kept only its dispatches


class JobSnapshot(NamedTuple):
    id: JobId
    spec: JobSpec  # as modified since, and with an empty `array`
    state: JobState
    attempt: int
    allocation: Allocation | None  # none on a running job: its usage is unavailable


class Snapshot(NamedTuple):
    """Everything that a core knows between two rounds."""

    hosts: tuple[Host, ...]
    queues: tuple[Queue, ...]  # the default queue among them
    limits: tuple[Limit, ...] = ()
    shared: Amounts = ()
    jobs: tuple[JobSnapshot, ...] = ()  # by id
    submitted: tuple[tuple[int, int], ...] = ()  # job numbers seen, as ascending [from, to) ranges
    round: int = 0  # the last round that ran
    time: int = 0


class RecordedRound(NamedTuple):
    round: int
    time: int
    events: Sequence[Event]  # never a `ForceStart`
    decisions: list[Decision]
    digest: int | None = None  # of the usage at the round's end and of its dispatches
