"""Frames: a payload behind its kind, length and checksums."""

from enum import Enum
from struct import Struct
from zlib import crc32

from xce.model.errors import InputError

MAGIC = b"\x89XCE\r\n\x1a\n"
FORMAT_VERSION = 2
MAX_PAYLOAD_BYTES = 256 << 20

_CHECKED = Struct("<4sIQI")  # tag, payload length, number, payload checksum
_HEAD = Struct("<4sIQII")  # and the checksum of those
HEAD_BYTES = _HEAD.size


class Tag(bytes, Enum):
    HEADER = b"HEAD"
    SNAPSHOT = b"SNAP"
    ROUND = b"ROUN"
    END = b"DONE"
    HELLO = b"HELO"
    EVENTS = b"EVTS"
    PUBLISHED = b"PUBL"
    GOODBYE = b"GBYE"


def frame(tag: bytes, number: int, payload: bytes, offset: int = 0) -> bytes:
    """The checksum covers `offset`, so a frame is valid only at its own place in a file."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise too_long(len(payload))
    checked = _CHECKED.pack(tag, len(payload), number, crc32(payload))
    return checked + crc32(checked, offset).to_bytes(4, "little") + payload


def parse_head(head: bytes, offset: int = 0) -> tuple[bytes, int, int, int]:
    """The tag, payload length, number and payload checksum."""
    tag, length, number, checksum, head_checksum = _HEAD.unpack_from(head)
    if crc32(head[: _CHECKED.size], offset) != head_checksum:
        raise InputError("a frame's head fails its checksum")
    if length > MAX_PAYLOAD_BYTES:
        raise too_long(length)
    if number >> 63:
        raise InputError("a frame's number is beyond 63 bits")
    return tag, length, number, checksum


def check_payload(payload: bytes, checksum: int) -> None:
    if crc32(payload) != checksum:
        raise InputError("a frame's content fails its checksum")


def too_long(length: int) -> InputError:
    return InputError(f"a frame of {length:,} bytes is over the limit of {MAX_PAYLOAD_BYTES:,}")
