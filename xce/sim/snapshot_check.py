"""Holding a recording's later snapshots to the state that its replay has reached."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from attrs import asdict, has

from xce.model.decisions import Allocation, Reason
from xce.model.fields import given
from xce.model.formatting import outcome_text, printable
from xce.model.jobs import JobState, job_label
from xce.model.plain import plain_outcome
from xce.model.recordings import JobSnapshot, Snapshot
from xce.model.resreq import Request

Difference = tuple[str, object, object]  # what, as recorded, and in the sim

_PRESENCE = {True: "present", False: "absent"}


class WrongSnapshot(NamedTuple):
    """The first thing in it that differs."""

    round: int
    time: int
    what: str
    recorded: str
    own: str

    def lines(self) -> list[str]:
        return [
            printable(f"the snapshot after round {self.round} differs in {self.what}"),
            printable(f"  recorded  {self.recorded}"),
            printable(f"  sim       {self.own}"),
        ]


def wrong_snapshot(recorded: Snapshot, own: Snapshot) -> WrongSnapshot | None:
    """Either may lack an allocation, and the order of queues and of limits means nothing."""
    if recorded != own:
        hosts = [host.name for host in own.hosts]
        for what, theirs, ours in _differences(recorded, own):
            if theirs != ours:
                return WrongSnapshot(
                    own.round, own.time, what, value_text(theirs, hosts), value_text(ours, hosts)
                )
    return None


def _differences(recorded: Snapshot, own: Snapshot) -> Iterator[Difference]:
    yield "the hosts", _names_text(recorded), _names_text(own)
    yield "the places of removed hosts", list(recorded.removed), list(own.removed)
    for one, other in zip(recorded.hosts, own.hosts, strict=False):  # a name can be there twice
        if one != other:
            yield from _by_name("host", *({h.name: asdict(h, recurse=False)} for h in (one, other)))
    for kind in "queue", "limit":
        theirs, ours = (
            {part.name: asdict(part, recurse=False) for part in getattr(each, f"{kind}s")}
            for each in (recorded, own)
        )
        yield from _by_name(kind, theirs, ours)
    yield "the shared resources", dict(recorded.shared), dict(own.shared)
    unknown = {job.id for job in recorded.jobs + own.jobs if job.allocation is None}
    # One that runs we know not where may have lost a host, and have been modified since.
    running = {job.id for job in own.jobs if job.state is not JobState.PEND and not job.allocation}
    doubtful = running if own.removed else ()
    theirs, ours = (
        {
            job_label(job.id): {} if job.id in doubtful else _job_fields(job, job.id in unknown)
            for job in each.jobs
        }
        for each in (recorded, own)
    )
    yield from _by_name("job", theirs, ours)
    yield "the job numbers used", _numbers_text(recorded), _numbers_text(own)
    yield "the time", recorded.time, own.time


def _by_name(
    kind: str, theirs: Mapping[str, Mapping[str, Any]], ours: Mapping[str, Mapping[str, Any]]
) -> Iterator[Difference]:
    for name in {**ours, **theirs}:
        yield f"{kind} {name}", _PRESENCE[name in theirs], _PRESENCE[name in ours]
        for field, value in ours.get(name, {}).items():
            yield f"the {field} of {kind} {name}", theirs[name][field], value


def _job_fields(job: JobSnapshot, unknown: bool) -> dict[str, Any]:
    held = None if unknown else job.allocation
    spec = asdict(job.spec, recurse=False)
    return {"state": job.state, "attempt": job.attempt, "allocation": held, **spec}


def _names_text(snapshot: Snapshot) -> str:
    return " ".join(host.name for host in snapshot.hosts)


def _numbers_text(snapshot: Snapshot) -> str:
    return " ".join(f"{first}-{end - 1}" for first, end in snapshot.submitted)


def value_text(value: Any, hosts: Sequence[str]) -> str:
    """Any part of a recording in words, and never as Python would print it."""
    match value:
        case Allocation() | Reason():
            return outcome_text(plain_outcome(value, hosts))
        case _ if isinstance(value, Request):
            from xce.workload.request_text import request_text  # a replay needs it for nothing else

            return request_text(value) or "none"
        case bool():
            return str(value).lower()
        case JobSnapshot():
            return f"job {job_label(value.id)}: {value_text(_job_fields(value, False), hosts)}"
        case Mapping():
            text = " ".join(f"{key}={value_text(held, hosts)}" for key, held in value.items())
        case (str(name), held) if not isinstance(held, str):
            text = f"{name}:{value_text(held, hosts)}"
        case tuple() | list():
            text = ", ".join(value_text(item, hosts) for item in value)
        case _ if has(type(value)):
            text = f"({value_text(given(value), hosts)})"
        case _:
            text = "" if value is None else str(value)
    return text or "none"
