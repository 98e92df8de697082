"""Writing a recording."""

from typing import BinaryIO

from xce.model.recordings import Header, RecordedRound, Snapshot
from xce.wire.frames import FORMAT_VERSION, MAGIC, Tag, frame
from xce.wire.rounds import RoundEncoder
from xce.wire.schema import Struct
from xce.wire.snapshots import encode_snapshot

_HEADER = Struct("Header")


class Recorder:
    """Takes a snapshot, then consecutive rounds with snapshots between them at will.

    Each call writes whole frames, and their bytes depend on nothing but the values given. Flushing
    and closing the stream are the caller's business.
    """

    def __init__(self, stream: BinaryIO, header: Header) -> None:
        self._stream = stream
        self._rounds = RoundEncoder()
        self._last_round = 0
        self._offset = len(MAGIC)
        stream.write(MAGIC)
        payload = _HEADER.encode(
            origin=header.origin,
            hasPends=header.has_pends,
            skipped=[*header.skipped],
            skippedFrom=header.skipped_from,
            foreignPolicy=header.foreign_policy,
            waives=[*header.waives],
        )
        self._write(Tag.HEADER, FORMAT_VERSION, payload)

    def snapshot(self, snapshot: Snapshot) -> None:
        self._write(Tag.SNAPSHOT, snapshot.round, encode_snapshot(snapshot))
        self._rounds = RoundEncoder(snapshot.tuning)
        self._last_round = snapshot.round

    def round(self, recorded: RecordedRound) -> None:
        self._write(Tag.ROUND, recorded.round, self._rounds.encode(recorded))
        self._last_round = recorded.round

    def close(self) -> None:
        """Write the end record, without which a recording counts as cut short."""
        self._write(Tag.END, self._last_round, b"")

    def _write(self, tag: Tag, number: int, payload: bytes) -> None:
        data = frame(tag, number, payload, self._offset)
        self._stream.write(data)
        self._offset += len(data)
