"""Snapshots, for recordings and for a controller's hello."""

import struct
from itertools import chain, islice, pairwise, starmap

from attrs import astuple

from xce.model.errors import InputError
from xce.model.fields import unchecked
from xce.model.jobs import JobSpec, JobState, job_label, number_of
from xce.model.recordings import JobSnapshot, Snapshot
from xce.model.tuning import DEFAULT_TUNING, Tuning
from xce.wire.basics import at_least
from xce.wire.cluster import decoded_clusters, encode_cluster
from xce.wire.interning import PartTable, split_parts
from xce.wire.outcomes import check_hosts, decode_allocation, outcome_encodings
from xce.wire.requests import decoded_descriptions, encode_description
from xce.wire.schema import Reader, Struct, unfit

_SNAPSHOT = Struct("Snapshot")
_spec = unchecked(JobSpec)
_JOB = struct.Struct("<qqqIIII")
_RANGE = struct.Struct("<qq")
_NO_PART = 0xFFFFFFFF
_NO_ALLOCATION = _NO_PART, _NO_PART
_STATES = (JobState.PEND, JobState.STARTING, JobState.RUN)


def encode_snapshot(snapshot: Snapshot) -> bytes:
    parts, tuning = PartTable(), snapshot.tuning
    encoded = outcome_encodings(tuning.bitmap_bytes)
    try:
        rows = [
            _JOB.pack(
                job,
                spec.submit,
                attempt,
                parts[encode_description(spec)],
                *(map(parts.__getitem__, encoded[held]) if held else _NO_ALLOCATION),
                _STATES.index(state),
            )
            for job, spec, state, attempt, held in snapshot.jobs
        ]
    except struct.error:
        raise unfit("a job") from None
    return _SNAPSHOT.encode(
        time=snapshot.time,
        hostCount=len(snapshot.hosts),
        parts=parts.take_unsent(),
        cluster=encode_cluster(snapshot),
        jobs=b"".join(rows),
        submitted=b"".join(starmap(_RANGE.pack, snapshot.submitted)),
        **({} if tuning == DEFAULT_TUNING else {"tuning": [*astuple(tuning)]}),
    )


def decode_snapshot(payload: bytes, last_round: int) -> Snapshot:
    return _SNAPSHOT.decode(payload, lambda reader: _read_snapshot(reader, last_round))


def decode_host_count(payload: bytes) -> int:
    """The number of hosts, without the cost of decoding the rest."""
    return _SNAPSHOT.decode(payload, lambda reader: int(reader.hostCount))


def _read_snapshot(reader: Reader, last_round: int) -> Snapshot:
    time, host_count, parts, cluster, rows, ranges, settings = _SNAPSHOT.values(reader)
    hosts, queues, limits, shared, removed = decoded_clusters[cluster]
    if host_count != len(hosts):
        raise InputError(f"a snapshot counts {host_count} hosts and lists {len(hosts)}")
    jobs = _read_jobs(rows, split_parts(parts), host_count, {queue.name for queue in queues})
    submitted = tuple(_RANGE.iter_unpack(ranges))
    if any(a > b for a, b in pairwise(chain([0], *submitted))):
        raise InputError("the ranges of submitted job numbers must ascend")
    at_least(0, time, "a time")
    tuning = Tuning(*islice(settings, len(Tuning.__match_args__))) if settings else DEFAULT_TUNING
    return Snapshot(
        hosts, queues, limits, shared, jobs, submitted, last_round, time, removed, tuning
    )


def _read_jobs(
    rows: bytes, parts: list[bytes], host_count: int, queues: set[str]
) -> tuple[JobSnapshot, ...]:
    jobs = []
    previous = -1
    for job, submit, attempt, description, shape, sets, state in _JOB.iter_unpack(rows):
        if job <= previous:
            raise InputError("a snapshot's job ids must ascend")
        previous = job
        spec = _spec(number_of(job), submit, *decoded_descriptions[parts[description]])
        allocation = None if shape == _NO_PART else decode_allocation(parts[shape], parts[sets])
        try:
            if submit < 0 or attempt < 0:
                raise InputError("a negative submit time or attempt")
            if spec.array:
                raise InputError("an array must be listed element by element")
            if spec.queue not in queues:
                raise InputError(f"unknown queue {spec.queue!r}")
            if allocation is not None:
                if _STATES[state] is JobState.PEND:
                    raise InputError("a pending job has an allocation")
                check_hosts(allocation, host_count)
        except InputError as error:
            raise error.within(f"job {job_label(job)}") from None
        jobs.append(JobSnapshot(job, spec, _STATES[state], attempt, allocation))
    return tuple(jobs)
