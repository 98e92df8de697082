"""What a recording holds, as values."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from attrs import frozen

from xce.model.checks import Count, check_count, check_list, each, instance, instances
from xce.model.decisions import Allocation, Decision
from xce.model.events import Event
from xce.model.fields import checked
from xce.model.hostsets import HostOrder
from xce.model.jobs import JobId, JobSpec, JobState
from xce.model.resources import Amounts, Host, Limit, Queue, check_amounts
from xce.model.tuning import DEFAULT_TUNING, Tuning


class Header(NamedTuple):
    origin: str = ""  # what made the recording, in words
    has_pends: bool = True  # false where the source kept only its dispatches
    skipped: tuple[str, ...] = ()  # notes on what its import left out that may change state
    skipped_from: int = 0  # the first round that this may have affected
    foreign_policy: bool = False  # so a check does not expect our decisions of it
    waives: tuple[str, ...] = ()  # the rules of legality that its scheduler breaks on purpose


class JobSnapshot(NamedTuple):
    id: JobId
    spec: JobSpec  # as modified since, and with an empty `array`
    state: JobState
    attempt: int
    allocation: Allocation | None  # none on a running job: its usage is unavailable


@frozen(field_transformer=checked)
class Snapshot:
    """Everything that a core knows between two rounds."""

    hosts: Annotated[tuple[Host, ...], instances(Host)]
    queues: Annotated[tuple[Queue, ...], instances(Queue)]  # the default queue among them
    limits: Annotated[tuple[Limit, ...], instances(Limit)] = ()
    shared: Annotated[Amounts, check_amounts] = ()
    jobs: Annotated[tuple[JobSnapshot, ...], instances(JobSnapshot)] = ()  # by id
    # The job numbers seen, as ascending [from, to) ranges.
    submitted: Annotated[tuple[tuple[int, int], ...], check_list] = ()
    round: Count = 0  # the last round that ran
    time: Count = 0
    # The places in `hosts` of removed hosts, ascending. Each is there as closed and empty.
    removed: Annotated[tuple[int, ...], each(check_count)] = ()
    tuning: Annotated[Tuning, instance(Tuning, "Tuning")] = DEFAULT_TUNING

    def host_order(self) -> HostOrder:
        return HostOrder((host.name for host in self.hosts), self.removed)

    def present_hosts(self) -> tuple[Host, ...]:
        removed = set(self.removed)
        return tuple(host for at, host in enumerate(self.hosts) if at not in removed)


class RecordedRound(NamedTuple):
    round: int
    time: int
    events: Sequence[Event]  # never a `ForceStart`
    decisions: list[Decision]
    digest: int | None = None  # of the usage at the round's end and of its dispatches
