"""Cutting a recording down to the rounds that show a failure, where no workload does."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from attrs import evolve, frozen

from harness.properties.trial import Frame, encoded
from xce.core.core import make_core
from xce.model.recordings import RecordedRound
from xce.sim.replay import Replay
from xce.wire.reader import RecordingReader, SnapshotFrame


@frozen
class Window:
    first: int
    last: int
    recording: bytes
    interrupted: bool = False  # by Ctrl-C: it shows the mismatch, but may not be the shortest


def shortest_window(
    path: Path, still_fails: Callable[[bytes], bool], last: int | None, ends_in_snapshot: bool
) -> Window:
    """It ends at round `last`, or else with the first round.

    One round is enough, unless the failure depends on state that a snapshot lacks.
    """
    with path.open("rb") as stream:
        earliest = next(RecordingReader(stream, str(path))).round + 1
    last = last or earliest
    best, too_late, step = None, last + 1, 1
    try:
        while best is None or best.first + 1 < too_late:
            first = (best.first + too_late) // 2 if best else max(earliest, too_late - step)
            window = _window(path, first, last, ends_in_snapshot)
            if first == earliest or still_fails(window.recording):
                best = window
            else:
                too_late, step = first, 2 * step
    except KeyboardInterrupt:
        if best is None:
            raise
        return evolve(best, interrupted=True)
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
