"""Checking a given recording: its own decisions first, then our replay of it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import BinaryIO

from harness.check.audit import audit
from harness.check.checker import Checker
from harness.check.result import Result
from harness.properties.comparison import error_in, wrong_snapshot_finding
from harness.properties.trial import SIM
from harness.properties.verdicts import Finding, crash_finding
from harness.shrink.window import Window, shortest_window
from harness.targets.seam import TargetFailure
from harness.targets.watchdog import Watchdog
from xce.model.decisions import Allocation, Decision
from xce.model.events import Forced
from xce.model.formatting import count_text, decision_text
from xce.model.plain import plain_outcome
from xce.model.recordings import RecordedRound
from xce.sim.driver import Replayed
from xce.sim.replay import Replay, Tally
from xce.sim.snapshot_check import WrongSnapshot
from xce.wire.errors import RecordingCutShort, RecordingError
from xce.wire.reader import RecordingReader
from xce.workload.notes import cut_note

PROPERTY = "recording"
SNAPSHOT = "snapshot"  # the finding about one

_SIDES = "recorded", "replay"
_BATCH = 128
_BYTES_PER_ITEM = 50  # for the time that a round may take: a file holds only so many jobs


Judge = Callable[[Replayed], Finding | None]
"""What finds fault with a replayed round."""

OnRound = Callable[[Replayed], None]

# These hold a recording to the decisions of our own policy. The others suit any scheduler's.
_OF_DECISIONS = {"equivalence", "policy", "verification"}


def check_recording(
    checker: Checker, path: Path, judge: Judge | None = None, watch: OnRound | None = None
) -> Result:
    """By the checker's properties. Another kind of file is an `InputError`."""
    outside = bool(checker.subject.replay)
    is_foreign = False
    with path.open("rb") as stream, suppress(RecordingError):  # which `verify` reports
        is_foreign = RecordingReader(stream, str(path)).header.foreign_policy
    if not (outside or is_foreign) and _OF_DECISIONS.intersection(checker.properties):
        result = verify(checker, path, judge, watch)
    else:
        result = verify(checker, path, _error_in, watch)
        result.tally = None
        if outside:  # nothing of our own sim driver is under test
            result.finding = None
        why = "with an outside sim driver" if outside else "for these properties"
        why = "since its policy is its own" if is_foreign else why
        result.notes.append(f"{why}, recorded decisions are not compared with ours")
    # What is wrong under any policy says more than a difference from ours.
    result.finding = audit(path, checker.properties) or result.finding
    return result


def failing_window(checker: Checker, path: Path, finding: Finding) -> Window:
    """The fewest rounds of a recording in which `check_recording` has the same finding."""

    def still_fails(recording: bytes) -> bool:
        with NamedTemporaryFile(prefix="xce-") as file:
            Path(file.name).write_bytes(recording)
            seen = check_recording(checker, Path(file.name)).finding
        return seen is not None and all(
            getattr(seen, name) == getattr(finding, name) for name in ("kind", "round", "rows")
        )

    return shortest_window(path, still_fails, finding.round, finding.what == SNAPSHOT)


def verify(
    checker: Checker, path: Path, judge: Judge | None = None, watch: OnRound | None = None
) -> Result:
    """Replay it through our sim driver, with any planted fault, and compare its snapshots.

    A `judge` takes the place of the comparison of each round with what was recorded.
    """
    tally, finding, started = Tally(), None, False
    wrong: list[WrongSnapshot] = []
    stops: list[RecordingError] = []
    seconds = checker.round_seconds(path.stat().st_size // _BYTES_PER_ITEM)
    with path.open("rb") as stream, checker.targets.build.planted, Watchdog(seconds) as watchdog:
        rounds = _replayed(checker, stream, str(path), stops, wrong.append)
        try:
            for batch in watchdog.batches(SIM, rounds, _BATCH):
                for replayed in batch:
                    tally.add(replayed)
                    if watch:
                        watch(replayed)
                    finding = finding or (judge or _finding_in)(replayed)
                    started = started or starts_a_job(replayed.recorded)
        except TargetFailure as failure:
            stream.seek(0)
            failure.round = next(RecordingReader(stream, str(path))).round + tally.rounds + 1
            finding = finding or crash_finding(failure)
    tally.wrong_snapshots = len(wrong)
    if wrong and not (finding and finding.round and finding.round <= wrong[0].round):
        finding = wrong_snapshot_finding(SNAPSHOT, wrong[0])
    finding = finding and finding._replace(property_name=PROPERTY)
    result = Result(finding, rounds=tally.rounds, started=started, tally=tally)
    for stop in stops:
        if isinstance(stop, RecordingCutShort):
            result.missing.append(cut_note(stop, str(path)))
        elif tally.rounds:
            result.error = stop
        else:
            raise stop
    if tally.unavailable:
        result.missing.append(f"usage is unavailable in {count_text(tally.unavailable, 'round')}")
    if not tally.rounds:
        result.gaps.append("the recording has no rounds")
    return result


def _replayed(
    checker: Checker,
    stream: BinaryIO,
    name: str,
    stops: list[RecordingError],
    on_wrong_snapshot: Callable[[WrongSnapshot], None],
) -> Iterator[Replayed]:
    build = checker.targets.build
    try:
        replay = Replay(build.sim_core, RecordingReader(stream, name), None, build.sim_driver)
        replay.on_wrong_snapshot = on_wrong_snapshot
        yield from replay
    except RecordingError as error:
        stops.append(error)  # the file's fault, and not the driver's


def starts_a_job(recorded: RecordedRound) -> bool:
    """By the scheduler's own choice, which a forced start is not."""
    forced = {event.job for event in recorded.events if isinstance(event, Forced)}
    return any(
        isinstance(outcome, Allocation) and job not in forced for job, outcome in recorded.decisions
    )


def _error_in(replayed: Replayed) -> Finding | None:
    return error_in(replayed.observation, "replay")


def _finding_in(replayed: Replayed) -> Finding | None:
    seen, mismatch = replayed.observation, replayed.mismatch
    if not mismatch or mismatch.inconclusive:
        return _error_in(replayed)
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
