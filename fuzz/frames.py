"""Frames as they come, in a file and on a socket."""

import io
from contextlib import suppress

from fuzz._recordings import short_runs
from xce.model.errors import InputError
from xce.wire.frames import MAGIC, Tag
from xce.wire.messages import MessageSplitter, encode_events, encode_goodbye
from xce.wire.reader import RecordingReader

SEEDS = [recording for _, _, recording in short_runs()]
WORDS = [MAGIC, *(tag.value for tag in Tag), encode_events([]), encode_goodbye("why")]


def check(data: bytes) -> None:
    splitter = MessageSplitter()
    splitter.feed(data)
    with suppress(InputError):
        assert b"".join(splitter) == data[: len(data) - splitter.pending_bytes]
    reader = RecordingReader(io.BytesIO(data), "input")
    for snapshot in reversed(reader.snapshots()):
        snapshot.load()
    for _ in reader:
        pass
