"""One run of a workload, or a stretch of one, and the work that its properties share."""

from collections.abc import Collection, Iterable
from functools import cached_property
from io import BytesIO
from typing import TypeAlias

from harness.reference.sightings import Sighting
from harness.targets.builtin import BuiltinReplay
from harness.targets.pair import Targets
from harness.targets.seam import LiveRound, ReplayRound
from harness.targets.watchdog import Rounds, Watchdog
from xce.model.observations import Observation
from xce.model.recordings import Header, RecordedRound, Snapshot
from xce.wire.reader import RecordingReader
from xce.wire.recorder import Recorder
from xce.workload.values import Probes

Frame: TypeAlias = Snapshot | RecordedRound

LIVE, SIM = "normal driver", "sim driver"


class Trial:
    def __init__(
        self,
        targets: Targets,
        watchdog: Watchdog,
        names: Collection[str],
        probes: Probes,
        initial: Snapshot,
        live: Rounds[LiveRound],
        recording: bytes,
        is_sample: bool = False,
    ) -> None:
        self.targets = targets
        self.watchdog = watchdog
        self.names = names  # of the properties that will be checked
        self.probes = probes
        self.initial = initial  # the state before the first of `live`
        self.live = live
        self.recording = recording
        self.is_sample = is_sample
        self.noticed: set[Sighting] = set()
        self.policy_rounds: int | None = None  # where the reference model could not afford all
        self.may_wait = True  # for the second process to start
        self.deferred = False  # so that it had no turn
        self._output = BytesIO()

    @cached_property
    def replayed(self) -> Rounds[ReplayRound]:
        """The recording through the replay target."""
        wanted = any(name in self.names for name in ("fixed-point", "non-interference"))
        output = self._output if wanted else None
        return self.watchdog.run(SIM, self.targets.replay.replay(BytesIO(self.recording), output))

    @property
    def output(self) -> bytes:
        """What that replay wrote as `--sim-output`."""
        self.live.whole()
        self.replayed.whole()
        return self._output.getvalue()

    @cached_property
    def baseline(self) -> list[Observation]:
        """What our own sim driver saw in that replay."""
        self.live.whole()
        return [observation(replayed) for replayed in self.replayed]

    @cached_property
    def frames(self) -> list[Frame]:
        """The recording as values. The first is a snapshot."""
        self.live.whole()
        return self.watchdog.run("reader", decoded(self.recording)).whole()

    def replay(
        self, recording: bytes, output: BytesIO | None = None, after_round: int | None = None
    ) -> Rounds[ReplayRound]:
        """Another replay by our own sim driver."""
        target = BuiltinReplay(self.targets.build)
        return self.watchdog.run(SIM, target.replay(BytesIO(recording), output, after_round))


def observation(replayed: ReplayRound) -> Observation:
    assert isinstance(replayed.seen, Observation)
    return replayed.seen


def decoded(recording: bytes) -> Iterable[Frame]:
    for frame in RecordingReader(BytesIO(recording), "the recording"):
        yield frame if isinstance(frame, RecordedRound) else frame.load()


def encoded(frames: Iterable[Frame], origin: str) -> bytes:
    stream = BytesIO()
    recorder = Recorder(stream, Header(origin))
    for frame in frames:
        if isinstance(frame, RecordedRound):
            recorder.round(frame)
        else:
            recorder.snapshot(frame)
    recorder.close()
    return stream.getvalue()
