"""What the targets for recordings and messages share."""

import io
import struct
from collections.abc import Iterator
from itertools import islice
from random import Random

from strategies.decoder import seeded_workload
from xce.controller.controller import Controller, play
from xce.core.core import make_core
from xce.model.events import Event
from xce.model.recordings import Header, Snapshot
from xce.normal.memory import MemoryScheduler, MemoryTransport
from xce.wire.frames import HEAD_BYTES, frame
from xce.wire.recorder import Recorder

_HEAD = struct.Struct("<4sIQ")
_ROUNDS = 4


def short_runs() -> Iterator[tuple[Snapshot, list[list[Event]], bytes]]:
    """The first rounds of some generated workloads: initial state, events and recording."""
    for index in range(8):
        controller = Controller(seeded_workload(0, index))
        scheduler = MemoryScheduler(make_core, controller.initial, MemoryTransport())
        stream = io.BytesIO()
        recorder = Recorder(stream, Header())
        scheduler.driver.record_to(recorder, {_ROUNDS // 2})
        rounds = list(islice(play(controller, scheduler), _ROUNDS))
        recorder.close()
        yield controller.initial, rounds, stream.getvalue()


def mutate(data: bytes, random: Random) -> bytes:
    """Change one value in place. Most bytes are padding, and an insertion wrecks every pointer."""
    at = random.choice([at for at, byte in enumerate(data) if byte] or [0])
    if random.random() < 0.2:
        at = min(at + random.randrange(1, 9), len(data) - 1)
    old = data[at]
    new = random.choice([0, 0, old + 1, old - 1, old ^ 1 << random.randrange(8), 255])
    return data[:at] + bytes([new % 256]) + data[at + 1 :]


def resealed(data: bytes, start: int = 0, in_file: bool = False) -> Iterator[bytes]:
    """The frames with their checksums put right, so that mutations reach what lies behind them."""
    while start + HEAD_BYTES <= len(data):
        tag, length, number = _HEAD.unpack_from(data, start)
        payload = data[start + HEAD_BYTES : start + HEAD_BYTES + length]
        yield frame(tag, number, payload, start if in_file else 0)
        start += HEAD_BYTES + length
