"""Recorded rounds. Each builds on the one before, since most of what pends goes on pending."""

import struct
from collections.abc import Sequence

from xce.model.errors import InputError
from xce.model.events import AddHost, ForceStart
from xce.model.jobs import JobId
from xce.model.recordings import RecordedRound
from xce.wire.basics import at_least
from xce.wire.decisions import decode_jobs, encode_jobs, join_decisions, split_decisions
from xce.wire.events import decode_rows, encode_rows
from xce.wire.interning import PartTable, split_parts
from xce.wire.schema import Reader, Struct

MAX_EDITS = 32
MAX_KEPT_PART_BYTES = 1 << 20
"""A round may continue only a table up to this size, which bounds a reader's memory."""

_ROUND = Struct("Round")
_EDIT = struct.Struct("<qI")
_REMOVE = -1


class RoundEncoder:
    """Encodes the rounds between two snapshots."""

    def __init__(self) -> None:
        self._parts: PartTable | None = None
        self._part_bytes = 0
        self._jobs: list[JobId] = []

    def encode(self, recorded: RecordedRound) -> bytes:
        _, time, events, decisions, digest = recorded
        # Put back only on success: a round that fails to encode must not be built upon.
        parts, self._parts = self._parts, None
        continues = True
        if parts is None or self._part_bytes > MAX_KEPT_PART_BYTES:
            parts, self._part_bytes, self._jobs, continues = PartTable(), 0, [], False
        rows = encode_rows(events, parts)
        jobs, runs = split_decisions(decisions, parts)
        edits = b"" if jobs == self._jobs else _edits(self._jobs, jobs)
        column = encode_jobs(jobs) if edits is None else b""
        new = parts.take_unsent()
        payload = _ROUND.pack(
            time, digest, digest is not None, continues, new, rows, column, edits, runs
        )
        self._parts, self._jobs = parts, jobs
        self._part_bytes += len(new)
        return payload


def _edits(old: list[JobId], new: list[JobId]) -> bytes | None:
    """Edits that turn one list into the other, or `None` where the new list is as short."""
    changed = set(old).symmetric_difference(new)
    if len(changed) > MAX_EDITS or len(changed) * _EDIT.size >= len(new) * 8:
        return None
    edited = old.copy()
    edits = []
    added = []
    for job in sorted(changed):
        if job in new:
            added.append((new.index(job), job))
        else:
            position = edited.index(job)
            del edited[position]
            edits.append(_EDIT.pack(_REMOVE, position))
    for position, job in sorted(added):
        edited.insert(position, job)
        edits.append(_EDIT.pack(job, position))
    return b"".join(edits) if edited == new else None


class RoundDecoder:
    """Decodes the rounds between two snapshots."""

    def __init__(self, host_count: int) -> None:
        self._host_count = host_count
        self._parts: list[bytes] | None = None
        self._part_bytes = 0
        self._jobs: Sequence[JobId] = ()
        self._number = 0

    def decode(self, payload: bytes, number: int) -> RecordedRound:
        self._number = number
        return _ROUND.decode(payload, self._read)

    def _read(self, reader: Reader) -> RecordedRound:
        time, digest, has_digest, continues, new, rows, column, edits, runs = _ROUND.values(reader)
        if not continues:
            self._parts, self._part_bytes, self._jobs = [], 0, ()
        elif self._parts is None or self._part_bytes > MAX_KEPT_PART_BYTES:
            raise InputError("a round continues from a snapshot, or from too many parts")
        self._parts += split_parts(new)
        self._part_bytes += len(new)
        events = decode_rows(rows, self._parts)
        for event in events:
            if type(event) is AddHost:
                self._host_count += 1
            elif type(event) is ForceStart:
                raise InputError("a forced start must be recorded as a bare RUN and a dispatch")
        if column or not runs:
            self._jobs = decode_jobs(column)
        elif edits:
            self._jobs = _edited(self._jobs, edits)
        decisions = join_decisions(self._jobs, runs, self._parts, self._host_count)
        at_least(0, time, "a time")
        return RecordedRound(self._number, time, events, decisions, digest if has_digest else None)


def _edited(old: Sequence[JobId], edits: bytes) -> list[JobId]:
    if len(edits) > MAX_EDITS * _EDIT.size:
        raise InputError(f"a round has more than {MAX_EDITS} edits")
    jobs = list(old)
    for job, position in _EDIT.iter_unpack(edits):
        if job == _REMOVE:
            del jobs[position]
        elif job >= 0 and position <= len(jobs):
            jobs.insert(position, job)
        else:
            raise InputError("a round's edits do not fit the round before")
    return jobs
