"""A scheduler daemon, as a controller sees it through its socket."""

import socket
import time
from contextlib import suppress
from pathlib import Path

from xce.model.decisions import Published
from xce.model.errors import InputError
from xce.model.events import Event
from xce.model.recordings import Snapshot
from xce.wire.frames import Tag
from xce.wire.messages import (
    Hello,
    MessageSplitter,
    decode_goodbye,
    decode_hello,
    decode_published,
    encode_events,
    encode_hello,
)

_RETRY_SECONDS = 0.02
_LONGEST_SLEEP_SECONDS = 3600
_READ_BYTES = 1 << 18


class RemoteScheduler:
    """A `controller.Scheduler` that waits for the wall clock to reach each round's time."""

    def __init__(self, path: Path, wait_seconds: float = 0) -> None:
        self._place = str(path)
        self._messages = MessageSplitter()
        self._socket = self.connect(path, wait_seconds)
        self._speed = 1.0
        self._first_time = 0
        self._began = 0.0

    def connect(self, path: Path, wait_seconds: float) -> socket.socket:
        """A subclass may reach its daemon in another way."""
        return _connect(path, wait_seconds)

    def close(self) -> None:
        self._socket.close()

    def hello(self, initial: Snapshot | None, speed: float = 1.0) -> Snapshot:
        """Start the daemon afresh from `initial`, or resume. Returns the state that it is in."""
        self._send(encode_hello(Hello(initial, speed)))
        state, self._speed = decode_hello(self._receive())
        if state is None:
            raise InputError("the scheduler's hello has no snapshot", self._place)
        self._first_time, self._began = state.time, time.monotonic()
        return state

    def round(self, now: int, before: list[Event], during: list[Event]) -> Published:
        self._wait_until(self._began + (now - self._first_time) / self._speed)
        self._send(encode_events(before))
        if during:
            self._send(encode_events(during, held=True))
        return decode_published(self._receive())

    def _wait_until(self, moment: float) -> None:
        """Returns early if the daemon goes, since it says nothing else unasked."""
        while (seconds := moment - time.monotonic()) > 0 and not self._messages.pending_bytes:
            self._socket.settimeout(min(seconds, _LONGEST_SLEEP_SECONDS))
            with suppress(TimeoutError):
                self._read()
        self._socket.settimeout(None)

    def _send(self, message: bytes) -> None:
        with suppress(ConnectionError):  # `_receive` finds out why
            self._socket.sendall(message)

    def _receive(self) -> bytes:
        while (message := next(iter(self._messages), None)) is None:
            self._read()
        if message.startswith(Tag.GOODBYE):
            raise InputError(f"the scheduler hung up: {decode_goodbye(message)}", self._place)
        return message

    def _read(self) -> None:
        data = b""
        with suppress(ConnectionError):
            data = self._socket.recv(_READ_BYTES)
        if not data:
            raise InputError("the scheduler went away", self._place)
        self._messages.feed(data)


def _connect(path: Path, wait_seconds: float) -> socket.socket:
    """Waits for a daemon that is still starting."""
    deadline = time.monotonic() + wait_seconds
    while True:
        peer = socket.socket(socket.AF_UNIX)
        try:
            peer.connect(str(path))
        except OSError as error:
            peer.close()
            if not isinstance(error, FileNotFoundError | ConnectionRefusedError):
                raise InputError(error.strerror or str(error), str(path)) from None
            if time.monotonic() >= deadline:
                raise InputError("no scheduler is listening here", str(path)) from None
            time.sleep(_RETRY_SECONDS)
        else:
            return peer
