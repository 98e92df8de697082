"""A workload: a cluster, and everything that its controller will do."""

from enum import StrEnum
from typing import Annotated, Any, TypeAlias

from attrs import frozen

from xce.model.checks import (
    Count,
    Texts,
    check_count,
    check_flag,
    check_host_name,
    check_positive,
    check_time,
    each,
    instance,
    instances,
    one_of,
    optional,
)
from xce.model.events import AnyJob, ClusterEvent, Finish, Kill, Modify, Requeue, Tick
from xce.model.fields import About, Kind, checked
from xce.model.jobs import JobSpec
from xce.model.resources import Amounts, Host, Limit, Queue, check_amounts
from xce.model.tuning import DEFAULT_TUNING, Tuning

_Delay: TypeAlias = Annotated[int | None, optional(check_time)]
_Repeat: TypeAlias = Annotated[_Delay, About(Kind.DURATION, feature="repeats")]
_MidRound: TypeAlias = Annotated[bool, check_flag, About(Kind.FLAG, feature="mid-round")]
_Amounts: TypeAlias = Annotated[Amounts, check_amounts]


@frozen(field_transformer=checked)
class Quirks:
    """How the controller is imperfect about one job, or each element of an array."""

    # Seconds from a dispatch to its acknowledgement or refusal.
    ack_delay: Annotated[int, check_time, About(Kind.DURATION, feature="late-acks")] = 0
    # This many of its first dispatches are refused.
    refusals: Annotated[int, check_count, About(Kind.COUNT, feature="refusals")] = 0
    # Seconds between usage ticks while it runs; 0 for none.
    tick: Annotated[int, check_time, About(Kind.DURATION, feature="ticks")] = 0
    repeat: _Repeat = None  # its submit, acks, refusals and finishes come again this much later
    mid_round: _MidRound = False  # it is submitted while the round of that instant runs


PROMPT = Quirks()


@frozen(field_transformer=checked)
class Job:
    spec: Annotated[JobSpec, instance(JobSpec, "a JobSpec")]
    # From each dispatch. Without one it runs until an event ends it.
    runtime: Annotated[_Delay, About(Kind.DURATION)] = None
    quirks: Annotated[Quirks, instance(Quirks, "Quirks")] = PROMPT


@frozen(field_transformer=checked)
class Placement:
    host: Annotated[str, check_host_name]
    tasks: Annotated[int, check_positive]
    resources: _Amounts = ()


@frozen(field_transformer=checked)
class Force:
    """Force a job to start here. The controller drops it if a host is absent."""

    job: AnyJob
    placements: Annotated[tuple[Placement, ...], instances(Placement)]  # each host once
    shared: _Amounts = ()


Action: TypeAlias = Modify | Kill | Tick | Finish | Requeue | Force | ClusterEvent


@frozen(field_transformer=checked)
class Timed:
    at: Annotated[int, check_time, About(Kind.INSTANT)]
    action: Annotated[Action, instance(Action, "an event that a workload can hold")]
    repeat: _Repeat = None  # the same message comes again this many seconds later
    mid_round: _MidRound = False  # sent while the round of that instant runs


class Alteration(StrEnum):
    """What `verification` does to a recorded decision."""

    ANY = "any"
    DETAILS = "details"  # other tasks, amounts, hosts or causes
    KIND = "kind"  # a dispatch for a PEND, or the reverse
    JOB = "job"
    ADDED = "added"
    DROPPED = "dropped"
    MOVED = "moved"


class Dialect(StrEnum):
    """How the altered recording is written. The last three are as another scheduler's might be."""

    OURS = "ours"
    RECONSTRUCTED = "reconstructed"  # as ours, and a reconstructed dispatch is altered if any is
    NO_DIGEST = "no-digest"
    FOREIGN_REASONS = "foreign-reasons"  # and no digest
    NO_PENDS = "no-pends"  # and no digest


@frozen(field_transformer=checked)
class Probes:
    """The choices that properties make, kept here so that they are saved and shrink."""

    snapshots: Annotated[tuple[int, ...], each(check_count)] = ()  # the rounds that one follows
    alter_decision: Count = 0  # which decision `verification` alters, modulo their count
    alter_how: Annotated[Alteration, one_of({a.value: a for a in Alteration})] = Alteration.ANY
    script: Texts = ()  # debugger commands for `non-interference`
    alter_recording: Annotated[Dialect, one_of({d.value: d for d in Dialect})] = Dialect.OURS
    alter_way: Count = 0  # which of the alterations that `alter_how` allows, modulo their count
    alter_other: Count = 0  # what `snapshot` alters, and the hook in which `containment` fails
    restarts: Annotated[tuple[int, ...], each(check_count)] = ()  # the rounds that one follows
    restart_way: Count = 0  # which of a target's ways to restart, modulo their count

    @classmethod
    def unpacking(cls, alter_how: int, **others: Any) -> "Probes":
        """The probes of a file in which one number stands for all the choices of alteration."""
        way, dialect = divmod(check_count("alter_how", alter_how), 8)
        recording = list(Dialect)[max(0, dialect - 3)]
        unpacked: Any = {"alter_recording": recording, "alter_way": way, "alter_other": alter_how}
        return cls(**unpacked | others)


@frozen(field_transformer=checked)
class Workload:
    hosts: Annotated[tuple[Host, ...], instances(Host)] = ()
    jobs: Annotated[tuple[Job, ...], instances(Job)] = ()
    queues: Annotated[tuple[Queue, ...], instances(Queue)] = ()  # the default one need not be here
    limits: Annotated[tuple[Limit, ...], instances(Limit)] = ()
    shared: _Amounts = ()
    events: Annotated[tuple[Timed, ...], instances(Timed)] = ()
    probes: Annotated[Probes, instance(Probes, "Probes")] = Probes()
    tuning: Annotated[Tuning, instance(Tuning, "Tuning")] = DEFAULT_TUNING

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Hypothesis shows a failing example as its TOML."""
        from xce.workload.toml_writer import workload_text  # which imports this module

        for line in workload_text(self).splitlines():
            printer.break_()
            printer.text(line)
        printer.break_()
