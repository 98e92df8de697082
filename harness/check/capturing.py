"""`--record`: any live target's run as a capture, made from what it was sent and what it said."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from harness.importers.capture_export import first_message
from harness.jsonl.fields import Message, line_bytes
from harness.jsonl.writing import decision_message, event_message, round_message, snapshot_messages
from harness.targets.seam import LiveRound, Target, TargetFailure
from xce.controller.controller import initial_snapshot
from xce.files import replacing
from xce.model.decisions import Preemption
from xce.model.events import Event, Finish, Kill, Refuse, Requeue, follow_hosts
from xce.model.jobs import JobId, JobState
from xce.model.plain import PlainAllocation, PlainObservation, plain
from xce.model.recordings import Header
from xce.workload.formats import FormatNeeds
from xce.workload.notation import job_value
from xce.workload.toml_writer import workload_text
from xce.workload.values import Workload


def write_capture(
    folder: Path, stem: str, target: Target, workload: Workload, rounds: Iterable[LiveRound]
) -> None:
    """Its name has a digest of the target and the workload, so only a like run replaces it."""
    digest = sha256(f"{target.name}\n{workload_text(workload)}".encode()).hexdigest()[:8]
    header = Header(
        f"a run of {target.name}, recorded by xce check",
        foreign_policy=not target.has_our_policy,
        waives=tuple(sorted(target.waives)),
    )
    needs = FormatNeeds()
    needs.is_new = True
    first = first_message(header, needs.format())
    del first["pends"]  # its lines will tell
    with replacing(folder / f"{stem}-{digest}.jsonl") as out:
        out.write(line_bytes(first))
        with suppress(TargetFailure):  # which leaves the capture cut short
            out.writelines(map(line_bytes, _messages(workload, rounds)))


def _messages(workload: Workload, rounds: Iterable[LiveRound]) -> Iterator[Message]:
    initial = initial_snapshot(workload)
    hosts = initial.host_order()
    running: set[JobId] = set()
    yield from snapshot_messages(initial)
    for events, observed in rounds:
        seen = plain(observed)
        follow_hosts(hosts, events)
        yield from (event_message(event, hosts.names) for event in events)
        if seen is observed:
            yield from _own_stops(events, seen, running)
        yield round_message(seen.round, seen.time)
        yield from map(decision_message, seen.decisions or ())
    yield {"type": "end"}


def _own_stops(
    events: Sequence[Event], seen: PlainObservation, running: set[JobId]
) -> Iterator[Message]:
    """A target may reject or requeue a job and tell only its state. A capture needs the event."""
    told = {event.job for event in events if isinstance(event, Finish | Kill | Refuse | Requeue)}
    decisions = seen.decisions or ()
    told.update(job for job, outcome in decisions if isinstance(outcome, Preemption))
    for job, state in (seen.states or {}).items():
        if state in (JobState.PEND, JobState.GONE):
            if job not in told and state is JobState.GONE:
                yield {"type": "kill", "job": job_value(job)}
            elif job not in told and job in running:
                yield {"type": "requeue", "job": job_value(job)}
            running.discard(job)
    if seen.states is not None:
        running.update(job for job, each in decisions if isinstance(each, PlainAllocation))
