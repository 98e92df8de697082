"""Our values as messages. `type` comes first, and no name or number is left out as a default."""

from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

from attrs import asdict

from harness.jsonl.fields import Message
from xce.model.decisions import Allocation, CauseKind, Preemption
from xce.model.events import (
    Acknowledge,
    AddHost,
    AttemptEvent,
    Event,
    Finish,
    Forced,
    ForceStart,
    Kill,
    Modify,
    Reconfigure,
    Refuse,
    RemoveHost,
    Requeue,
    SetHostClosed,
    SetQueueClosed,
    Tick,
    UpdateHost,
)
from xce.model.fields import Kind
from xce.model.jobs import JOB_FIELDS, JobSpec, job_label
from xce.model.plain import (
    PlainAllocation,
    PlainCause,
    PlainDecision,
    PlainObservation,
    PlainOutcome,
    PlainReason,
    plain_outcome,
)
from xce.model.recordings import Snapshot
from xce.model.resources import LIMIT_LISTS, Host, Limit, Value
from xce.workload.notation import job_value
from xce.workload.request_text import request_text

ATTEMPT_TYPES: dict[type[AttemptEvent], str] = {
    Acknowledge: "acknowledge",
    Refuse: "refuse",
    Finish: "finish",
    Requeue: "requeue",
    Forced: "force",
}


def snapshot_messages(snapshot: Snapshot) -> Iterator[Message]:
    yield {
        "type": "snapshot",
        "round": snapshot.round,
        "time": snapshot.time,
        "shared": dict(snapshot.shared),
        "submitted": [[first, end - 1] for first, end in snapshot.submitted],
    }
    removed = set(snapshot.removed)
    for at, host in enumerate(snapshot.hosts):
        yield {"type": "host", **_host(host)} | ({"removed": True} if at in removed else {})
    for queue in snapshot.queues:
        message = {"type": "queue", **asdict(queue), "preempts": list(queue.preempts)}
        yield {key: value for key, value in message.items() if value != []}
    for limit in snapshot.limits:
        yield {"type": "limit", **_limit(limit)}
    hosts = [host.name for host in snapshot.hosts]
    for job, spec, state, attempt, allocation in snapshot.jobs:
        held = {} if allocation is None else _allocation(allocation, hosts)
        head = {"type": "job", "job": job_value(job), "state": state.value, "attempt": attempt}
        yield head | _spec(spec) | held


def event_message(event: Event, hosts: Sequence[str]) -> Message:
    """`hosts` are the names that the masks of a forced start stand for."""
    match event:
        case AttemptEvent(job, attempt):
            return {"type": ATTEMPT_TYPES[type(event)], "job": job_value(job), "attempt": attempt}
        case JobSpec():
            return {"type": "submit", "job": event.number, **_spec(event)}
        case Tick(job, used):
            return {"type": "tick", "job": job_value(job), "used": dict(used)}
        case Kill(job):
            return {"type": "kill", "job": job_value(job)}
        case Modify(job, priority, queue, project, tasks, request):
            changes = {"priority": priority, "queue": queue, "project": project, "tasks": tasks}
            changes["resreq"] = None if request is None else request_text(request)
            given = {key: value for key, value in changes.items() if value is not None}
            return {"type": "modify", "job": job_value(job), **given}
        case ForceStart(job, attempt, allocation):
            return event_message(Forced(job, attempt), hosts) | _allocation(allocation, hosts)
        case AddHost(host):
            return {"type": "add_host", **_host(host)}
        case RemoveHost(name):
            return {"type": "remove_host", "name": name}
        case UpdateHost(name, attributes):
            return {"type": "update_host", "name": name, **_attributes(attributes)}
        case SetHostClosed(name, closed):
            return {"type": "close_host" if closed else "open_host", "name": name}
        case SetQueueClosed(name, closed):
            return {"type": "close_queue" if closed else "open_queue", "name": name}
        case Reconfigure(limits, shared):
            message: Message = {"type": "reconfigure"}
            if limits is not None:
                message["limits"] = [_limit(limit) for limit in limits]
            if shared is not None:
                message["shared"] = dict(shared)
            return message


def round_message(number: int, time: int) -> Message:
    return {"type": "round", "round": number, "time": time}


def decision_message(decision: PlainDecision, reconstructed: bool = False) -> Message:
    job, outcome = decision
    kind, details = _outcome(outcome)
    message = {"type": kind, "job": job_value(job), **details}
    return message | {"reconstructed": True} if reconstructed else message


def observation_messages(seen: PlainObservation) -> Iterator[Message]:
    """A round's decisions, and the line that ends them."""
    for position, decision in enumerate(seen.decisions or ()):
        yield decision_message(decision, position < seen.reconstructed)
    states = {job_label(job): state.value for job, state in (seen.states or {}).items()}
    yield {
        "type": "observation",
        "round": seen.round,
        "time": seen.time,
        "res_in_use": seen.res_in_use,
        "shared_in_use": seen.shared_in_use,
        "limits": seen.limits,
        "states": None if seen.states is None else states,
        "errors": list(seen.errors),
    }


def _spec(spec: JobSpec) -> Message:
    message: Message = {}
    for field in JOB_FIELDS[1:]:
        value = getattr(spec, field.name)
        if field.kind is Kind.REQUEST:
            message[field.key] = request_text(value)
        elif value or type(value) is int:
            message[field.key] = list(value) if type(value) is tuple else value
    return message


def _host(host: Host) -> Message:
    return {"name": host.name, **_attributes(host.attributes), "closed": host.closed}


def _attributes(attributes: Iterable[tuple[str, Value]]) -> Message:
    # Apart, because JSON cannot be trusted to keep the fact 2.0 from becoming the amount 2.
    message: Message = {"resources": {}, "facts": {}}
    for name, value in attributes:
        message["resources" if type(value) is int else "facts"][name] = value
    return message


def _limit(limit: Limit) -> Message:
    lists = {key: list(names) for key in LIMIT_LISTS if (names := getattr(limit, key))}
    return {"name": limit.name, "max": dict(limit.max), **lists}


def _allocation(allocation: Allocation, hosts: Sequence[str]) -> Message:
    return _outcome(plain_outcome(allocation, hosts))[1]


def _outcome(outcome: PlainOutcome) -> tuple[str, Message]:
    """The type of its line, and the keys that go with that."""
    match outcome:
        case PlainAllocation():
            return "dispatch", outcome._asdict()
        case PlainReason((PlainCause(CauseKind.FOREIGN, words),)):
            return "pend", {"reason": words}
        case PlainReason():
            return "pend", {"causes": [_cause(cause) for cause in outcome.causes]}
        case Preemption(job):
            return "preempt", {} if job is None else {"for": job_value(job)}
        case _:
            assert_never(outcome)


def _cause(cause: PlainCause) -> Message:
    given = {key: value for key, value in cause._asdict().items() if value}
    return given | {"kind": cause.kind.name.lower()}
