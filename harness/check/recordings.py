"""Holding a replay to a given recording."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from harness.check.checker import Checker
from harness.check.result import crash_finding
from harness.properties.comparison import error_in
from harness.properties.trial import SIM
from harness.properties.verdicts import Finding
from harness.targets.seam import TargetFailure
from harness.targets.watchdog import Watchdog
from xce.model.decisions import Decision
from xce.model.formatting import count_text, decision_text
from xce.model.plain import plain_outcome
from xce.sim.driver import Replayed
from xce.sim.replay import Replay, Tally
from xce.sim.snapshot_check import WrongSnapshot
from xce.wire.errors import RecordingCutShort, RecordingError
from xce.wire.reader import RecordingReader
from xce.workload.notes import cut_note, cuts_in, without_cuts

PROPERTY = "recording"
SNAPSHOT = "snapshot"  # the finding about one

_SIDES = "recorded", "replay"
_BATCH = 128
_BYTES_PER_ITEM = 50  # for the time that a round may take: a file holds only so many jobs


class Verified(NamedTuple):
    finding: Finding | None  # the first round or snapshot that is unlike the replay
    doubts: list[str]
    tally: Tally
    damage: RecordingError | None = None  # the tally is of the rounds before it

    def of_capture(self, notes: Sequence[str]) -> "Verified":
        """The notes of its import say where a capture breaks off. A byte of ours would not."""
        return self._replace(doubts=[*cuts_in(notes), *without_cuts(self.doubts)])


def verify(
    checker: Checker, path: Path, judge: Callable[[Replayed], Finding | None] | None = None
) -> Verified:
    """By our sim driver, with any planted fault. Another kind of file is an `InputError`.

    A `judge` of the rounds takes the place of the whole comparison, the snapshots' included.
    """
    tally, finding = Tally(), None
    wrong: list[WrongSnapshot] = []
    stops: list[RecordingError] = []
    patience = checker.patience(path.stat().st_size // _BYTES_PER_ITEM)
    with path.open("rb") as stream, Watchdog(patience) as watchdog:
        rounds = _replayed(checker, stream, str(path), stops, None if judge else wrong.append)
        try:
            for batch in watchdog.batches(SIM, rounds, _BATCH):
                for replayed in batch:
                    tally.add(replayed)
                    finding = finding or (judge or _finding_in)(replayed)
        except TargetFailure as failure:
            finding = finding or crash_finding(failure)
    tally.wrong_snapshots = len(wrong)
    if wrong and not (finding and finding.round and finding.round <= wrong[0].round):
        finding = _snapshot_finding(wrong[0])
    doubts: list[str] = [
        cut_note(stop, str(path)) for stop in stops if isinstance(stop, RecordingCutShort)
    ]
    damage = stops[0] if stops and not doubts else None
    if damage and not tally.rounds:
        raise damage
    if tally.unavailable:
        doubts.append(f"usage is unavailable in {count_text(tally.unavailable, 'round')}")
    if not tally.rounds:
        doubts.append("the recording has no rounds")
    return Verified(finding and finding._replace(property_name=PROPERTY), doubts, tally, damage)


def _replayed(
    checker: Checker,
    stream: BinaryIO,
    name: str,
    stops: list[RecordingError],
    on_wrong_snapshot: Callable[[WrongSnapshot], None] | None,
) -> Iterator[Replayed]:
    build = checker.targets.build
    try:
        replay = Replay(build.sim_core, RecordingReader(stream, name), None, build.sim_driver)
        replay.on_wrong_snapshot = on_wrong_snapshot
        yield from replay
    except RecordingError as error:
        stops.append(error)  # the file's fault, and not the driver's


def _snapshot_finding(wrong: WrongSnapshot) -> Finding:
    summary = "the snapshot after it is not the state that the replay has reached"
    row = wrong.what, wrong.recorded, wrong.own
    return Finding(SNAPSHOT, summary, wrong.round, wrong.time, _SIDES, (row,))


def _finding_in(replayed: Replayed) -> Finding | None:
    seen, mismatch = replayed.observation, replayed.mismatch
    if not mismatch or mismatch.inconclusive:
        return error_in(seen, "replay")
    if not (mismatch.own or mismatch.recorded):
        summary = "the replay's usage or allocations differ from the recorded digest"
        return Finding("digest", summary, seen.round, seen.time)

    def text(decision: Decision | None) -> str:
        return decision_text(
            decision and (decision[0], plain_outcome(decision[1], seen.hosts)), "-"
        )

    row = f"decision {mismatch.position}", text(mismatch.recorded), text(mismatch.own)
    summary = "the replay decides otherwise than was recorded"
    return Finding("decisions", summary, seen.round, seen.time, _SIDES, (row,))
