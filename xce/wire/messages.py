"""What passes between a controller and a scheduler. Each message is one frame and stands alone.

Decoding raises `InputError` for anything but a valid message of the expected kind.
"""

from collections.abc import Iterator, Sequence

from xce.model.decisions import Published
from xce.model.errors import InputError
from xce.model.events import Event
from xce.model.recordings import Snapshot
from xce.wire.decisions import decode_jobs, encode_jobs, join_decisions, split_decisions
from xce.wire.events import decode_rows, encode_rows
from xce.wire.frames import HEAD_BYTES, Tag, check_payload, frame, parse_head
from xce.wire.parts import PartTable, split_parts
from xce.wire.schema import Reader, Struct
from xce.wire.snapshots import decode_snapshot, encode_snapshot

_EVENTS = Struct("Events")
_PUBLISHED = Struct("Published")


def encode_hello(snapshot: Snapshot) -> bytes:
    """A controller's first message: the state for the scheduler to start from."""
    return frame(Tag.HELLO, snapshot.round, encode_snapshot(snapshot))


def decode_hello(message: bytes) -> Snapshot:
    last_round, payload = _open(message, Tag.HELLO)
    return decode_snapshot(payload, last_round)


def encode_events(events: Sequence[Event]) -> bytes:
    parts = PartTable()
    rows = encode_rows(events, parts)
    return frame(Tag.EVENTS, 0, _EVENTS.pack(parts.take_unsent(), rows))


def decode_events(message: bytes) -> list[Event]:
    return _EVENTS.decode(_open(message, Tag.EVENTS)[1], _read_events)


def _read_events(reader: Reader) -> list[Event]:
    parts, rows = _EVENTS.values(reader)
    return decode_rows(rows, split_parts(parts))


def encode_published(published: Published) -> bytes:
    number, time, decisions, reconstructed = published
    parts = PartTable()
    jobs, runs = split_decisions(decisions, parts)
    payload = _PUBLISHED.pack(time, reconstructed, parts.take_unsent(), encode_jobs(jobs), runs)
    return frame(Tag.PUBLISHED, number, payload)


def decode_published(message: bytes) -> Published:
    number, payload = _open(message, Tag.PUBLISHED)

    def read(reader: Reader) -> Published:
        time, reconstructed, parts, jobs, runs = _PUBLISHED.values(reader)
        decisions = join_decisions(decode_jobs(jobs), runs, split_parts(parts))
        if reconstructed > len(decisions):
            raise InputError("more decisions are marked as reconstructed than there are")
        return Published(number, time, decisions, reconstructed)

    return _PUBLISHED.decode(payload, read)


def _open(message: bytes, expected: Tag) -> tuple[int, bytes]:
    if len(message) < HEAD_BYTES:
        raise InputError("a message is cut short")
    tag, length, number, checksum = parse_head(message)
    if tag != expected:
        raise InputError(f"expected a message of kind {expected.value!r}, not {tag!r}")
    payload = message[HEAD_BYTES:]
    if len(payload) != length:
        raise InputError(f"a message has {len(payload)} bytes of content, not {length}")
    check_payload(payload, checksum)
    return number, payload


class MessageSplitter:
    """Cuts a byte stream, which arrives in any pieces, into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def pending_bytes(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def __iter__(self) -> Iterator[bytes]:
        """Take the messages that are whole. Raises `InputError` where the rubbish begins."""
        buffer = self._buffer
        while len(buffer) >= HEAD_BYTES:
            size = HEAD_BYTES + parse_head(bytes(buffer[:HEAD_BYTES]))[1]
            if len(buffer) < size:
                return
            message = bytes(buffer[:size])
            del buffer[:size]
            yield message
