"""A recording run through the sim driver, with the tally and the sim's own recording."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

from attrs import define

from xce.command import Exit
from xce.core.core import CoreFactory
from xce.model.decisions import Allocation, Preemption
from xce.model.formatting import count_text
from xce.model.recordings import Header, RecordedRound
from xce.sim.driver import Replayed, SimDriver
from xce.sim.snapshot_check import WrongSnapshot, wrong_snapshot
from xce.wire.reader import RecordingReader, SnapshotFrame
from xce.wire.recorder import Recorder

OUTPUT_HEADER = Header(origin="sim mode")


@define
class Tally:
    rounds: int = 0
    dispatches: int = 0
    reconstructed: int = 0
    mismatches: int = 0
    inconclusive: int = 0  # mismatches while usage was unavailable
    unavailable: int = 0  # rounds without usage
    errors: int = 0
    wrong_snapshots: int = 0
    preemptions: int = 0

    def add(self, replayed: Replayed) -> None:
        seen = replayed.observation
        outcomes = [type(outcome) for _, outcome in seen.decisions[seen.reconstructed :]]
        self.rounds += 1
        self.dispatches += outcomes.count(Allocation)
        self.preemptions += outcomes.count(Preemption)
        self.reconstructed += seen.reconstructed
        self.unavailable += seen.usage is None
        self.errors += len(seen.errors)
        if replayed.mismatch and replayed.mismatch.inconclusive:
            self.inconclusive += 1
        elif replayed.mismatch:
            self.mismatches += 1

    def verdict(self) -> Exit:
        if self.mismatches or self.errors or self.wrong_snapshots:
            return Exit.FINDING
        return Exit.INCONCLUSIVE if self.unavailable or not self.rounds else Exit.AGREE

    def status(self, verify: bool, cut_short: bool) -> Exit:
        """How `xce_scheduler` exits."""
        verdict = self.verdict() if verify or self.errors else Exit.AGREE
        return Exit.INCONCLUSIVE if cut_short and verdict is Exit.AGREE else verdict

    def text(self) -> str:
        parts = [
            count_text(self.rounds, "round"),
            f"{self.dispatches:,} dispatched",
            *[f"{self.preemptions:,} preempted"] * bool(self.preemptions),
            f"{self.reconstructed:,} reconstructed",
            f"{count_text(self.mismatches, 'round')} unlike the recording",
        ]
        if self.unavailable:
            parts.append(
                f"usage unavailable in {count_text(self.unavailable, 'round')}"
                f" ({self.inconclusive:,} with an inconclusive difference)"
            )
        if self.wrong_snapshots:
            parts.append(f"{count_text(self.wrong_snapshots, 'snapshot')} unlike the replay")
        if self.errors:
            parts.append(count_text(self.errors, "error"))
        return ", ".join(parts)


class Replay:
    """Iterate to run one round at a time, from the snapshot that the reader is at.

    Later snapshots are checked only once `on_wrong_snapshot` is set.
    """

    on_wrong_snapshot: Callable[[WrongSnapshot], None] | None = None

    def __init__(
        self,
        make_core: CoreFactory,
        reader: RecordingReader,
        output: BinaryIO | None = None,
        driver: type[SimDriver] = SimDriver,
    ) -> None:
        self._frames = iter(reader)
        first = next(self._frames)
        assert isinstance(first, SnapshotFrame)
        self.driver = driver(make_core, first.load(), reader.header.has_pends)
        header = reader.header._replace(origin=OUTPUT_HEADER.origin, has_pends=True)
        header = header._replace(foreign_policy=False, waives=())
        self._recorder = None if output is None else Recorder(output, header)
        self._record_snapshot()

    def __iter__(self) -> Iterator[Replayed]:
        for frame in self._frames:
            if isinstance(frame, RecordedRound):
                replayed = self.driver.run_round(frame)
                if self._recorder:
                    own = replayed.observation.decisions
                    self._recorder.round(frame._replace(decisions=own, digest=replayed.digest))
                yield replayed
            else:
                self._check_snapshot(frame)
                self._record_snapshot()
        if self._recorder:
            self._recorder.close()
            self._recorder = None

    def _check_snapshot(self, frame: SnapshotFrame) -> None:
        if self.on_wrong_snapshot and (
            wrong := wrong_snapshot(frame.load(), self.driver.core.snapshot())
        ):
            self.on_wrong_snapshot(wrong)

    def _record_snapshot(self) -> None:
        if self._recorder:
            self._recorder.snapshot(self.driver.core.snapshot())
