"""Events, as rows. The frequent ones fit in their row; the rest point to a part."""

import struct
from collections.abc import Sequence
from typing import Any

from xce.model.errors import InputError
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
from xce.model.fields import unchecked
from xce.model.jobs import INDEX_BITS, JobId, JobSpec
from xce.model.resources import Amounts
from xce.wire.basics import amounts_fields, at_least, read_amounts
from xce.wire.cluster import (
    attributes_fields,
    hosts_fields,
    limits_fields,
    read_attributes,
    read_hosts,
    read_limits,
)
from xce.wire.interning import Memo, PartTable, decodings, encodings
from xce.wire.outcomes import decode_allocation, encoded_outcomes
from xce.wire.requests import (
    decoded_descriptions,
    decoded_requests,
    encode_description,
    encoded_requests,
)
from xce.wire.schema import Fields, Reader, Struct, unfit

_OTHER_EVENT = Struct("OtherEvent")
_MEASURED = Struct("Measured")
_MODIFY = Struct("Modify")
_ROW = struct.Struct("<qqII")
_INDEX_MASK = (1 << INDEX_BITS) - 1
_spec = unchecked(JobSpec)

# The schema's EventKind.
_SUBMIT, _KILL, _TICK, _OTHER = 0, 6, 7, 8
_ATTEMPT_TYPES = {1: Acknowledge, 2: Refuse, 3: Finish, 4: Requeue, 5: Forced}
_ATTEMPT_KINDS = {type_: kind for kind, type_ in _ATTEMPT_TYPES.items()}


def encode_rows(events: Sequence[Event], parts: PartTable) -> bytes:
    rows = []
    try:
        for event in events:
            if isinstance(event, AttemptEvent):
                row = _ROW.pack(event.job, event.attempt, 0, _ATTEMPT_KINDS[type(event)])
            elif isinstance(event, JobSpec):
                part = parts[encode_description(event)]
                row = _ROW.pack(event.number << INDEX_BITS, event.submit, part, _SUBMIT)
            elif isinstance(event, Kill):
                row = _ROW.pack(event.job, 0, 0, _KILL)
            elif isinstance(event, Tick):
                row = _ROW.pack(event.job, 0, parts[_encoded_ticks[event.used]], _TICK)
            else:
                row = _ROW.pack(0, 0, parts[_OTHER_EVENT.encode(**_other_fields(event))], _OTHER)
            rows.append(row)
    except struct.error:
        raise unfit("an event") from None
    return b"".join(rows)


def decode_rows(rows: bytes, parts: Sequence[bytes]) -> list[Event]:
    events: list[Event] = []
    for job, value, part, kind in _ROW.iter_unpack(rows):
        if job < 0 or value < 0:
            raise InputError("an event has a negative job id, time or attempt")
        if kind in _ATTEMPT_TYPES:
            events.append(_ATTEMPT_TYPES[kind](job, value))
        elif kind == _SUBMIT:
            if job & _INDEX_MASK:
                raise InputError("a submit names one element of an array")
            events.append(_spec(job >> INDEX_BITS, value, *decoded_descriptions[parts[part]]))
        elif kind == _KILL:
            events.append(Kill(job))
        elif kind == _TICK:
            events.append(Tick(job, _decoded_ticks[parts[part]]))
        elif kind == _OTHER:
            events.append(_decoded_others[parts[part]])
        else:
            raise InputError(f"unknown kind of event {kind}")
    return events


def _other_fields(event: Event) -> Fields:
    match event:
        case Modify(job, priority, queue, project, tasks, request):
            given = {"priority": priority, "queue": queue, "project": project, "tasks": tasks}
            changes = {field: [value] for field, value in given.items() if value is not None}
            requests = [] if request is None else [encoded_requests[request]]
            return {"modify": {"job": job, "request": requests, **changes}}
        case ForceStart(job, attempt, allocation):
            shape, sets = encoded_outcomes[allocation]
            return {
                "forceStart": {"job": job, "attempt": attempt, "shape": shape, "hostSets": sets}
            }
        case AddHost(host):
            return {"addHost": hosts_fields([host])}
        case RemoveHost(name):
            return {"removeHost": name}
        case UpdateHost(name, attributes):
            return {"updateHost": {"name": name, "attributes": attributes_fields(attributes)}}
        case SetHostClosed(name, closed):
            return {"setHostClosed": {"name": name, "closed": closed}}
        case SetQueueClosed(name, closed):
            return {"setQueueClosed": {"name": name, "closed": closed}}
        case Reconfigure(limits, shared):
            fields = {
                "setsLimits": limits is not None,
                "limits": limits_fields(limits or ()),
                "setsShared": shared is not None,
                "shared": amounts_fields(shared or ()),
            }
            return {"reconfigure": fields}
    raise TypeError(f"not an event: {event!r}")


def _read_other(reader: Reader) -> Event:
    kind = reader.which()
    body = getattr(reader, kind)
    match kind:
        case "modify":
            priority, queue, project, tasks, request = map(_optional, [*_MODIFY.values(body)][1:])
            return Modify(
                _job(body),
                priority,
                queue,
                project,
                None if tasks is None else at_least(1, tasks, "tasks"),
                None if request is None else decoded_requests[request],
            )
        case "forceStart":
            attempt = at_least(0, body.attempt, "an attempt")
            return ForceStart(_job(body), attempt, decode_allocation(body.shape, body.hostSets))
        case "addHost":
            (host,) = read_hosts(body)
            return AddHost(host)
        case "removeHost":
            return RemoveHost(body)
        case "updateHost":
            return UpdateHost(body.name, read_attributes(body.attributes))
        case "setHostClosed":
            return SetHostClosed(body.name, body.closed)
        case "setQueueClosed":
            return SetQueueClosed(body.name, body.closed)
        case _:
            limits = read_limits(body.limits) if body.setsLimits else None
            return Reconfigure(limits, read_amounts(body.shared) if body.setsShared else None)


def _job(body: Reader) -> JobId:
    return JobId(at_least(0, body.job, "a job id"))


def _optional(values: Reader) -> Any:
    return values[0] if len(values) else None


_decoded_others = decodings(_OTHER_EVENT, _read_other)
_encoded_ticks: Memo[Amounts, bytes] = encodings(
    lambda used: _MEASURED.encode(used=amounts_fields(used))
)
_decoded_ticks = decodings(_MEASURED, lambda reader: read_amounts(reader.used))
