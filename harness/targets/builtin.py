"""Our own two drivers as targets."""

from collections.abc import Generator
from typing import BinaryIO

from harness.faults.planting import Build
from harness.targets.seam import LiveRound, LiveTarget, ReplayRound, ReplayTarget
from xce.controller.controller import Controller, play
from xce.model.decisions import Published
from xce.model.recordings import Header
from xce.normal.memory import EncodedTransport, MemoryScheduler
from xce.sim.replay import Replay
from xce.wire.reader import RecordingReader
from xce.wire.recorder import Recorder
from xce.workload.values import Workload

_HEADER = Header(origin="xce check")


class BuiltinLive(LiveTarget):
    streams = True

    def __init__(self, build: Build) -> None:
        self.build = build

    def play(self, workload: Workload, recording: BinaryIO) -> Generator[LiveRound, None, None]:
        """Decisions are as the controller heard them, and usage is as the core has it."""
        controller, transport = Controller(workload), EncodedTransport()
        scheduler = MemoryScheduler(
            self.build.live_core, controller.initial, transport, self.build.normal_driver
        )
        recorder = Recorder(recording, _HEADER)
        scheduler.driver.record_to(recorder, frozenset(workload.probes.snapshots))
        observe = scheduler.driver.observe
        for events in play(controller, scheduler):
            seen = observe()
            if transport.result != seen[: len(Published._fields)]:
                seen = seen._replace(**transport.result._asdict())
            yield LiveRound(events, seen)
        recorder.close()


class BuiltinReplay(ReplayTarget):
    streams = True

    def __init__(self, build: Build) -> None:
        self.build = build

    def replay(
        self, recording: BinaryIO, output: BinaryIO | None = None, after_round: int | None = None
    ) -> Generator[ReplayRound, None, None]:
        """With `after_round`, begin at the snapshot that was taken after that round."""
        reader = RecordingReader(recording, str(getattr(recording, "name", "the recording")))
        if after_round is not None:
            reader.seek(next(s for s in reader.snapshots() if s.round == after_round))
        for replayed in Replay(self.build.sim_core, reader, output, self.build.sim_driver):
            yield ReplayRound(replayed.observation, replayed.mismatch, replayed.recorded)
