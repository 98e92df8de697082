"""The daemon's socket and its connections. Neither waits, so no peer can hold the daemon up."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xce.model.errors import InputError
from xce.wire.messages import MessageSplitter, encode_goodbye

MAX_UNSENT_BYTES = 64 << 20
_READ_BYTES = 1 << 18


class Connection:
    def __init__(self, peer: socket.socket) -> None:
        peer.setblocking(False)
        self.socket = peer
        self.messages = MessageSplitter()
        self.unsent = bytearray()

    def fileno(self) -> int:
        return self.socket.fileno()

    def read(self) -> bool:
        """Add what has arrived to `messages`, and say whether the peer is still there."""
        if len(self.unsent) > MAX_UNSENT_BYTES:
            raise InputError(f"over {MAX_UNSENT_BYTES >> 20} MB of decisions are unread")
        try:
            data = self.socket.recv(_READ_BYTES)
        except BlockingIOError:
            return True
        except ConnectionError:
            return False
        self.messages.feed(data)
        return bool(data)

    def send(self, message: bytes = b"") -> None:
        """Send as much as the peer takes now, and keep the rest for the next call."""
        self.unsent += message
        try:
            del self.unsent[: self.socket.send(self.unsent)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self.unsent.clear()  # `read` reports it, after the messages that came first

    def close(self, why: str) -> None:
        with self.socket, suppress(OSError):
            self.send(encode_goodbye(why))


@contextmanager
def listening(path: Path) -> Iterator[socket.socket]:
    """Listen at `path`, taking the place of nothing but a socket that a dead process left."""
    with socket.socket(socket.AF_UNIX) as listener:
        # A chmod after the bind would leave a moment in which anyone could connect.
        umask = os.umask(0o177)
        try:
            _remove_if_stale(path)
            listener.bind(str(path))
        except OSError as error:
            raise InputError(error.strerror or str(error), str(path)) from None
        finally:
            os.umask(umask)
        bound = path.lstat()
        try:
            listener.listen()
            listener.setblocking(False)
            yield listener
        finally:
            with suppress(FileNotFoundError):
                if os.path.samestat(path.lstat(), bound):
                    path.unlink()


def _remove_if_stale(path: Path) -> None:
    if not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_socket():
        raise InputError("this exists and is not a socket", str(path))
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            path.unlink()
            return
        except BlockingIOError:
            pass  # its listener is alive, with a full backlog
    raise InputError("another process is listening here", str(path))
