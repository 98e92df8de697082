"""Reading a recording, a frame at a time."""

import os
import shlex
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeVar

from xce.model.errors import InputError
from xce.model.recordings import Header, RecordedRound, Snapshot
from xce.wire.errors import (
    NotARecording,
    RecordingCutShort,
    RecordingDamaged,
    RecordingError,
    RecordingTooNew,
)
from xce.wire.frames import FORMAT_VERSION, HEAD_BYTES, MAGIC, Tag, check_payload, parse_head
from xce.wire.rounds import RoundDecoder
from xce.wire.schema import Reader, Struct
from xce.wire.snapshots import decode_host_count, decode_snapshot

E = TypeVar("E", bound=RecordingError)

_HEADER = Struct("Header")
_SCAN_BYTES = 1 << 20
_GZIP = b"\x1f\x8b"
_FOREIGN = (
    "not an XCE recording; to bring in another scheduler's capture, "
    "convert it to the JSON Lines format of docs/captures.md"
)


class SnapshotFrame:
    """Where a snapshot is. It is decoded only when loaded."""

    __slots__ = ("_payload", "_reader", "offset", "round")

    def __init__(
        self, reader: "RecordingReader", last_round: int, offset: int, payload: bytes | None = None
    ) -> None:
        self.round = last_round  # the last round that ran
        self.offset = offset
        self._reader = reader
        self._payload = payload

    def __repr__(self) -> str:
        return f"SnapshotFrame(round={self.round}, offset={self.offset})"

    def load(self) -> Snapshot:
        return self._reader._load(self, self._payload)


class RecordingReader:
    """An iterator over a recording's snapshots and rounds, of which the first is a snapshot.

    It reads nothing beyond the frame that it yields, so it can follow a file that is being written.
    Only `snapshots` and `seek` need a stream that can seek. It ends, or raises a `RecordingError`,
    and does the same again until `seek` is called.
    """

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.name = name
        self._stream = stream
        self._offset = 0  # of the next frame
        self._consumed = 0  # where the stream is, from the start of the recording
        self._last_round: int | None = None
        self._rounds: RoundDecoder | None = None
        self._stop: Exception | None = None
        self.header = self._read_header()

    def __iter__(self) -> "RecordingReader":
        return self

    def __next__(self) -> RecordedRound | SnapshotFrame:
        if self._stop is None:
            try:
                item = self._read_item()
            except (RecordingError, StopIteration) as stop:
                self._stop = stop
            except InputError as error:
                self._stop = self._error(RecordingDamaged, str(error))
            else:
                self._offset, self._last_round = self._consumed, item.round
                return item
        raise self._stop

    def snapshots(self, first_byte: int = 0, stop_byte: int = sys.maxsize) -> list[SnapshotFrame]:
        """Each whole snapshot that begins in these bytes, found by its tag. Iteration stays put."""
        found: list[tuple[int, int, int]] = []
        with self._detour(first_byte):
            origin = self._stream.tell() - first_byte
            start = first_byte  # of `window` in the recording
            window = b""
            unread = stop_byte - first_byte + HEAD_BYTES - 1
            while chunk := self._stream.read(min(_SCAN_BYTES, unread)):
                unread -= len(chunk)
                kept = window[1 - HEAD_BYTES :]
                start += len(window) - len(kept)
                window = kept + chunk
                found += _snapshot_heads(window, start)
            size = self._stream.seek(0, os.SEEK_END) - origin
        return [SnapshotFrame(self, number, at) for number, at, end in found if end <= size]

    def seek(self, frame: SnapshotFrame) -> None:
        """Go on from this snapshot, which is the next item."""
        self._stream.seek(frame.offset - self._consumed, os.SEEK_CUR)
        self._offset = self._consumed = frame.offset
        self._last_round, self._rounds, self._stop = frame.round, None, None

    def _read_header(self) -> Header:
        magic = self._stream.read(len(MAGIC))
        if not magic:
            raise NotARecording("the file is empty", self.name)
        if not MAGIC.startswith(magic):
            if magic[:4] == MAGIC[:4] or self._stream.read(4) == Tag.HEADER:
                raise self._error(RecordingDamaged, "its signature is altered")
            if magic.startswith(_GZIP):
                raise NotARecording("the file is compressed; unpack it with gunzip", self.name)
            raise NotARecording(_advice(magic, self.name), self.name)
        self._offset = self._consumed = len(magic)
        try:
            tag, version, payload = self._read_frame()
            if tag != Tag.HEADER or not version:
                raise InputError("the header is missing")
            if version > FORMAT_VERSION:
                cause = (
                    f"format version {version} is newer than {FORMAT_VERSION}; upgrade to read it"
                )
                raise RecordingTooNew(cause, self.name)
            header = _HEADER.decode(payload, _header_from)
        except RecordingError:
            raise
        except InputError as error:
            raise self._error(RecordingDamaged, str(error)) from None
        self._offset = self._consumed
        return header

    def _read_item(self) -> RecordedRound | SnapshotFrame:
        tag, number, payload = self._read_frame()
        last = self._last_round
        if tag == Tag.ROUND and self._rounds and last is not None:
            if number != last + 1:
                raise InputError(f"round {number} follows round {last}")
            return self._rounds.decode(payload, number)
        if tag == Tag.SNAPSHOT:
            if last not in (None, number):
                raise InputError(f"a snapshot of round {number} follows round {last}")
            self._rounds = RoundDecoder(decode_host_count(payload))
            return SnapshotFrame(self, number, self._offset, payload)
        if not self._rounds:
            raise InputError("the first snapshot is missing")
        if tag != Tag.END:
            raise InputError(f"unknown kind of frame {tag!r}")
        if number != last:
            raise InputError(f"the end record of round {number} follows round {last}")
        self._offset = self._consumed
        if self._stream.read(1):
            self._consumed += 1
            raise InputError("there are bytes after the end record")
        raise StopIteration

    def _read_frame(self) -> tuple[bytes, int, bytes]:
        offset = self._consumed
        head = self._stream.read(HEAD_BYTES)
        self._consumed += len(head)
        if len(head) < HEAD_BYTES:
            where = "in the middle of a frame" if head else "before its end record"
            raise self._error(RecordingCutShort, where)
        tag, length, number, checksum = parse_head(head, offset)
        payload = self._read_payload(length)
        self._consumed += len(payload)
        if len(payload) < length:
            raise self._error(RecordingCutShort, "in the middle of a frame")
        check_payload(payload, checksum)
        return tag, number, payload

    def _read_payload(self, length: int) -> bytes:
        """Memory goes by the bytes that are there, not by the length that a frame claims."""
        if length <= _SCAN_BYTES:
            return self._stream.read(length)
        blocks = []
        while block := self._stream.read(min(length, _SCAN_BYTES)):
            blocks.append(block)
            length -= len(block)
        return b"".join(blocks)

    def _load(self, frame: SnapshotFrame, payload: bytes | None) -> Snapshot:
        try:
            if payload is None:
                with self._detour(frame.offset):
                    _, length, _, checksum = parse_head(self._stream.read(HEAD_BYTES), frame.offset)
                    payload = self._read_payload(length)
                check_payload(payload, checksum)
            return decode_snapshot(payload, frame.round)
        except InputError as error:
            raise _placed(
                RecordingDamaged, str(error), self.name, frame.offset, frame.round
            ) from None

    @contextmanager
    def _detour(self, offset: int) -> Iterator[None]:
        position = self._stream.tell()
        self._stream.seek(position - self._consumed + offset)
        try:
            yield
        finally:
            self._stream.seek(position)

    def _error(self, kind: type[E], detail: str) -> E:
        return _placed(kind, detail, self.name, self._offset, self._last_round)


def _header_from(reader: Reader) -> Header:
    origin, has_pends, skipped, skipped_from, foreign_policy, waives = _HEADER.values(reader)
    return Header(origin, has_pends, tuple(skipped), skipped_from, foreign_policy, tuple(waives))


def _advice(start: bytes, name: str) -> str:
    """For a file that is no recording: the command that makes one of it."""
    path = os.path.join(os.curdir, name) if name.startswith("-") else name
    stem, suffix = os.path.splitext(path)
    made = f"{stem}.replay" if suffix != ".replay" else f"{stem}.imported.replay"
    if suffix == ".jsonl" or start.removeprefix(BOM_UTF8).lstrip().startswith(b"{"):
        command = ["xce", "import", path, "-o", made]
        return f"a capture is not yet a recording; make one with `{shlex.join(command)}`"
    if suffix == ".toml":
        command = ["xce", "run", path, "--record", made]
        return f"a workload is not yet a recording; make one with `{shlex.join(command)}`"
    return _FOREIGN


def _placed(kind: type[E], detail: str, name: str, offset: int, last_round: int | None) -> E:
    state = "was cut short" if kind is RecordingCutShort else "is damaged:"
    after = f"after round {last_round}" if last_round else "before any round"
    error = kind(f"the recording {state} {detail}", f"{name}: byte {offset}, {after}")
    error.offset, error.last_round = offset, last_round
    return error


def _snapshot_heads(window: bytes, start: int) -> Iterator[tuple[int, int, int]]:
    """The round, offset and end of each snapshot whose head lies whole in this window."""
    at = window.find(Tag.SNAPSHOT)
    while 0 <= at <= len(window) - HEAD_BYTES:
        with suppress(InputError):  # the tag's letters, in a name or a mask
            _, length, number, _ = parse_head(window[at : at + HEAD_BYTES], start + at)
            yield number, start + at, start + at + HEAD_BYTES + length
        at = window.find(Tag.SNAPSHOT, at + 1)
