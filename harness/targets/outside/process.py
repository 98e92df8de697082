"""Starting a target's processes, and exchanging lines with one without ever blocking on it."""

import fcntl
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import termios
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic, sleep

from harness.targets.seam import TargetFailure, abandoned
from xce.model.formatting import printable

MAX_ANSWER = 1 << 27  # bytes in one round's lines

_CHUNK = 1 << 16
_LONGEST_LOOK = 0.1  # seconds; time in which we were suspended counts for no more than this
_FIRST_PAUSE, _LONGEST_PAUSE = 0.00005, 0.01  # seconds
_KEPT_BYTES = 8192
_REPORT = re.compile(
    rb"^(?:==\d+== ?)?(?:ERROR|WARNING|SUMMARY): (\w+Sanitizer): .*"
    rb"|^\S.{0,300}?:\d+:\d+: runtime error: .*",
    re.MULTILINE,
)


class Stderr:
    """What a target wrote there, in bounded memory: the end, or a sanitizer's report."""

    def __init__(self) -> None:
        self.sanitizer: str | None = None
        self._kept = b""
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        text = self._kept + chunk
        start = 0 if self.sanitizer else max(0, len(text) - _KEPT_BYTES)
        suspect = b"Sanitizer" in text or b"runtime error" in text
        if suspect and not self.sanitizer and (report := _REPORT.search(text)):
            self.sanitizer = (report[1] or b"UndefinedBehaviorSanitizer").decode()
            start = max(0, report.start() - _KEPT_BYTES // 8)
        self._kept = text[start : start + _KEPT_BYTES]
        self._dropped += len(text) - len(self._kept)

    def text(self) -> str:
        kept, _, _ = self._kept.partition(b"\nShadow bytes around the buggy address")
        lines = kept.decode(errors="replace").expandtabs().rstrip().splitlines()
        if not lines:
            return ""
        head = f"stderr, without {self._dropped:,} bytes of it:" if self._dropped else "stderr:"
        return "\n".join([head, *(f"  {printable(line)}" for line in lines)])


class Supervisor:
    """Our end of supervisor.py, which runs one process at a time and then removes `folder`."""

    def __init__(self, command: Sequence[str]) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="xce-target-"))
        self.channel, theirs = socket.socketpair()
        script = Path(__file__).with_name("supervisor.py")
        with theirs:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", str(script), str(self.folder), *command],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C must not reach it
            )

    def close(self) -> None:
        with suppress(OSError), self.channel:
            self.channel.shutdown(socket.SHUT_RDWR)
        self._supervisor.wait()


class Process:
    def __init__(self, supervisor: Supervisor) -> None:
        self.stderr = Stderr()
        self.ending: str | None = None  # as the supervisor gave it
        self.waited = 0.0  # seconds, since `allow`
        self._channel = supervisor.channel
        self._allowed = 0.0
        self._received = 0
        self._unsent = memoryview(b"")
        self._lines: deque[bytes] = deque()
        self._partial: list[bytes] = []
        (their_in, self._in), (self._out, their_out), (self._err, their_err) = (
            os.pipe() for _ in range(3)
        )
        self._open = {self._in, self._out, self._err}
        theirs = [their_in, their_out, their_err]
        with suppress(ConnectionError):  # reading from the channel will say so
            socket.send_fds(self._channel, [b"+"], theirs)
        for descriptor in theirs:
            os.close(descriptor)
        os.set_blocking(self._in, False)
        self._poll = select.poll()
        for descriptor in (self._out, self._err, self._channel.fileno()):
            self._poll.register(descriptor, select.POLLIN)

    def allow(self, seconds: float) -> None:
        """Begin the wait for an answer."""
        self._allowed, self.waited, self._received = seconds, 0.0, 0

    def send(self, data: bytes) -> None:
        self._unsent = memoryview(self._unsent.tobytes() + data)
        self._write()
        if self._unsent:
            self._poll.register(self._in, select.POLLOUT)

    def await_reading(self) -> None:
        """Until it has taken all that was sent from the pipe, or has ended."""
        pause = _FIRST_PAUSE
        while self.ending is None and self._in in self._open and self._unread_bytes():
            sleep(pause)  # no event tells of an empty pipe
            self.waited += pause
            pause = min(2 * pause, _LONGEST_PAUSE)
            self._look(0)

    def close_input(self) -> None:
        self._close(self._in)

    def line(self) -> bytes | None:
        """The next line that is not blank, or `None` once the process has ended."""
        while not self._lines:
            if self.ending is not None and not self._open & {self._out, self._err}:
                return None
            self._look()
        return self._lines.popleft()

    def stop(self) -> None:
        """End it and all that it started, and take the rest of its stderr."""
        if self.ending is None:
            with suppress(ConnectionError):
                self._channel.send(b"-")
            self._hear_ending()
        if self._err in self._open:
            os.set_blocking(self._err, False)
            with suppress(BlockingIOError):
                self.stderr.add(os.read(self._err, _CHUNK))
        self.close()

    def close(self) -> None:
        for descriptor in list(self._open):
            self._close(descriptor)

    def ending_text(self) -> str:
        ending = self.ending or ""
        if ending.isdecimal():
            return f"exited with status {ending}"
        if not ending.startswith("-"):
            return f"could not be run ({ending})"
        return f"was ended by signal {ending[1:]} ({signal.strsignal(int(ending[1:]))})"

    def _unread_bytes(self) -> int:
        count = fcntl.ioctl(self._in, termios.FIONREAD, bytes(4))
        return len(self._unsent) + int.from_bytes(count, sys.byteorder)

    def _look(self, seconds: float = _LONGEST_LOOK) -> None:
        if (flag := abandoned.get()) and flag.is_set():
            raise InterruptedError
        if self.waited > self._allowed:
            hint = "If it is not stuck, flush its stdout after each answer, or raise --timeout."
            raise TargetFailure("hang", f"it gave no whole answer in {self._allowed:.3g} s", hint)
        began = monotonic()
        for descriptor, _ in self._poll.poll(seconds * 1000):
            if descriptor == self._out:
                self._read_lines()
            elif descriptor == self._err:
                self.stderr.add(self._read(self._err))
            elif descriptor == self._in:
                self._write()
                if not self._unsent and self._in in self._open:
                    self._poll.unregister(self._in)
            else:
                self._hear_ending()
        self.waited += min(monotonic() - began, _LONGEST_LOOK)

    def _write(self) -> None:
        try:
            if self._in in self._open:
                self._unsent = self._unsent[os.write(self._in, self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._close(self._in)  # its ending will say why
        if self._in not in self._open:
            self._unsent = memoryview(b"")

    def _read(self, descriptor: int) -> bytes:
        if not (chunk := os.read(descriptor, _CHUNK)):
            self._close(descriptor)
        return chunk

    def _read_lines(self) -> None:
        chunk = self._read(self._out)
        self._received += len(chunk)
        if self._received > MAX_ANSWER:
            raise TargetFailure("flood", f"one answer is longer than {MAX_ANSWER:,} bytes")
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = b"".join([*self._partial, lines[0]])
            self._partial.clear()
            self._lines.extend(filter(bytes.strip, lines))
        self._partial.append(rest)

    def _hear_ending(self) -> None:
        try:
            self.ending = self._channel.recv(1024).decode()
        except ConnectionError:
            self.ending = ""
        self._poll.unregister(self._channel)
        if not self.ending:
            raise ChildProcessError("the process that looks after the target was killed")

    def _close(self, descriptor: int) -> None:
        if descriptor in self._open:
            self._open.remove(descriptor)
            with suppress(KeyError):
                self._poll.unregister(descriptor)
            os.close(descriptor)
