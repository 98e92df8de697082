"""Our own two drivers as targets."""

from collections.abc import Callable, Generator, Sequence
from typing import BinaryIO

from harness.faults.planting import Build
from harness.targets.restarts import Restarts
from harness.targets.seam import (
    LiveRound,
    LiveTarget,
    ReplayRound,
    ReplayTarget,
    Sequel,
    all_rounds,
)
from xce.controller.controller import Controller
from xce.model.decisions import Published, quickly
from xce.model.events import AddHost, Event, UpdateHost
from xce.model.recordings import Header, RecordedRound, Snapshot
from xce.normal.memory import EncodedTransport, MemoryScheduler, MemoryTransport
from xce.sim.replay import Replay
from xce.sim.snapshot_check import WrongSnapshot
from xce.wire.reader import RecordingReader
from xce.wire.recorder import Recorder
from xce.wire.snapshots import decode_snapshot, encode_snapshot
from xce.workload.values import Workload

_HEADER = Header(origin="xce check")
_PUBLISHED = len(Published._fields)  # with which an observation begins
_REPORTS = {AddHost, UpdateHost}  # where 1 and true differ, though Python finds them equal


class TappedRound(LiveRound):
    """With what went into the codecs during the round, for `encoding`."""

    messages: Sequence[tuple[object, object]] = ()  # as encoded and as decoded, if they may differ
    recorded: RecordedRound | None = None
    snapshots: Sequence[Snapshot] = ()


class _TappedTransport(EncodedTransport):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[tuple[object, object]] = []

    def carry_events(self, events: Sequence[Event]) -> Sequence[Event]:
        arrived = super().carry_events(events)
        if arrived != events or not _REPORTS.isdisjoint(map(type, events)):
            self.messages.append((events, arrived))
        return arrived

    def publish(self, result: Published) -> None:
        super().publish(result)
        if self.result == result:
            self.result = result  # which later comparisons know at a glance
        else:
            self.messages.append((result, self.result))


class _TappedRecorder(Recorder):
    last_round: RecordedRound | None = None
    snapshots: Sequence[Snapshot] = ()

    def round(self, recorded: RecordedRound) -> None:
        self.last_round = recorded
        super().round(recorded)

    def snapshot(self, snapshot: Snapshot) -> None:
        self.snapshots = *self.snapshots, snapshot
        super().snapshot(snapshot)


class Restartable(MemoryScheduler):
    """Our scheduler, which recovers from nothing but the bytes of its own snapshot."""

    def __init__(
        self,
        build: Build,
        initial: Snapshot,
        transport: MemoryTransport,
        restarts: Restarts | None = None,
    ) -> None:
        super().__init__(build.live_core, initial, transport, build.normal_driver)
        self._build, self._restarts = build, restarts

    def round(self, now: int, before: list[Event], during: list[Event]) -> Published:
        if self._restarts and self._restarts.is_due(during):
            self.restart()
        return super().round(now, before, during)

    def restart(self) -> None:
        build, old = self._build, self.driver
        saved = decode_snapshot(encode_snapshot(old.core.snapshot()), old.core.round)
        self.driver = build.normal_driver(build.live_core, saved, old.transport, old.clock)


class BuiltinLive(LiveTarget):
    streams = True

    def __init__(self, build: Build) -> None:
        self.build = build

    def play(
        self, workload: Workload, recording: BinaryIO, sequel: Sequel = ()
    ) -> Generator[LiveRound, None, None]:
        """Decisions are as the controller heard them, and usage is as the core has it."""
        controller, transport = Controller(workload), _TappedTransport()
        scheduler = Restartable(self.build, controller.initial, transport, self.restarts)
        recorder = _TappedRecorder(recording, _HEADER) if self.is_replayed else None
        if recorder:
            scheduler.driver.record_to(recorder, frozenset(workload.probes.snapshots))
        for events in all_rounds(controller, scheduler, sequel):
            seen = scheduler.driver.observe()
            if transport.result != seen[:_PUBLISHED]:
                seen = seen._replace(**transport.result._asdict())
            played = quickly(TappedRound, (events, seen))
            if transport.messages:
                played.messages, transport.messages = transport.messages, []
            if recorder:
                played.recorded = recorder.last_round
                if recorder.snapshots:
                    played.snapshots, recorder.snapshots = recorder.snapshots, ()
            yield played
        if recorder:
            recorder.close()


class BuiltinReplay(ReplayTarget):
    streams = True
    on_wrong_snapshot: Callable[[WrongSnapshot], None] | None = None  # set it to check snapshots

    def __init__(self, build: Build) -> None:
        self.build = build

    def replay(
        self, recording: BinaryIO, output: BinaryIO | None = None, after_round: int | None = None
    ) -> Generator[ReplayRound, None, None]:
        """With `after_round`, begin at the snapshot that was taken after that round."""
        reader = RecordingReader(recording, str(getattr(recording, "name", "the recording")))
        if after_round is not None:
            reader.seek(next(s for s in reader.snapshots() if s.round == after_round))
        replay = Replay(self.build.sim_core, reader, output, self.build.sim_driver)
        replay.on_wrong_snapshot = self.on_wrong_snapshot
        for recorded, seen, _, mismatch in replay:
            yield quickly(ReplayRound, (seen, mismatch, recorded))
