"""The files that the debugger writes, and those that they must not be."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from xce.files import Content, check_writable, replacing, same_file
from xce.model.errors import InputError


class SimOutput:
    """Rounds gather in a nameless file, so the path holds a finished output or what it held."""

    def __init__(self, path: Path, force: bool) -> None:
        from tempfile import TemporaryFile  # slow to load

        check_writable(path, Content.RECORDING, force=force)
        self.path = path
        self._force = force
        self._failure: OSError | None = None
        if path.is_dir():
            raise InputError("this is a folder", str(path))
        is_device = path.exists() and not path.is_file()
        try:
            folder = None if is_device else path.resolve().parent
            self._spool = TemporaryFile(dir=folder)  # noqa: SIM115
        except OSError as error:
            error.filename = str(path)
            raise

    @property
    def stream(self) -> BinaryIO:
        return cast(BinaryIO, self)

    def write(self, data: bytes) -> None:
        """The replay goes on writing after a full disk, and after the output is turned off."""
        try:
            if not (self._failure or self._spool.closed):
                self._spool.write(data)
        except OSError as error:
            self._failure = error

    def publish(self) -> None:
        with replacing(self.path, Content.RECORDING, self._force) as stream:
            if self._failure:
                raise self._failure
            self._spool.seek(0)
            stream.writelines(iter(lambda: self._spool.read(1 << 20), b""))

    def close(self) -> None:
        with suppress(OSError):  # what could not be flushed is not wanted any more
            self._spool.close()


class Outputs:
    def __init__(self, recording: Path, force: bool = False) -> None:
        self.sim: SimOutput | None = None
        self.trace_path: Path | None = None
        self._trace_file: TextIO | None = None
        self._recording = recording
        self._force = force
        self._written: list[Path] = []  # sim outputs
        self._traced_to: list[Path] = []

    def open_sim_output(self, path: Path | None) -> SimOutput | None:
        """Replace the sim output. A refusal changes nothing."""
        if path:
            self._refuse(path, [(traced, "the trace file") for traced in self._traced_to])
        output = SimOutput(path, self._force) if path else None
        if self.sim:
            self.sim.close()
        self.sim = output
        return output

    def publish_sim_output(self) -> None:
        """It stays open if this fails, so that the end of the run can try again and report it."""
        if self.sim:
            self.sim.publish()
            self._written.append(self.sim.path)
            self.open_sim_output(None)

    def open_trace_file(self, path: Path | None) -> None:
        """Change the file to which traces are appended. A refusal changes nothing."""
        opened = None
        if path:
            outputs = [*self._written, self.sim.path if self.sim else None]
            self._refuse(path, [(output, "the sim output") for output in outputs])
            check_writable(path, Content.TRACES, force=self._force)
            opened = path.open("a", encoding="utf-8")
            self._traced_to.append(path)
        if self._trace_file:
            with suppress(OSError):  # the write that failed has been reported
                self._trace_file.close()
        self._trace_file, self.trace_path = opened, path

    def write_trace(self, text: str) -> None:
        if self._trace_file:
            self._trace_file.write(text)
            self._trace_file.flush()

    def close(self) -> None:
        self.open_trace_file(None)
        self.open_sim_output(None)

    def _refuse(self, path: Path, others: Iterable[tuple[Path | None, str]]) -> None:
        if same_file(path, Path(os.devnull)):
            return
        for other, what in (self._recording, "the recording"), *others:
            if other and same_file(path, other):
                raise InputError(f"this is {what}; choose another file", str(path))
        for stream, what in (
            (sys.stderr, "where the log goes (stderr)"),
            (sys.stdout, "where the console goes (stdout)"),
            (sys.stdin, "where the commands come from (stdin)"),
        ):
            if _is_open_as(path, stream):
                raise InputError(f"this is {what}; choose another file", str(path))


def path_of(word: str) -> Path:
    try:
        if not word or b"\0" in os.fsencode(word):
            raise ValueError
        path = Path(word).expanduser()
        path.resolve()
    except (ValueError, RuntimeError):  # also an unknown `~user`, or a loop of links
        raise InputError("this cannot be a file's name", repr(word)) from None
    return path


def _is_open_as(path: Path, stream: TextIO | None) -> bool:
    try:
        return stream is not None and os.path.samestat(path.stat(), os.fstat(stream.fileno()))
    except (OSError, ValueError):  # no such file yet, or a stream that is no file
        return False
