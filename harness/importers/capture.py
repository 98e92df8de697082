"""A JSON Lines capture as a recording that keeps the source's own decisions."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from attrs import evolve

from harness.jsonl import FORMAT, fields
from harness.jsonl.fields import Fields, parse_line, refuse_misspelt
from harness.jsonl.following import Follower
from harness.jsonl.outcomes import read_allocation, read_preemption, read_reason
from harness.jsonl.reading import Translator
from harness.jsonl.snapshots import PARTS, SnapshotDraft, check_queue
from xce.model.decisions import Decision
from xce.model.errors import InputError, quoted
from xce.model.events import Event, Modify
from xce.model.formatting import printable
from xce.model.jobs import JobId, JobSpec, JobState, job_id, job_label
from xce.model.recordings import Header, RecordedRound, Snapshot
from xce.wire.recorder import Recorder
from xce.workload.notes import CutShort, counted_notes, skipped_notes
from xce.workload.textfiles import collector_paused, lines_of, open_text

_FIRST_LINE = f'{{"type": "capture", "format": {FORMAT}}}'
_MOST_NOTES = 30
MAX_LIVE_JOBS = 2_000_000
# A line of any other unknown type may have changed what the scheduler knew.
_HARMLESS_TYPES = "comment", "note", "log", "heartbeat"
_HARMLESS_PREFIX = "x-"


def import_capture(path: Path, out: BinaryIO) -> tuple[str, ...]:
    """Write the recording, and give notes on what was skipped, rounded or assumed."""
    start = out.tell() if out.seekable() else None
    header, notes = _import(path, out, None)
    if header.skipped and start is not None:  # which was not known when the header was written
        out.seek(start)
        out.truncate()
        _import(path, out, header)
    return notes


def _import(path: Path, out: BinaryIO, header: Header | None) -> tuple[Header, tuple[str, ...]]:
    importer = _Importer(out, partial(_has_pend_lines, path), header)
    torn: InputError | None = None  # only a capture's last line may be
    with open_text(path) as text, collector_paused():
        for number, line in enumerate(lines_of(text), 1):
            if not line.strip():
                continue
            if torn:
                raise torn
            message = None
            try:
                message = parse_line(line)
                importer.take(Fields(message))
            except InputError as error:
                torn = error.within(f"line {number}")
                if message is not None or not importer.can_be_cut(line):
                    raise torn from None
        return importer.finish(torn)


def _has_pend_lines(path: Path) -> bool:
    with suppress(InputError), open_text(path) as text:  # the import itself will say what is wrong
        for line in lines_of(text):
            if '"pend"' in line and Fields(parse_line(line)).unread.get("type") == "pend":
                return True
    return False


class _Importer:
    """A snapshot or round is written when a line comes that cannot be part of it."""

    _recorder: Recorder

    def __init__(
        self, out: BinaryIO, has_pend_lines: Callable[[], bool], final_header: Header | None
    ) -> None:
        self._final_header = final_header
        self._out = out
        self._has_pend_lines = has_pend_lines
        self._header: Header | None = None
        self._translator = Translator()
        self._draft: SnapshotDraft | None = None
        self._follower: Follower | None = None
        self._first: Snapshot | None = None  # held back until the first round says its number
        self._numbered = False
        self._events: list[Event] = []
        self._arriving = 0  # jobs that those events submit
        self._round: RecordedRound | None = None
        self._last_round = 0
        self._ended = False
        self._notes: Counter[str] = Counter()
        self._round_notes: Counter[str] = Counter()
        self._skipped: Counter[str] = Counter()  # lines that may change state
        self._skipped_from = 0
        self._handlers: dict[str, Callable[[Fields], None]] = {
            **{kind: partial(self._part, kind) for kind in PARTS},
            **{kind: partial(self._event, read) for kind, read in self._translator.events.items()},
            "snapshot": self._begin_snapshot,
            "round": self._begin_round,
            "dispatch": self._dispatch,
            "pend": self._pend,
            "preempt": self._preempt,
            "observation": self._observation,
            "end": self._end,
        }

    def take(self, line: Fields) -> None:
        kind = line.get("type", fields.text, None)
        if self._header is None:
            if kind != "capture":
                raise InputError(f"a capture begins with {_FIRST_LINE}; see docs/captures.md")
            self._begin(line)
        elif kind is None:
            raise InputError('"type" is missing')
        elif self._ended or kind == "capture":
            raise InputError("a file holds one capture, and nothing after its end line")
        elif kind in self._handlers:
            job = line.unread.get("job")
            try:
                self._handlers[kind](line)
            except InputError as error:
                raise _naming(job, error) from None
        else:
            self._skip(kind)
            return
        for key in line.unread:
            refuse_misspelt("key", key, line.absent)
            self._note(f"ignored the unknown key {quoted(key)} in {{}} of type {quoted(kind)}")

    def can_be_cut(self, line: str) -> bool:
        """Whether this could be a line that its writer never finished."""
        unfinished = line.lstrip().startswith("{") and line.count("{") > line.count("}")
        return unfinished and self._follower is not None and not self._ended

    def finish(self, torn: InputError | None) -> tuple[Header, tuple[str, ...]]:
        """The header as it should have been written, and the notes."""
        if self._header is None:
            raise InputError("the file is empty")
        ending: tuple[str, ...] = ()
        if not self._ended:
            if self._follower is None:
                raise InputError("the capture has no round and no end line")
            self._write_first()
            cause = f"{torn.place} is unfinished" if torn else "it has no end line"
            dropped = self._round and f", so round {self._round.round} may lack decisions: left out"
            ending = (CutShort(f"the capture was cut short: {cause}{dropped or ''}"),)
        if self._events:
            self._notes["skipped {} with an event after the last round"] = len(self._events)
        header = self._header
        if self._skipped:
            first = header.skipped_from if header.skipped else self._skipped_from
            header = header._replace(
                skipped=header.skipped + counted_notes(self._skipped, "line"),
                skipped_from=min(first, self._skipped_from),
            )
        return header, (
            *ending,
            *skipped_notes(header),
            *counted_notes(self._notes, "line"),
            *counted_notes(self._round_notes, "round"),
            *counted_notes(self._translator.rounded, "number"),
            *self._translator.unmodelled_notes(),
        )

    def _skip(self, kind: str) -> None:
        if kind in _HARMLESS_TYPES or kind.startswith(_HARMLESS_PREFIX):
            self._note(f"skipped {{}} of the unknown type {quoted(kind)}")
            return
        refuse_misspelt("type", kind, tuple(self._handlers))
        self._lose(f"skipped {{}} of the unknown type {quoted(kind)}")

    def _lose(self, template: str) -> None:
        if not self._skipped:
            self._skipped_from = self._round.round if self._round else self._last_round + 1
        if len(self._skipped) >= _MOST_NOTES and template not in self._skipped:
            template = "skipped {} of other unknown types"
        self._skipped[template] += 1

    def _begin(self, line: Fields) -> None:
        line.need("format", fields.known_format)
        origin = printable(line.get("origin", fields.text, "a capture"))
        pends = line.get("pends", fields.flag, None)
        line.unread.pop("writer", None)
        self._header = Header(
            origin,
            self._has_pend_lines() if pends is None else pends,
            tuple(map(printable, line.get("skipped", fields.list_of(fields.text), ()))),
            line.get("skipped_from", fields.count, 0),
            line.get("policy", fields.one_of({"own": True, "xce": False}), False),
            tuple(line.get("waives", fields.list_of(fields.name), ())),
        )
        self._recorder = Recorder(self._out, self._final_header or self._header)

    def _begin_snapshot(self, line: Fields) -> None:
        if self._draft or self._follower:
            self._settle()
            self._write_first()
        if self._events:
            raise InputError("a snapshot cannot come between events and their round")
        self._draft = SnapshotDraft(
            line, self._translator, self._follower.core if self._follower else None
        )

    def _part(self, kind: str, line: Fields) -> None:
        if self._draft is None:
            raise InputError(f"a {kind} line belongs in a snapshot, before any event or round")
        self._draft.parts[kind](line)

    def _event(self, read: Callable[[Fields], Event], line: Fields) -> None:
        follower = self._settle()
        event = read(line)
        if isinstance(event, JobSpec | Modify) and event.queue is not None:
            job = job_id(event.number) if isinstance(event, JobSpec) else event.job
            check_queue(job, event.queue, follower.core.cluster.queues)
        if isinstance(event, JobSpec):
            self._arriving += len(event.array) or 1
            if self._arriving + len(follower.core.table.jobs) > MAX_LIVE_JOBS:
                raise InputError(f"at most {MAX_LIVE_JOBS:,} jobs can pend or run at one time")
        self._events.append(event)

    def _begin_round(self, line: Fields) -> None:
        follower = self._settle()
        time = line.need("time", self._translator.time)
        stated = line.get("round", fields.count, None)
        digest = line.get("digest", fields.count, None)
        if self._first and stated and not self._numbered:
            self._first = evolve(self._first, round=stated - 1)
        self._write_first()
        self._last_round += 1
        if stated not in (None, self._last_round):
            self._round_notes["renumbered {}, since a recording counts its rounds one by one"] += 1
        if time < follower.core.time:
            self._round_notes["time runs backwards in {}; in a workload it stands still"] += 1
        events = follower.begin(time, self._events)
        self._events, self._arriving = [], 0
        self._round = RecordedRound(self._last_round, time, events, [], digest)

    def _dispatch(self, line: Fields) -> None:
        decisions, follower = self._decisions()
        job = line.need("job", fields.job)
        line.get("reconstructed", fields.flag, False)  # the sim works that out for itself
        decisions.append((job, self._translator.allocation(read_allocation(line))))
        if job not in follower.core.table.unaccounted:
            self._note_unless_pending(job, follower)

    def _pend(self, line: Fields) -> None:
        decisions, follower = self._decisions()
        job, reason = line.need("job", fields.job), self._translator.reason(read_reason(line))
        if not (self._header and self._header.has_pends):
            self._note('skipped {} of type pend, since the first line says "pends": false')
        elif follower.is_covered(job):
            self._note("folded {} of type pend into the first of the same class and round")
        else:
            decisions.append((job, reason))
            self._note_unless_pending(job, follower)

    def _preempt(self, line: Fields) -> None:
        decisions, follower = self._decisions()
        job = line.need("job", fields.job)
        line.get("reconstructed", fields.flag, False)
        decisions.append((job, read_preemption(line)))
        follower.note_victim(job)

    def _observation(self, line: Fields) -> None:
        self._settle()
        self._note("skipped {} of type observation, since a recording holds no usage")
        line.unread.clear()

    def _end(self, _line: Fields) -> None:
        self._settle()
        self._write_first()
        self._recorder.close()
        self._ended = True

    def _decisions(self) -> tuple[list[Decision], Follower]:
        if self._round is None or self._follower is None:
            raise InputError("a decision follows its round line, with no event between them")
        return self._round.decisions, self._follower

    def _settle(self) -> Follower:
        """Finish the snapshot or round that is open."""
        if draft := self._draft:
            self._draft = None
            snapshot = draft.snapshot()
            if any(j.state is not JobState.PEND and not j.allocation for j in snapshot.jobs):
                self._note("usage is unavailable from {} of type snapshot whose jobs lack hosts")
            if self._follower:
                self._write_later(snapshot, self._follower)
            else:
                self._first, self._numbered = snapshot, draft.round is not None
                self._follower = Follower(snapshot)
        if self._follower is None:
            raise InputError("the first line must be followed by a snapshot")
        if recorded := self._round:
            self._round = None
            decisions = self._follower.end(recorded.decisions)
            self._recorder.round(recorded._replace(decisions=decisions))
            if self._header and self._header.has_pends and not self._follower.all_covered():
                self._round_notes[
                    "a job pends without a pend line in {}, which verification will report;"
                    ' if the source does not list them all, put "pends": false in the first line'
                ] += 1
        return self._follower

    def _write_first(self) -> None:
        if first := self._first:
            self._recorder.snapshot(first)
            self._first, self._last_round = None, first.round

    def _write_later(self, snapshot: Snapshot, follower: Follower) -> None:
        if len(snapshot.present_hosts()) < len(self._translator.hosts.present):
            self._lose("skipped {} of type snapshot that omits hosts")
            return
        submitted = follower.core.table.submitted.ranges()
        self._recorder.snapshot(
            evolve(snapshot, round=self._last_round, time=follower.core.time, submitted=submitted)
        )

    def _note_unless_pending(self, job: JobId, follower: Follower) -> None:
        if not follower.is_pending(job):
            self._note("kept {} with a decision on a job that is not pending")

    def _note(self, template: str) -> None:
        if (
            len(self._notes) >= _MOST_NOTES
            and template not in self._notes
            and "unknown" in template
        ):
            template = "ignored other unknown types or keys in {}"
        self._notes[template] += 1


def _naming(job: object, error: InputError) -> InputError:
    """An error in a line about a job says which job, unless that is what is wrong."""
    with suppress(InputError):
        name = f"job {job_label(fields.job(job))}"
        if name not in str(error):
            return type(error)(f"{error.cause} ({name})", error.place)
    return error
