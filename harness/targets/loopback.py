"""Our daemon and its remote controller in one thread, joined by stand-ins for their I/O."""

from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from harness.faults.planting import Build
from xce.controller.remote import RemoteScheduler
from xce.model.recordings import Header, Snapshot
from xce.normal.daemon import Daemon, Surroundings
from xce.normal.driver import NormalDriver, Transport
from xce.wire.recorder import Recorder


class End:
    """One end of a connection. It moves at most `piece` bytes in a call, if that is set."""

    peer: "End"

    on_send: Callable[[], None] | None = None

    def __init__(self) -> None:
        self.unread = bytearray()
        self.piece: int | None = None
        self.is_closed = False

    def send(self, data: bytes) -> int:
        if self.on_send:
            self.on_send()
        taken = data[: self.piece]
        self.peer.unread += taken
        return len(taken)

    def recv(self, _most: int) -> bytes:
        data = bytes(self.unread[: self.piece])
        del self.unread[: self.piece]
        return data

    def close(self, *_: object) -> None:
        self.is_closed = True

    def setblocking(self, _: object) -> None:
        """No call waits."""

    def __enter__(self) -> None:
        """As a socket, it is closed by a `with`."""

    sendall, settimeout, __exit__ = send, setblocking, close


class Tape:
    """A recording in memory. `durable` is what would outlast a power cut."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path, self.stream, self.durable = path, BytesIO(), 0
        self.recorder = Recorder(self.stream, header)

    def sync(self) -> None:
        self.durable = self.stream.tell()

    def finish(self) -> None:
        self.recorder.close()
        self.sync()


class Loopback:
    """The daemon, and its listener. The daemon runs whenever a controller waits for it."""

    driver: NormalDriver  # the latest that the daemon made

    def __init__(self, build: Build) -> None:
        self.seconds = 0.0  # on the daemon's wall clock
        self.tapes: list[Tape] = []
        self.sent_too_soon = False  # while some of its recording was not yet durable
        self._build = build
        self._calling: list[End] = []
        self._is_idle = False
        surroundings = Surroundings(
            self._make_driver, self._select, lambda: self.seconds, self._make_tape
        )
        self.daemon = Daemon(self, Path("recording"), surroundings)  # type: ignore[arg-type]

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
        self.sent_too_soon |= any(tape.durable < tape.stream.tell() for tape in self.tapes[-1:])

    def _make_tape(self, path: Path, header: Header) -> Any:
        self.tapes.append(Tape(path, header))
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
        super().__init__(Path("the daemon"))

    def connect(self, path: Path, wait_seconds: float) -> Any:
        return self.end

    def _wait_until(self, moment: float) -> None:
        pass

    def _read(self) -> None:
        self._settle()
        super()._read()
