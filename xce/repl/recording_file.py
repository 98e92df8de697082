"""Going back and forth in a recording: streams that share one open file, and its snapshots."""

import io
import os
import stat
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any, BinaryIO

from xce.model.errors import InputError
from xce.model.recordings import Snapshot
from xce.wire.errors import RecordingError
from xce.wire.reader import RecordingReader, SnapshotFrame

_BLOCK_BYTES = 1 << 19


class _View(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        os.lseek(self._descriptor, self._position, os.SEEK_SET)
        self._position = os.lseek(self._descriptor, offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count


@contextmanager
def opened_recording(path: Path) -> Iterator[Callable[[], BinaryIO]]:
    """Gives a way to make streams of the file, each with a position of its own.

    It is opened once, so that all replays agree even if its name is reused.
    """
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError("the debugger needs a regular file, to go back in it", str(path))
    with path.open("rb") as file:
        yield lambda: io.BufferedReader(_View(file.fileno()))


class SnapshotSearch:
    """Finds snapshots by bisection, so that a `goto` need not read the whole recording."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._blocks = range(0, stream.seek(0, os.SEEK_END), _BLOCK_BYTES)
        stream.seek(0)
        reader = RecordingReader(stream, name)
        self._in_block = cache(lambda start: reader.snapshots(start, start + _BLOCK_BYTES))

    def between(self, after: int, before: int) -> Iterator[SnapshotFrame]:
        """The snapshots taken between two rounds, latest first."""
        earlier = self._earlier(lambda frame: frame.round >= before)
        return takewhile(lambda frame: frame.round > after, earlier)

    def last_round_before(self, is_late: Callable[[Snapshot], bool]) -> int:
        """The round after the last snapshot that is not too late, or 0 if all are."""

        def is_late_frame(frame: SnapshotFrame) -> bool:
            try:
                return is_late(frame.load())
            except RecordingError:
                return True

        return next((frame.round + 1 for frame in self._earlier(is_late_frame)), 0)

    def _earlier(self, is_late: Callable[[SnapshotFrame], bool]) -> Iterator[SnapshotFrame]:
        def is_past(start: int) -> bool:
            ahead = map(self._in_block, self._blocks[start // _BLOCK_BYTES :])
            return next((is_late(frames[0]) for frames in ahead if frames), True)

        for start in reversed(self._blocks[: bisect_left(self._blocks, True, key=is_past)]):
            yield from dropwhile(is_late, reversed(self._in_block(start)))
