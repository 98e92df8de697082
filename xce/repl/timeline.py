"""A place in a recording that can move either way, while one replay only ever goes forwards.

That one, the through replay, begins at the first snapshot and runs each round once. It alone writes
the sim output and gives the verdict, so both are the batch run's. A `goto` starts a side replay
from a snapshot, and the through replay takes over again where the two meet. Commands that look
at the past, or into a round, use side replays that they then throw away.
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache
from typing import BinaryIO, TypeAlias, cast

from xce.core.core import Core, CoreFactory, make_core
from xce.core.tracing import Tracer
from xce.model.decisions import Decision
from xce.model.observations import Observation
from xce.model.recordings import RecordedRound
from xce.repl.recording_file import SnapshotSearch
from xce.sim.driver import Replayed, SimDriver
from xce.sim.replay import Replay, Tally
from xce.sim.snapshot_check import WrongSnapshot
from xce.sim.verification import Mismatch
from xce.wire.errors import RecordingError
from xce.wire.reader import RecordingReader, SnapshotFrame

Decided: TypeAlias = Callable[[Observation], None]


class _Pausing(SimDriver):
    """Shows the core once it has decided, before it follows the recording after a mismatch."""

    decided: Decided | None = None

    def verify(
        self,
        recorded: RecordedRound,
        expected: list[Decision],
        seen: Observation,
        summary: int | None,
    ) -> Mismatch | None:
        if self.decided:
            self.decided(seen)
        return super().verify(recorded, expected, seen, summary)


@cache
def _pausing(driver: type) -> type[SimDriver]:
    return type(driver.__name__, (_Pausing, driver), {})


class _Lookahead(RecordingReader):
    def __init__(self, stream: BinaryIO, name: str) -> None:
        super().__init__(stream, name)
        self._ahead: deque[RecordedRound | SnapshotFrame] = deque()

    def __next__(self) -> RecordedRound | SnapshotFrame:
        return self._ahead.popleft() if self._ahead else super().__next__()

    def upcoming(self) -> RecordedRound | None:
        with suppress(StopIteration, RecordingError):  # the reader raises it again in its turn
            while not (self._ahead and isinstance(last := self._ahead[-1], RecordedRound)):
                self._ahead.append(self._sound(super().__next__()))
            return last
        return None

    def _sound(self, frame: RecordedRound | SnapshotFrame) -> RecordedRound | SnapshotFrame:
        """A senseless snapshot must end the recording before the next round is upcoming."""
        if isinstance(frame, SnapshotFrame):
            try:
                frame.load()
            except RecordingError as error:
                self._stop = error
                raise
        return frame


class Cursor:
    """One replay, between two rounds."""

    def __init__(self, replay: Replay, reader: _Lookahead) -> None:
        self.core = replay.driver.core
        self.began_after = self.core.round
        self.tally = Tally()
        self.first_mismatch: Mismatch | None = None
        self.wrong_snapshots: dict[int, WrongSnapshot] = {}  # by round
        self.upcoming: RecordedRound | None = None  # none at the end
        self.damage: RecordingError | None = None  # what the end is, if not the end record
        self._driver = cast(_Pausing, replay.driver)
        self._reader = reader
        replay.on_wrong_snapshot = self._note_snapshot
        self._rounds = iter(replay)
        self._look_ahead()

    def advance(self, tracer: Tracer | None, decided: Decided | None) -> Replayed:
        self.core.tracer, self._driver.decided = tracer, decided
        replayed = next(self._rounds)
        self.core.tracer = self._driver.decided = None
        self.tally.add(replayed)
        if self.tally.mismatches and not self.first_mismatch:
            self.first_mismatch = replayed.mismatch
        self._look_ahead()
        return replayed

    def _note_snapshot(self, wrong: WrongSnapshot) -> None:
        self.tally.wrong_snapshots += 1
        self.wrong_snapshots[wrong.round] = wrong

    def _look_ahead(self) -> None:
        self.upcoming = self._reader.upcoming()
        if self.upcoming is None:
            try:
                next(self._rounds, None)  # writes the output's last frames
            except RecordingError as error:
                self.damage = error


class Timeline:
    def __init__(
        self,
        open_recording: Callable[[], BinaryIO],  # each stream has a position of its own
        name: str,
        output: BinaryIO | None = None,
        make_core: CoreFactory = make_core,
        driver: type[SimDriver] = SimDriver,
        least_saving: float = 0,  # the fewest rounds for whose sake a snapshot is trusted
    ) -> None:
        self._least_saving = least_saving
        self._damaged_after = math.inf
        self._mismatches: dict[int, Mismatch] = {}  # by round, until they are confirmed
        self.make_core = make_core
        self.name = name
        self._open = open_recording
        self._driver = _pausing(cast(type, driver))
        self.cursor = self.through = self._replay(None, output)
        self.first_round = self.core.round + 1
        self._snapshots = SnapshotSearch(open_recording(), name)

    @property
    def core(self) -> Core:
        return self.cursor.core

    def unverified_snapshot(self) -> int | None:
        """The round of the snapshot that the place rests on, if no replay has been held to it."""
        began = self.cursor.began_after
        return began if began > self.through.core.round else None

    def advance(self, tracer: Tracer | None = None, decided: Decided | None = None) -> Replayed:
        """Run the upcoming round."""
        replayed = self.cursor.advance(tracer, decided)
        if replayed.mismatch:
            self._mismatches[replayed.recorded.round] = replayed.mismatch
        self._rejoin()
        return replayed

    def travel(self, next_round: int) -> Iterator[Replayed]:
        """Run rounds, from the nearest start, until this one is upcoming or none is."""
        self._confirm_mismatch(next_round)
        behind = (c for c in (self.through, self.cursor) if c.core.round < next_round)
        nearest = max(behind, key=lambda cursor: cursor.core.round, default=None)
        start = self._from_snapshot(
            nearest.core.round if nearest else self.first_round - 1, next_round
        )
        self.cursor = start or nearest or self._replay(None, None)
        while self.cursor.upcoming and self.core.round + 1 < next_round:
            yield self.advance()
        if self.cursor.damage and self.core.round < self._damaged_after:
            self._damaged_after = self.core.round  # a later snapshot may lead past it
            yield from self.travel(next_round)

    def side_replay(self, next_round: int) -> Cursor:
        """A new replay that has yet to run this round, and perhaps some before it."""
        self._confirm_mismatch(next_round)
        return self._from_snapshot(self.first_round - 1, next_round) or self._replay(None, None)

    def round_at(self, time: int) -> int:
        """The first round from this time on, or else the one after the last."""
        known = self._snapshots.last_round_before(lambda snapshot: snapshot.time >= time)
        reader, last = RecordingReader(self._open(), self.name), self.first_round - 1
        if start := next(self._snapshots.between(last, known), None):
            reader.seek(start)
        with suppress(RecordingError):  # the replay will say so when it gets there
            for frame in reader:
                if isinstance(frame, RecordedRound) and frame.time >= time:
                    break
                last = frame.round
        return last + 1

    def round_before_submission(self, numbers: Collection[int]) -> int:
        """A round, as late as the snapshots can tell, before which none of these jobs came."""
        return self._snapshots.last_round_before(
            lambda snapshot: any(a <= n < b for a, b in snapshot.submitted for n in numbers)
        )

    def restart(self, output: BinaryIO) -> None:
        """Begin the through replay again with this output. The place stays as it is."""
        self.through = self._replay(None, output)
        self._rejoin()

    def finish(self) -> Iterator[Replayed]:
        """Run the through replay to the end."""
        self.cursor = self.through
        while self.cursor.upcoming:
            yield self.advance()

    def _confirm_mismatch(self, number: int) -> None:
        """Stop trusting snapshots if one hides this round's mismatch.

        A scheduler's bug can live in state that no snapshot holds, such as a cache.
        """
        known = self._mismatches.pop(number, None)
        if known and (side := self._from_snapshot(self.first_round - 1, number)):
            mismatch = None
            while side.upcoming and side.core.round < number:
                mismatch = side.advance(None, None).mismatch
            if mismatch != known:
                self._least_saving = math.inf

    def _rejoin(self) -> None:
        if self.core.round == self.through.core.round:
            self.cursor = self.through

    def _replay(self, start: SnapshotFrame | None, output: BinaryIO | None) -> Cursor:
        reader = _Lookahead(self._open(), self.name)
        if start:
            reader.seek(start)
        return Cursor(Replay(self.make_core, reader, output, self._driver), reader)

    def _from_snapshot(self, after: int, before: int) -> Cursor | None:
        """A replay from the last good snapshot between two rounds."""
        for frame in self._snapshots.between(after, before):
            if frame.round - after < self._least_saving and frame.round <= self._damaged_after:
                break
            if frame.round in self.through.wrong_snapshots:
                continue
            with suppress(RecordingError):
                cursor = self._replay(frame, None)
                # A replay from further back may know the allocations that this one lacks.
                if not cursor.core.table.unaccounted:
                    return cursor
        return None
