"""One run of a workload, or a window of one, and the work that its properties share."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from typing import TYPE_CHECKING, TypeAlias

from harness.properties.auditor import Auditor
from harness.properties.comparison import compare_runs, false_mismatch
from harness.properties.verdicts import Finding, Verdict
from harness.reference.effort import Effort
from harness.targets.builtin import BuiltinReplay
from harness.targets.pair import Targets
from harness.targets.replay_options import ReplayOptions
from harness.targets.seam import Field, LiveRound, ReplayRound, Seen
from harness.targets.watchdog import Rounds, Watchdog
from xce.model.errors import InputError
from xce.model.observations import Observation
from xce.model.recordings import Header, RecordedRound, Snapshot
from xce.sim.driver import SimDriver
from xce.wire.frames import HEAD_BYTES, MAGIC, Tag, parse_head
from xce.wire.frames import frame as framed
from xce.wire.reader import RecordingReader
from xce.wire.recorder import Recorder
from xce.workload.values import Probes, Workload

if TYPE_CHECKING:
    from harness.properties.reruns import Comparison

Frame: TypeAlias = Snapshot | RecordedRound

LIVE, SIM = "normal driver", "sim driver"

_LARGE_ITEMS = 500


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
    ) -> None:
        self.targets = targets
        self.watchdog = watchdog
        self.names = names  # of the properties that will be checked
        self.probes = probes
        self.initial = initial  # the state before the first of `live`
        self.live = live
        self.recording = recording
        self.workload: Workload | None = None  # unless this is a window
        self.model_effort = Effort()
        self.policy_rounds: int | None = None  # where the reference model could not afford all
        self.may_wait = True  # for the second process to start
        # Plays the workload again, with whose run that is. A window cannot.
        self.play: Callable[[Targets, str], Trial] | None = None
        self.reruns: dict[str, tuple[Comparison, Trial]] = {}  # second runs, by their property
        self.auditor: Auditor | None = None  # which followed the run as it was played
        self._output = BytesIO()

    @property
    def drain_rounds(self) -> range:
        """They follow `live`. Only a recording in a target's own format still holds them."""
        drain = self.auditor and self.auditor.drain
        return drain.rounds if drain else range(0)

    def audited(self, name: str) -> Verdict:
        """The verdict of `accounting`, `legality` or `progress`."""
        if not (self.auditor and name in self.auditor.verdicts):
            self.auditor = Auditor(self.initial, self.targets, {name, *self.names})
            for played in self.live.done:
                self.auditor.follow(played)
        return self.auditor.verdict(name, self.live.failure)

    @property
    def is_large(self) -> bool:
        """Whether each copy of its state costs enough to do without some."""
        return len(self.initial.hosts) + len(self.initial.jobs) > _LARGE_ITEMS

    @cached_property
    def replayed(self) -> Rounds[ReplayRound]:
        """The recording through the replay target."""
        assert self.targets.replay
        wanted = any(name in self.names for name in ("fixed-point", "non-interference"))
        output = self._output if wanted else None
        rounds = self.watchdog.run(SIM, self.targets.replay.replay(BytesIO(self.recording), output))
        if not self.targets.live.native and (drained := self.drain_rounds):
            del rounds.done[drained.start - 1 : drained.stop - 1]
        return rounds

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

    @cached_property
    def header(self) -> Header:
        return RecordingReader(BytesIO(self.recording), "the recording").header

    @cached_property
    def rounds(self) -> list[RecordedRound]:
        return [frame for frame in self.frames if isinstance(frame, RecordedRound)]

    @cached_property
    def snapshots(self) -> list[Snapshot]:
        """The recorded ones. If there is only the first, the sim takes another half way."""
        recorded = [frame for frame in self.frames if isinstance(frame, Snapshot)]
        if recorded[1:] or not self.rounds[1:]:
            return recorded
        return [recorded[0], self._taken_after(recorded[0], len(self.rounds) // 2)]

    def _taken_after(self, first: Snapshot, count: int) -> Snapshot:
        """The sim's own snapshot, so many rounds into the recording."""

        def steps() -> Iterator[Snapshot]:
            driver = self.driver(first)
            for each in self.rounds[:count]:
                driver.run_round(each)
                yield first  # so that the watchdog sees progress
            yield driver.core.snapshot()

        return self.watchdog.run(SIM, steps()).whole()[-1]

    def after(self, snapshot: Snapshot) -> slice:
        """The part of `rounds` or `baseline` that follows a snapshot."""
        return slice(snapshot.round - self.initial.round, None)

    def driver(self, snapshot: Snapshot) -> SimDriver:
        build = self.targets.build
        return build.sim_driver(build.sim_core, snapshot, self.header.has_pends)

    # Varied replays, by whichever sim driver is under test

    @property
    def has_our_sim(self) -> bool:
        return isinstance(self.targets.replay, BuiltinReplay)

    @cached_property
    def full_replay(self) -> list[Seen]:
        self.live.whole()
        return [replayed.seen for replayed in self.replayed]

    @property
    def starts(self) -> list[int]:
        """The rounds that a snapshot follows, in order."""
        if self.has_our_sim:
            return [snapshot.round for snapshot in self.snapshots]
        return sorted({after for after in self.probes.snapshots if 0 < after < len(self.live.done)})

    @property
    def varied_fields(self) -> frozenset[Field]:
        """A free-form state may rightly tell of what was varied."""
        assert self.targets.replay
        return self.targets.replay.observed - {Field.STATE}

    def varied(self, options: ReplayOptions, count: int) -> Rounds[ReplayRound]:
        """The first `count` rounds of that replay."""

        def ours(start: Snapshot, rounds: list[RecordedRound]) -> Iterator[ReplayRound]:
            for each in map(self.driver(start).run_round, rounds[:count]):
                yield ReplayRound(each.observation, each.mismatch)

        if self.has_our_sim:
            return self.watchdog.run(SIM, ours(*self._applied(options)))
        assert self.targets.replay
        rounds = self.targets.replay.replay_with(BytesIO(self.recording), options)
        replayed = self.watchdog.run(SIM, rounds)
        del replayed.done[count:]
        if failure := replayed.failure:
            failure.detail = f"{_sent(options)}\n{failure.detail}".rstrip()
        return replayed

    def _applied(self, options: ReplayOptions) -> tuple[Snapshot, list[RecordedRound]]:
        """Our own sim driver can begin after any round, whether or not a snapshot follows it."""
        starts = self.snapshots
        if (after := options.after_round) is not None and after not in self.starts:
            starts = [self._taken_after(starts[0], after - starts[0].round)]
        return options.applied(starts, self.rounds)

    def compare_varied(
        self, options: ReplayOptions, expected: Sequence[Seen], sides: tuple[str, str]
    ) -> Verdict:
        replayed = self.varied(options, len(expected))
        verdict = compare_runs(expected, (one.seen for one in replayed), sides, self.varied_fields)
        return self.shown(verdict or false_mismatch(replayed), options)

    def shown(self, verdict: Verdict, options: ReplayOptions, count: int | None = None) -> Verdict:
        """With what it takes to repeat that replay, if this is a finding."""
        if not isinstance(verdict, Finding):
            return verdict
        if not self.has_our_sim:
            return verdict._replace(detail=verdict.detail or _sent(options))
        start, rounds = self._applied(options)
        return verdict._replace(recording=encoded([start, *rounds[:count]], self.header))

    def replay(
        self, recording: bytes, output: BytesIO | None = None, after_round: int | None = None
    ) -> Rounds[ReplayRound]:
        """Another replay by our own sim driver."""
        target = BuiltinReplay(self.targets.build)
        return self.watchdog.run(SIM, target.replay(BytesIO(recording), output, after_round))


def _sent(options: ReplayOptions) -> str:
    return f"its replay line also had {json.dumps(options.keys(), separators=(',', ':'))[1:-1]}"


def observation(replayed: ReplayRound) -> Observation:
    assert isinstance(replayed.seen, Observation)
    return replayed.seen


def decoded(recording: bytes) -> Iterable[Frame]:
    for frame in RecordingReader(BytesIO(recording), "the recording"):
        yield frame if isinstance(frame, RecordedRound) else frame.load()


def encoded(frames: Iterable[Frame], header: Header) -> bytes:
    stream = BytesIO()
    recorder = Recorder(stream, header)
    for frame in frames:
        if isinstance(frame, RecordedRound):
            recorder.round(frame)
        else:
            recorder.snapshot(frame)
    recorder.close()
    return stream.getvalue()


def up_to_round(recording: bytes, last: int) -> bytes:
    """Without the rounds after this one. A recording that is not sound is left as it is."""
    offset = len(MAGIC)
    with suppress(InputError):
        while offset + HEAD_BYTES <= len(recording):
            tag, length, number, _ = parse_head(recording[offset : offset + HEAD_BYTES], offset)
            if tag == Tag.ROUND and number > last:
                return recording[:offset] + framed(Tag.END, last, b"", offset)
            offset += HEAD_BYTES + length
    return recording
