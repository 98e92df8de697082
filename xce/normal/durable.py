"""The daemon's recordings on disk. A file that exists is never opened."""

import os
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from xce.model.errors import InputError
from xce.model.recordings import Header
from xce.wire.recorder import Recorder


def check_new(path: Path) -> None:
    """Fail at the start, and not when the first controller comes, if we cannot record here."""
    try:
        path.open("xb").close()
    except FileExistsError:
        raise InputError("this exists already; move it, or record elsewhere", str(path)) from None
    path.unlink()


class DurableRecording:
    """One recording, at the first free name of `OUT.replay`, `OUT.2.replay`, `OUT.3.replay`..."""

    def __init__(self, first: Path, header: Header) -> None:
        self.path, self._stream = _create(first)
        self.recorder = Recorder(self._stream, header)
        self._stream.flush()  # if we are killed now, the file says what it is
        folder = os.open(self.path.parent, os.O_RDONLY)
        with suppress(OSError):  # not every file system can sync a folder
            os.fsync(folder)
        os.close(folder)

    def sync(self) -> None:
        self._stream.flush()
        os.fsync(self._stream.fileno())

    def finish(self) -> None:
        self.recorder.close()
        self.sync()
        self._stream.close()

    def abandon(self) -> None:
        """Leave the file as one that was cut short."""
        with suppress(OSError):
            self._stream.close()


def _create(first: Path) -> tuple[Path, BinaryIO]:
    numbers = count(2)
    path = first
    while True:
        try:
            return path, path.open("xb")
        except FileExistsError:
            path = first.with_name(f"{first.stem}.{next(numbers)}{first.suffix}")
