"""A recording turned back into a workload: its causes, without the scheduler's decisions."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from harness.importers.round_fold import RoundFold
from xce.model.errors import placed
from xce.model.fields import amended
from xce.model.recordings import RecordedRound
from xce.wire.errors import RecordingCutShort
from xce.wire.reader import RecordingReader, SnapshotFrame
from xce.workload.notes import Loaded, counted_notes, cut_note, skipped_notes
from xce.workload.textfiles import collector_paused
from xce.workload.validation import validate
from xce.workload.values import Probes

_SNAPSHOTS_KEPT = 4


def workload_from(stream: BinaryIO, name: str) -> Loaded:
    """A file that was cut short gives its whole rounds. Any other damage is bad input."""
    reader = RecordingReader(stream, name)
    workload, notes = _folded(reader, name)
    return Loaded(workload, (*skipped_notes(reader.header), *notes))


def window_of(path: Path, which: int, frames: int) -> Loaded:
    """So many frames from one of the snapshots, chosen modulo their count."""
    with path.open("rb") as stream:
        reader = RecordingReader(stream, str(path))
        if snapshots := reader.snapshots():
            reader.seek(snapshots[which % len(snapshots)])
        return _folded(islice(reader, frames), str(path))


def _folded(reader: Iterator[RecordedRound | SnapshotFrame], name: str) -> Loaded:
    first = next(reader)
    assert isinstance(first, SnapshotFrame)
    cut_short: tuple[str, ...] = ()
    snapshots: list[int] = []
    with collector_paused():
        fold = RoundFold(first.load())
        try:
            for frame in reader:
                if isinstance(frame, RecordedRound):
                    fold.round(frame)
                elif len(snapshots) < _SNAPSHOTS_KEPT and fold.now.round not in (0, *snapshots):
                    snapshots.append(fold.now.round)
        except RecordingCutShort as error:
            cut_short = (cut_note(error, name),)
        workload = amended(fold.workload(), probes=Probes(tuple(snapshots)))
        with placed(name):
            validate(workload)
    notes = counted_notes(fold.job_notes, "job") + counted_notes(fold.event_notes, "event")
    return Loaded(workload, cut_short + notes)
