"""The daemon's end of a connection. It never waits, so no peer can hold the daemon up."""

import socket
from contextlib import suppress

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
