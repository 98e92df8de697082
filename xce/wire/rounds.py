"""Recorded rounds. Each builds on the one before, since most of what pends goes on pending."""

from xce.model.decisions import quickly
from xce.model.errors import InputError
from xce.model.events import AddHost, ForceStart
from xce.model.recordings import RecordedRound
from xce.model.tuning import DEFAULT_TUNING, MAX_KEPT_PART_BYTES, Tuning
from xce.wire.basics import at_least
from xce.wire.decisions import (
    Split,
    changed_runs,
    decode_jobs,
    edited,
    encode_jobs,
    job_edits,
    join_decisions,
    outcome_changes,
    split_decisions,
)
from xce.wire.events import decode_rows, encode_rows
from xce.wire.interning import PartTable, split_parts
from xce.wire.outcomes import outcome_encodings
from xce.wire.schema import Reader, Struct

_ROUND = Struct("Round")
_NOTHING: Split = (), b""


class RoundEncoder:
    """Encodes the rounds between two snapshots."""

    def __init__(self, tuning: Tuning = DEFAULT_TUNING) -> None:
        self._tuning = tuning
        self._outcomes = outcome_encodings(tuning.bitmap_bytes)
        self._parts: PartTable | None = None
        self._part_bytes = 0
        self._last = _NOTHING

    def encode(self, recorded: RecordedRound) -> bytes:
        _, time, events, decisions, digest = recorded
        # Put back only on success: a round that fails to encode must not be built upon.
        parts, self._parts = self._parts, None
        continues, tuning = True, self._tuning
        if parts is None or self._part_bytes > tuning.kept_part_bytes:
            parts, self._part_bytes, self._last, continues = PartTable(), 0, _NOTHING, False
        rows = encode_rows(events, parts)
        jobs, runs = split_decisions(decisions, parts, self._outcomes)
        edits = b"" if jobs == self._last[0] else job_edits(self._last[0], jobs, tuning.most_edits)
        column = encode_jobs(jobs) if edits is None else b""
        changes = outcome_changes(self._last, jobs, runs, tuning.few_runs)
        outcomes = (runs,) if changes is None else (b"", True, changes)
        new = parts.take_unsent()
        payload = _ROUND.pack(
            time, digest, digest is not None, continues, new, rows, column, edits, *outcomes
        )
        self._parts, self._last = parts, (jobs, runs)
        self._part_bytes += len(new)
        return payload


class RoundDecoder:
    """Decodes the rounds between two snapshots."""

    def __init__(self, host_count: int) -> None:
        self._host_count = host_count
        self._parts: list[bytes] | None = None
        self._part_bytes = 0
        self._last = _NOTHING
        self._number = 0

    def decode(self, payload: bytes, number: int) -> RecordedRound:
        self._number = number
        return _ROUND.decode(payload, self._read)

    def _read(self, reader: Reader) -> RecordedRound:
        time, digest, has_digest, continues, new, rows, *decided = _ROUND.values(reader)
        if not continues:
            self._parts, self._part_bytes, self._last = [], 0, _NOTHING
        elif self._parts is None or self._part_bytes > MAX_KEPT_PART_BYTES:
            raise InputError("a round continues from a snapshot, or from too many parts")
        if new:
            self._parts += split_parts(new)
            self._part_bytes += len(new)
        events = decode_rows(rows, self._parts)
        for event in events:
            if type(event) is AddHost:
                self._host_count += 1
            elif type(event) is ForceStart:
                raise InputError("a forced start must be recorded as a bare RUN and a dispatch")
        column, edits, runs, has_changes, changes = decided
        jobs = self._last[0]
        if column or not (runs or has_changes):
            jobs = decode_jobs(column)
        elif edits:
            jobs = edited(jobs, edits)
        if has_changes:
            runs = changed_runs(self._last, jobs, changes)
        decisions = join_decisions(jobs, runs, self._parts, self._host_count)
        self._last = jobs, runs
        at_least(0, time, "a time")
        recorded = self._number, time, events, decisions, digest if has_digest else None
        return quickly(RecordedRound, recorded)
