"""Sparing a recording its own replay and audit, where its workload's run makes it anew.

A file's check plays the workload behind a recording anyway, replays that run and audits it. If the
sim driver is then given the recording's very rounds, that replay is the recording's too.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import evolve

from harness.check.checker import Checker
from harness.check.recordings import OnRound, starts_a_job
from harness.check.result import Result
from harness.targets.builtin import BuiltinReplay
from xce.core.core import Core, CoreFactory
from xce.files import DAEMON_ORIGIN
from xce.model.recordings import RecordedRound, Snapshot
from xce.sim.driver import Replayed, SimDriver
from xce.sim.replay import Tally
from xce.sim.snapshot_check import wrong_snapshot
from xce.wire.errors import RecordingError
from xce.wire.reader import RecordingReader, SnapshotFrame

_OUR_ORIGINS = "xce ", DAEMON_ORIGIN


def may_be_reproduced(checker: Checker, path: Path) -> bool:
    """Whether our scheduler says that it wrote the recording, and is under test as it is."""
    subject = checker.subject
    if subject.fault or subject.live or subject.replay or checker.build:
        return False
    with path.open("rb") as stream, suppress(RecordingError):
        header = RecordingReader(stream, str(path)).header
        is_ours = header.origin.startswith(_OUR_ORIGINS) and not header.foreign_policy
        return is_ours and header.has_pends and "equivalence" in checker.properties
    return False


class Reproduction:
    """Holds a checker's next replay to a recording, up to the first thing that is amiss."""

    def __init__(self, watch: OnRound | None) -> None:
        self.result: Result | None = None  # as `check_recording` would give it, if all was the same
        self._watch = watch
        self._tally, self._started = Tally(), False
        self._watched = 0  # the last round that was
        self._coming: RecordedRound | None = None
        self._driver: SimDriver | None = None

    def watch_rest(self, replayed: Replayed) -> None:
        """For the recording's own replay, if that is needed after all."""
        if self._watch and replayed.recorded.round > self._watched:
            self._watch(replayed)

    @contextmanager
    def following(self, checker: Checker, path: Path) -> Iterator[None]:
        targets, usual, take, begin = (
            checker.targets,
            checker.targets.replay,
            self._take,
            self._begin,
        )

        class Followed(SimDriver):
            def __init__(self, make_core: CoreFactory, snapshot: Snapshot, has_pends: bool) -> None:
                super().__init__(make_core, snapshot, has_pends)
                begin(self, snapshot)

            def run_round(self, recorded: RecordedRound) -> Replayed:
                take(self, replayed := super().run_round(recorded))
                return replayed

        with path.open("rb") as stream:
            self._frames = RecordingReader(stream, str(path))
            targets.replay = BuiltinReplay(evolve(targets.build, sim_driver=Followed))
            try:
                yield
            finally:
                targets.replay = usual

    def _begin(self, driver: SimDriver, snapshot: Snapshot) -> None:
        if self._driver is None:
            self._driver = driver
            with suppress(RecordingError):
                first = next(self._frames)
                if isinstance(first, SnapshotFrame) and first.load() == snapshot:
                    self._read_on(driver.core)

    def _take(self, driver: SimDriver, replayed: Replayed) -> None:
        if driver is not self._driver:
            return
        recorded, seen, _, mismatch = replayed
        expected, self._coming = self._coming, None
        if recorded != expected or mismatch or seen.errors or seen.usage is None:
            return
        self._tally.add(replayed)
        self._started = self._started or starts_a_job(recorded)
        with suppress(
            Exception
        ):  # it is not the sim's, and the recording's own replay will tell it
            if self._watch:
                self._watch(replayed)
            self._watched = recorded.round
            self._read_on(driver.core)

    def _read_on(self, core: Core) -> None:
        for frame in self._frames:
            if isinstance(frame, RecordedRound):
                self._coming = frame
                return
            if wrong_snapshot(frame.load(), core.snapshot()):
                return
        if rounds := self._tally.rounds:
            self.result = Result(rounds=rounds, started=self._started, tally=self._tally)
