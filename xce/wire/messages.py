"""What passes between a controller and a scheduler. Each message is one frame and stands alone.

Decoding raises `InputError` for anything but a valid message of the expected kind.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xce.model.decisions import Published, quickly
from xce.model.errors import InputError
from xce.model.events import Event
from xce.model.recordings import Snapshot
from xce.wire.decisions import decode_jobs, encode_jobs, join_decisions, split_decisions
from xce.wire.events import decode_rows, encode_rows
from xce.wire.frames import HEAD_BYTES, Tag, check_payload, frame, parse_head
from xce.wire.interning import PartTable, split_parts
from xce.wire.schema import Reader, Struct
from xce.wire.snapshots import decode_snapshot, encode_snapshot

MAX_SPEED = 10**9

_HELLO = Struct("Hello")
_GOODBYE = Struct("Goodbye")
_EVENTS = Struct("Events")
_PUBLISHED = Struct("Published")


class Hello(NamedTuple):
    """A controller's first message, and the scheduler's answer with the state that it is in."""

    snapshot: Snapshot | None  # the state to start from; none to resume
    speed: float = 1.0  # of the scheduler's clock, against the wall clock


def check_speed(speed: float) -> None:
    if not 0 < speed <= MAX_SPEED:
        raise InputError(f"the speed must be above 0 and at most {MAX_SPEED:,}, not {speed:g}")


def encode_hello(hello: Hello) -> bytes:
    snapshot, speed = hello
    payload = _HELLO.encode(snapshot=encode_snapshot(snapshot) if snapshot else b"", speed=speed)
    return frame(Tag.HELLO, snapshot.round if snapshot else 0, payload)


def decode_hello(message: bytes) -> Hello:
    last_round, payload = _open(message, Tag.HELLO)
    snapshot, speed = _HELLO.decode(payload, lambda reader: tuple(_HELLO.values(reader)))
    check_speed(speed)
    if last_round >> 62:
        raise InputError(f"round {last_round} leaves too few to come")
    return Hello(decode_snapshot(snapshot, last_round) if snapshot else None, speed)


def encode_goodbye(why: str) -> bytes:
    return frame(Tag.GOODBYE, 0, _GOODBYE.encode(why=why))


def decode_goodbye(message: bytes) -> str:
    return _GOODBYE.decode(_open(message, Tag.GOODBYE)[1], lambda reader: str(reader.why))


def encode_events(events: Sequence[Event], held: bool = False) -> bytes:
    """Held events start no round: they wait for the one that a later message starts."""
    parts = PartTable()
    rows = encode_rows(events, parts)
    return frame(Tag.EVENTS, held, _EVENTS.pack(parts.take_unsent(), rows))


def is_held(message: bytes) -> bool:
    return bool(parse_head(message)[2])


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
        return quickly(Published, (number, time, decisions, reconstructed))

    return _PUBLISHED.decode(payload, read)


def _open(message: bytes, expected: Tag) -> tuple[int, bytes]:
    if len(message) < HEAD_BYTES:
        raise InputError("a message is cut short")
    tag, length, number, checksum = parse_head(message)
    if tag != expected:
        raise InputError(
            f"expected a message of kind {expected.decode()!a}, not {tag.decode('latin-1')!a}"
        )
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
