"""Which rounds of a large workload the costly properties see."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypeVar

from harness.properties.trial import Frame, encoded
from xce.model.recordings import RecordedRound, Snapshot
from xce.wire.reader import RecordingReader

T = TypeVar("T")


class Stretch(NamedTuple):
    after: int  # the round whose snapshot it begins with
    last: int


# They do not depend on the workload's length, so a failure stays in view when its tail is cut.
_SAMPLES = (Stretch(0, 100), *(Stretch(250 * 3**n, 250 * 3**n + 40) for n in range(15)))
_LATEST_SAMPLES = 4  # each costs in proportion to the backlog, so their number must not grow
_THOROUGH_ROUNDS = 2000
_THOROUGH_STRETCHES = 10_000


class Stretches:
    """Where the targets cannot begin at a snapshot there is only one, from the start."""

    def __init__(self, thorough: bool, seekable: bool) -> None:
        self._thorough = thorough
        most = _THOROUGH_ROUNDS * _THOROUGH_STRETCHES
        step = _THOROUGH_ROUNDS if seekable else most
        if thorough:
            self._all = [Stretch(after, after + step) for after in range(0, most, step)]
        else:
            self._all = list(_SAMPLES if seekable else _SAMPLES[:1])

    def snapshots(self) -> set[int]:
        return {after for after, _ in self._all if after}

    def within(self, done: int, batch: list[T]) -> list[T]:
        """Those of these rounds, which follow `done` others, that lie in a stretch."""
        wanted: list[T] = []
        first = bisect_right(self._all, done, key=lambda stretch: stretch.last)
        for after, last in takewhile(lambda s: s.after < done + len(batch), self._all[first:]):
            wanted += batch[max(after - done, 0) : last - done]
        return wanted

    def of(self, rounds: int) -> list[Stretch]:
        """Those that a run of this length has."""
        return [Stretch(after, min(last, rounds)) for after, last in self._all if after < rounds]

    def checked(self, rounds: int) -> list[Stretch]:
        had = self.of(rounds)
        return had if self._thorough else had[:1] + had[1:][-_LATEST_SAMPLES:]


def cut_out(path: Path, stretches: list[Stretch]) -> Iterator[tuple[Snapshot, bytes]]:
    """Each stretch's first snapshot, and the stretch as a recording of its own."""
    with path.open("rb") as stream:
        reader = RecordingReader(stream, "the recording")
        snapshots = {frame.round: frame for frame in reader.snapshots()}
        for after, last in stretches:
            reader.seek(snapshots[after])
            frames: list[Frame] = [
                frame if isinstance(frame, RecordedRound) else frame.load()
                for frame in takewhile(lambda frame: frame.round <= last, reader)  # noqa: B023
            ]
            assert isinstance(frames[0], Snapshot)
            yield frames[0], encoded(frames, reader.header)
