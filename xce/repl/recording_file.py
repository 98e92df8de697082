"""One open file that several replays read, so that they agree even if its name is reused."""

import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from xce.model.errors import InputError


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
    """Gives a way to make streams of the file, each with a position of its own."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError("the debugger needs a regular file, to go back in it", str(path))
    with path.open("rb") as file:
        yield lambda: io.BufferedReader(_View(file.fileno()))
