"""The normal driver as a daemon: on the wall clock, behind a Unix socket."""

import logging
import select
import signal
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from xce.command import Exit
from xce.core.core import make_core
from xce.files import DAEMON_ORIGIN, check_outputs
from xce.model.decisions import Published
from xce.model.errors import InputError
from xce.model.events import Event
from xce.model.formatting import count_text, printable
from xce.model.recordings import Header, Snapshot
from xce.normal.connection import Connection, listening
from xce.normal.driver import NormalDriver, Transport
from xce.normal.durable import DurableRecording, check_new
from xce.normal.inbox import Inbox
from xce.wire.messages import Hello, decode_hello, encode_hello, encode_published

MAX_CONNECTIONS = 16
_LAST_TIME = (1 << 63) - 1
_STOP_SIGNALS = signal.SIGTERM, signal.SIGINT
_NEW_RECORDING_SIGNAL = signal.SIGUSR1

_log = logging.getLogger(__name__)


def serve(socket_path: Path, record: Path | None) -> int:
    """Run until SIGTERM or SIGINT."""
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    check_outputs([socket_path, record])
    if record:
        check_new(record)
    with (
        _signals(*_STOP_SIGNALS, _NEW_RECORDING_SIGNAL) as signals,
        listening(socket_path) as listener,
        Daemon(listener, record) as daemon,
    ):
        _note(f"listening on {socket_path}")
        while True:
            if daemon.step(signals):
                number = signals.recv(1)[0]
                if number in _STOP_SIGNALS:
                    _note(f"stopping on {signal.Signals(number).name}")
                    return Exit.AGREE
                if number == _NEW_RECORDING_SIGNAL:
                    daemon.begin_recording()


class Surroundings(NamedTuple):
    """How a daemon makes its driver, waits for its sockets, reads the wall clock and records."""

    make_driver: Callable[[Snapshot, Transport, Callable[[], int]], NormalDriver] = partial(
        NormalDriver, make_core
    )
    select: Callable[..., Any] = select.select
    seconds: Callable[[], float] = lambda: time.monotonic()
    make_recording: Callable[[Path, Header], DurableRecording] = DurableRecording


_USUAL = Surroundings()


class Session:
    """One unbroken history of a cluster, which outlasts a controller's connection.

    It is the driver's transport. Its clock starts at the snapshot's time and never goes back.
    """

    def __init__(
        self,
        initial: Snapshot,
        speed: float,
        send: Callable[[Published], None],
        surroundings: Surroundings = _USUAL,
    ) -> None:
        self.speed = speed
        self.inbox = Inbox(initial)
        self.driver = surroundings.make_driver(initial, self, self._clock)
        self._send = send
        self._first_time = initial.time
        self._seconds = surroundings.seconds
        self._began = self._seconds()

    def receive(self) -> Sequence[Event]:
        return self.inbox.take()

    def publish(self, result: Published) -> None:
        self._send(result)

    def _clock(self) -> int:
        elapsed = int((self._seconds() - self._began) * self.speed)
        return min(self._first_time + elapsed, _LAST_TIME)


class Daemon:
    """Serves one controller at a time. Only a clean exit gives the recording its end record."""

    def __init__(
        self, listener: socket.socket, record: Path | None, surroundings: Surroundings = _USUAL
    ) -> None:
        self._surroundings = surroundings
        self._listener = listener
        self._record = record
        self._connections: list[Connection] = []
        self._controller: Connection | None = None
        self._session: Session | None = None
        self._recording: DurableRecording | None = None

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self._end_recording()
        except OSError as failure:
            error = failure
            raise
        finally:
            if self._recording:
                self._recording.abandon()
                if isinstance(error, OSError) and not error.filename:
                    error.filename = str(self._recording.path)
            why = f"it failed: {getattr(error, 'strerror', error)}" if error else "stopping"
            for connection in self._connections:
                connection.close(why)

    def step(self, *others: socket.socket) -> bool:
        """Wait for something to do, and do it. Says whether one of `others` can be read."""
        connections = self._connections
        waiting = [connection for connection in connections if connection.unsent]
        sources: list[socket.socket | Connection] = [*others, self._listener, *connections]
        readable, writable, _ = self._surroundings.select(sources, waiting, [])
        for connection in writable:
            connection.send()
        for connection in connections.copy():
            if connection in readable:
                self._attend(connection)
        if self._listener in readable:
            self._accept()
        return any(other in readable for other in others)

    def begin_recording(self) -> None:
        """End the recording, and begin another from a snapshot of the present state."""
        if self._record is None or self._session is None:
            return
        self._end_recording()
        speed = self._session.speed
        header = Header(f"{DAEMON_ORIGIN}, its clock at {speed:g} times the wall clock")
        self._recording = self._surroundings.make_recording(self._record, header)
        self._session.driver.record_to(self._recording.recorder)
        self._recording.sync()
        first = self._session.driver.core.round + 1
        _note(f"recording to {self._recording.path} from round {first}")

    def _end_recording(self) -> None:
        if self._recording:
            self._recording.finish()
            _note(f"closed {self._recording.path}")
            self._recording = None

    def _accept(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            self._connections.append(Connection(self._listener.accept()[0]))
        if len(self._connections) > MAX_CONNECTIONS:
            silent = next(each for each in self._connections if each is not self._controller)
            self._drop(silent, "too many connections are silent")

    def _attend(self, connection: Connection) -> None:
        farewell = None
        try:
            if not connection.read():
                torn = connection.messages.pending_bytes
                farewell = "disconnected" + (" in the middle of a message" if torn else "")
            for message in connection.messages:
                if self._session and connection is self._controller:
                    self._session.inbox.put(message)
                else:
                    self._greet(connection, decode_hello(message))
        except InputError as error:
            farewell = str(error)
        # The good messages that came before any rubbish still get their round.
        if self._session and self._session.inbox.round_is_due:
            self._session.driver.run_round()
        if farewell:
            self._drop(connection, farewell)

    def _greet(self, connection: Connection, hello: Hello) -> None:
        if self._controller:
            raise InputError("another controller is connected")
        if hello.snapshot:
            self._session = Session(hello.snapshot, hello.speed, self._publish, self._surroundings)
            self.begin_recording()
        elif not self._session:
            raise InputError("there is nothing to resume; the hello needs a snapshot")
        state = self._session.driver.core.snapshot()
        connection.send(encode_hello(Hello(state, self._session.speed)))
        self._controller = connection
        hosts = len(state.present_hosts())
        size = f"{count_text(hosts, 'host')} and {count_text(len(state.jobs), 'job')}"
        _note(f"a controller {'started' if hello.snapshot else 'resumed'} with {size}")

    def _publish(self, result: Published) -> None:
        assert self._session
        assert self._controller
        if self._recording:
            self._recording.sync()
        self._controller.send(encode_published(result))
        for error in self._session.driver.core.errors:
            _note(f"round {result.round}: {error}")

    def _drop(self, connection: Connection, why: str) -> None:
        self._connections.remove(connection)
        connection.close(why)
        if self._session and connection is self._controller:
            self._controller = None
            _note(f"lost the controller after round {self._session.driver.core.round}: {why}")
        else:
            _note(f"closed a connection: {why}")


def _note(line: str) -> None:
    _log.info(printable(line))


@contextmanager
def _signals(*numbers: signal.Signals) -> Iterator[socket.socket]:
    """A socket on which each of these signals arrives as a byte, so none interrupts a round."""
    arrivals, departures = socket.socketpair()
    with arrivals, departures:
        departures.setblocking(False)
        earlier_fd = signal.set_wakeup_fd(departures.fileno())
        earlier = {number: signal.signal(number, lambda *_: None) for number in numbers}
        try:
            yield arrivals
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
            signal.set_wakeup_fd(earlier_fd)
