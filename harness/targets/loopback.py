"""Our daemon and its remote controller in one thread, joined by stand-ins for their I/O."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from threading import Lock
from types import ModuleType, SimpleNamespace
from typing import Any, ClassVar

from harness.faults.planting import Build
from xce.controller.remote import RemoteScheduler
from xce.model.recordings import Header, Snapshot
from xce.normal import durable, inbox
from xce.normal.daemon import Daemon, Surroundings
from xce.normal.driver import NormalDriver, Transport
from xce.wire.recorder import Recorder

_ONE_AT_A_TIME = Lock()


@contextmanager
def standing_in(module: ModuleType, **names: object) -> Iterator[None]:
    """The module sees these values in place of its own."""
    own = {name: vars(module)[name] for name in names}
    vars(module).update(names)
    try:
        yield
    finally:
        vars(module).update(own)


@contextmanager
def stand_ins() -> Iterator[None]:
    """For all use of a `Loopback`. No sync waits for a disk, and `hold_at_most` is undone."""
    with (
        _ONE_AT_A_TIME,
        standing_in(durable, os=SimpleNamespace(**vars(os) | {"fsync": FileTape.note_sync})),
        standing_in(inbox, MAX_HELD_BYTES=inbox.MAX_HELD_BYTES),
    ):
        FileTape.synced.clear()
        yield


def hold_at_most(size: int) -> None:
    """In place of the daemon's limit on held bytes, which no small run would reach."""
    inbox.MAX_HELD_BYTES = size


class End:
    """One end of a connection.

    If `piece` is set it moves at most so many bytes in a call, and every third call would block.
    """

    peer: "End"

    on_send: Callable[[], None] | None = None

    def __init__(self) -> None:
        self.unread = bytearray()
        self.piece: int | None = None
        self.is_closed = False
        self.resets = False  # its closing is an error at the other end
        self._calls = 0

    def send(self, data: bytes) -> int:
        self._block_at_times()
        if self.on_send:
            self.on_send()
        taken = data[: self.piece]
        self.peer.unread += taken
        return len(taken)

    def recv(self, _most: int) -> bytes:
        self._block_at_times()
        if not self.unread and self.peer.is_closed and self.peer.resets:
            raise ConnectionResetError
        data = bytes(self.unread[: self.piece])
        del self.unread[: self.piece]
        return data

    def _block_at_times(self) -> None:
        self._calls += 1
        if self.piece and self._calls % 3 == 0:
            raise BlockingIOError

    def close(self, *_: object) -> None:
        self.is_closed = True

    def setblocking(self, _: object) -> None:
        """No call waits."""

    def __enter__(self) -> None:
        """As a socket, it is closed by a `with`."""

    sendall, settimeout, __exit__ = send, setblocking, close


class Tape:
    """A recording in memory."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path, self._stream, self._synced = path, BytesIO(), 0
        self.recorder = Recorder(self._stream, header)

    def content(self) -> bytes:
        return self._stream.getvalue()

    def is_durable(self) -> bool:
        """Whether all of it would outlast a power cut."""
        return self._synced == self._stream.tell()

    def sync(self) -> None:
        self._synced = self._stream.tell()

    def finish(self) -> None:
        self.recorder.close()
        self.sync()

    def abandon(self) -> None:
        """There is no file to close."""


class FileTape(durable.DurableRecording):
    """The daemon's own kind of recording, in a real file."""

    synced: ClassVar[dict[int, int]] = {}  # each file's size when it was last synced, by inode

    @classmethod
    def note_sync(cls, descriptor: int) -> None:
        status = os.fstat(descriptor)
        cls.synced[status.st_ino] = status.st_size

    def content(self) -> bytes:
        return self.path.read_bytes()

    def is_durable(self) -> bool:
        status = self.path.stat()
        size = status.st_size if self._stream.closed else self._stream.tell()
        return self.synced.get(status.st_ino) == size


class Loopback:
    """The daemon, and its listener. The daemon runs whenever a controller waits for it."""

    driver: NormalDriver  # the latest that the daemon made

    def __init__(self, build: Build, record: Path | None, on_disk: bool = False) -> None:
        self.seconds = 0.0  # on the daemon's wall clock
        self.tapes: list[Tape | FileTape] = []
        self.sent_too_soon = False  # while some of its recording was not yet durable
        self._build, self._tape = build, FileTape if on_disk else Tape
        self._calling: list[End] = []
        self._is_idle = False
        surroundings = Surroundings(
            self._make_driver, self._select, lambda: self.seconds, self._make_tape
        )
        self.daemon = Daemon(self, record, surroundings)  # type: ignore[arg-type]

    def connect(self) -> "Client":
        ours, theirs = End(), End()
        ours.peer, theirs.peer = theirs, ours
        theirs.on_send = self._note_sending
        self._calling.append(theirs)
        return Client(ours, self.settle)

    def accept(self) -> tuple[End]:
        return (self._calling.pop(0),)

    def settle(self) -> None:
        """Run the daemon until it would wait."""
        self._is_idle = False
        while not self._is_idle:
            self.daemon.step()

    def _select(self, sources: Sequence[Any], unsent: Sequence[Any], _: object) -> Any:
        readable = list(filter(self._can_read, sources))
        self._is_idle = not (readable or unsent)
        return readable, unsent, ()

    def _can_read(self, source: Any) -> bool:
        if source is self:
            return bool(self._calling)
        return bool(source.socket.unread or source.socket.peer.is_closed)

    def _note_sending(self) -> None:
        self.sent_too_soon |= not all(tape.is_durable() for tape in self.tapes[-2:])

    def _make_tape(self, path: Path, header: Header) -> Any:
        self.tapes.append(self._tape(path, header))
        return self.tapes[-1]

    def _make_driver(
        self, initial: Snapshot, transport: Transport, clock: Callable[[], int]
    ) -> NormalDriver:
        self.driver = self._build.normal_driver(self._build.live_core, initial, transport, clock)
        return self.driver


class Client(RemoteScheduler):
    """It waits for no clock: its caller sets the daemon's."""

    def __init__(self, end: End, settle: Callable[[], None]) -> None:
        self.end, self._settle = end, settle
        self.due_seconds = 0.0  # from its hello to its latest round, had it waited
        self.rubbish = b""  # is sent behind its next messages
        super().__init__(Path("the daemon"))

    def connect(self, path: Path, wait_seconds: float) -> Any:
        return self.end

    def _wait_until(self, moment: float) -> None:
        self.due_seconds = moment - self._began

    def _read(self) -> None:
        self.end.send(self.rubbish)
        self.rubbish = b""
        self._settle()
        super()._read()
