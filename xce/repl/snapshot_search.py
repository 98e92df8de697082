"""Finding a recording's snapshots by bisection, so that a `goto` need not read all of it."""

import os
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from typing import BinaryIO

from xce.wire.reader import RecordingReader, SnapshotFrame

_BLOCK_BYTES = 1 << 19


class SnapshotSearch:
    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._blocks = range(0, stream.seek(0, os.SEEK_END), _BLOCK_BYTES)
        stream.seek(0)
        reader = RecordingReader(stream, name)
        self._in_block = cache(lambda start: reader.snapshots(start, start + _BLOCK_BYTES))

    def between(self, after: int, before: int) -> Iterator[SnapshotFrame]:
        """The snapshots taken between two rounds, latest first."""

        def is_past(start: int) -> bool:
            ahead = map(self._in_block, self._blocks[start // _BLOCK_BYTES :])
            return next((frames[0].round >= before for frames in ahead if frames), True)

        for start in reversed(self._blocks[: bisect_left(self._blocks, True, key=is_past)]):
            for frame in reversed(self._in_block(start)):
                if frame.round <= after:
                    return
                if frame.round < before:
                    yield frame
