"""A recording as a JSON Lines capture, from which `import_capture` gets the same frames back."""

from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO

from harness.jsonl import FORMAT
from harness.jsonl.fields import Message, line_bytes
from harness.jsonl.writing import decision_message, event_message, round_message, snapshot_messages
from xce.model.events import AddHost
from xce.model.plain import plain_outcome
from xce.model.recordings import RecordedRound
from xce.wire.errors import RecordingCutShort
from xce.wire.reader import RecordingReader
from xce.workload.notes import cut_note


def export_capture(reader: RecordingReader, out: BinaryIO) -> tuple[str, ...]:
    """Write the capture, and give notes. One that was cut short gets no end line."""
    try:
        out.writelines(map(line_bytes, _messages(reader)))
    except RecordingCutShort as error:
        return (cut_note(error, reader.name),)
    return ()


def _messages(reader: RecordingReader) -> Iterator[Message]:
    origin, has_pends = reader.header[:2]
    # `writer` tells this file, which may be replaced, from a scheduler's own capture.
    yield {
        "type": "capture",
        "format": FORMAT,
        "origin": origin,
        "pends": has_pends,
        "writer": "xce",
    }
    hosts: list[str] = []  # none is ever removed, so an expanded outcome stays good
    expanded = lru_cache(maxsize=256)(lambda outcome: plain_outcome(outcome, hosts))
    for frame in reader:
        if not isinstance(frame, RecordedRound):
            snapshot = frame.load()
            hosts = [host.name for host in snapshot.hosts]
            yield from snapshot_messages(snapshot)
            continue
        for event in frame.events:
            if isinstance(event, AddHost) and event.host.name not in hosts:
                hosts.append(event.host.name)
            yield event_message(event, hosts)
        digest = {} if frame.digest is None else {"digest": frame.digest}
        yield round_message(frame.round, frame.time) | digest
        for job, outcome in frame.decisions:
            yield decision_message((job, expanded(outcome)))
    yield {"type": "end"}
