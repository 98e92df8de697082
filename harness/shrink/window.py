"""A mismatch that only a recording shows, cut down to the rounds that it needs."""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from harness.check.checker import Checker
from harness.check.recordings import SNAPSHOT, verify
from harness.properties.trial import Frame, encoded
from harness.properties.verdicts import Finding
from xce.core.core import make_core
from xce.model.recordings import RecordedRound
from xce.sim.replay import Replay
from xce.wire.reader import RecordingReader, SnapshotFrame


class Window(NamedTuple):
    first: int
    last: int
    recording: bytes
    interrupted: bool = False  # by Ctrl-C: it shows the mismatch, but may not be the shortest


def shortest_window(checker: Checker, path: Path, finding: Finding) -> Window:
    """It ends at the finding's round. One round is enough, unless the sim keeps hidden state."""
    with path.open("rb") as stream:
        earliest = next(RecordingReader(stream, str(path))).round + 1
    last = finding.round or earliest + verify(checker, path).tally.rounds  # a crash names none
    best, too_late, step = None, last + 1, 1
    try:
        while best is None or best.first + 1 < too_late:
            first = (best.first + too_late) // 2 if best else max(earliest, too_late - step)
            window = _window(path, first, last, finding.what == SNAPSHOT)
            if first == earliest or _shows(checker, window, finding):
                best = window
            else:
                too_late, step = first, 2 * step
    except KeyboardInterrupt:
        if best is None:
            raise
        return best._replace(interrupted=True)
    return best


def _window(path: Path, first: int, last: int, ends_in_snapshot: bool) -> Window:
    """It begins with the state that our own sim reaches by following the earlier rounds."""
    with path.open("rb") as stream:
        reader = RecordingReader(stream, str(path))
        replay = Replay(make_core, reader)
        core = replay.driver.core
        for _ in islice(replay, first - 1 - core.round):
            pass
        rounds = (frame for frame in reader if isinstance(frame, RecordedRound))
        frames: list[Frame] = [core.snapshot(), *islice(rounds, last + 1 - first)]
        if ends_in_snapshot:
            snapshots = (frame for frame in reader if isinstance(frame, SnapshotFrame))
            frames.append(next(snapshots).load())
    # With a daemon's own origin, it would be guarded as a capture and could not be written again.
    header = reader.header._replace(
        origin=f"an excerpt from {reader.header.origin or 'a recording'}"
    )
    return Window(first, last, encoded(frames, header))


def _shows(checker: Checker, window: Window, finding: Finding) -> bool:
    with TemporaryDirectory(prefix="xce-") as folder:
        path = Path(folder, "window.replay")
        path.write_bytes(window.recording)
        seen = verify(checker, path).finding
    return seen is not None and all(
        getattr(seen, name) == getattr(finding, name) for name in ("kind", "round", "rows")
    )
