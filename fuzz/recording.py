"""Recordings whose checksums hold: whatever is accepted replays, and so does the sim's output."""

import io
from pathlib import Path

from fuzz._recordings import mutate as mutate
from fuzz._recordings import resealed, short_runs
from xce.core.core import make_core
from xce.model.errors import InputError
from xce.model.recordings import RecordedRound
from xce.sim.replay import Replay
from xce.wire.frames import MAGIC
from xce.wire.reader import RecordingReader

_EVERY_VALUE = Path(__file__).parent.parent / "tests/fixtures/v1/every-value.replay"

SEEDS = [_EVERY_VALUE.read_bytes(), *(recording for _, _, recording in short_runs())]


def check(data: bytes) -> None:
    recording = MAGIC + b"".join(resealed(data, len(MAGIC), in_file=True))
    reader = RecordingReader(io.BytesIO(recording), "input")
    for snapshot in reader.snapshots():
        make_core(snapshot.load())
    output = io.BytesIO()
    own = [replayed.observation.decisions for replayed in Replay(make_core, reader, output)]
    assert _decisions_in(output.getvalue()) == own


def _decisions_in(recording: bytes) -> list[object]:
    decisions: list[object] = []
    try:
        for item in RecordingReader(io.BytesIO(recording), "output"):
            if isinstance(item, RecordedRound):
                decisions.append(item.decisions)
            else:
                item.load()
    except InputError as error:
        raise AssertionError("the sim's own output is refused") from error
    return decisions
