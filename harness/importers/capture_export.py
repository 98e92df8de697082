"""A recording as a JSON Lines capture, from which `import_capture` gets the same frames back."""

from collections.abc import Iterator
from functools import lru_cache
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import BinaryIO

from harness.jsonl.fields import Message, line_bytes
from harness.jsonl.writing import decision_message, event_message, round_message, snapshot_messages
from xce.model.events import follow_hosts
from xce.model.hostsets import HostOrder
from xce.model.plain import plain_outcome
from xce.model.recordings import Header, RecordedRound
from xce.wire.errors import RecordingCutShort
from xce.wire.reader import RecordingReader
from xce.workload.formats import FormatNeeds
from xce.workload.notes import cut_note, skipped_notes

_BYTES_IN_MEMORY = 16 << 20


def export_capture(reader: RecordingReader, out: BinaryIO) -> tuple[str, ...]:
    """Write the capture, and give notes. One that was cut short gets no end line."""
    notes: tuple[str, ...] = skipped_notes(reader.header)
    needs = FormatNeeds()
    needs.is_new = bool(notes or reader.header.foreign_policy or reader.header.waives)
    with SpooledTemporaryFile(_BYTES_IN_MEMORY) as rest:  # the first line depends on all of it
        try:
            for message in _messages(reader, needs):
                rest.write(line_bytes(message))
        except RecordingCutShort as error:
            notes += (cut_note(error, reader.name),)
        out.write(line_bytes(first_message(reader.header, needs.format())))
        rest.seek(0)
        copyfileobj(rest, out)
    return notes


def first_message(header: Header, version: int) -> Message:
    # `writer` tells this file, which may be replaced, from a scheduler's own capture.
    message: Message = {
        "type": "capture",
        "format": version,
        "origin": header.origin,
        "pends": header.has_pends,
    }
    if header.skipped:
        message |= {"skipped": header.skipped, "skipped_from": header.skipped_from}
    if header.foreign_policy:
        message["policy"] = "own"
    if header.waives:
        message["waives"] = header.waives
    return message | {"writer": "xce"}


def _messages(reader: RecordingReader, needs: FormatNeeds) -> Iterator[Message]:
    hosts = HostOrder()  # a place is never used again, so an expanded outcome stays good
    expanded = lru_cache(maxsize=256)(lambda outcome: plain_outcome(outcome, hosts.names))
    for frame in reader:
        if not isinstance(frame, RecordedRound):
            snapshot = frame.load()
            hosts = snapshot.host_order()
            needs.take_snapshot(snapshot)
            yield from snapshot_messages(snapshot)
            continue
        needs.take(frame.events)
        needs.take_decisions(frame.decisions)
        follow_hosts(hosts, frame.events)
        for event in frame.events:
            yield event_message(event, hosts.names)
        digest = {} if frame.digest is None else {"digest": frame.digest}
        yield round_message(frame.round, frame.time) | digest
        for job, outcome in frame.decisions:
            yield decision_message((job, expanded(outcome)))
    yield {"type": "end"}
