"""`xce_scheduler --sim FILE`: replay a whole recording and say how it went."""

import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from xce.command import Exit
from xce.core.core import make_core
from xce.files import Content, check_outputs, replacing
from xce.model.formatting import decision_text, printable
from xce.model.observations import Observation
from xce.model.plain import plain_outcome
from xce.model.recordings import Header
from xce.sim.driver import Replayed
from xce.sim.replay import Replay, Tally
from xce.sim.snapshot_check import WrongSnapshot
from xce.wire.errors import RecordingCutShort, RecordingDamaged
from xce.wire.reader import RecordingReader

_MISMATCHES_SHOWN = 10


def simulate(
    path: Path, verify: bool, output: Path | None, force: bool = False, decisions: bool = False
) -> Exit:
    check_outputs([output], [path])
    writing = replacing(output, Content.RECORDING, force) if output else nullcontext()
    tally = Tally()
    cut_short = None
    header = Header()
    found = False  # something is wrong before anything that an import skipped
    try:
        with path.open("rb") as stream, writing as sink:
            try:
                reader = RecordingReader(stream, str(path))
                replay, header = Replay(make_core, reader, sink), reader.header
                replay.on_wrong_snapshot = partial(_count_snapshot, tally, verify)
                for replayed in replay:
                    tally.add(replayed)
                    if replayed.recorded.round < header.skipped_from:
                        found = tally.status(verify, False) is Exit.FINDING
                    if decisions:
                        _print_decisions(replayed.observation)
                    _show(replayed, tally, verify)
            except RecordingCutShort as error:
                # The output keeps the whole rounds, and ends as abruptly as the input.
                if not tally.rounds:
                    raise
                cut_short = error
    except RecordingCutShort as error:
        cut_short = error
    except RecordingDamaged:
        print(f"before the damage: {tally.text()}")
        raise
    print(tally.text())
    if cut_short:
        print(printable(str(cut_short)))
    for note in header.skipped:
        print(printable(f"when it was imported: {note}"))
    if header.skipped and not found:
        return Exit.INCONCLUSIVE
    return tally.status(verify, cut_short is not None)


def _count_snapshot(tally: Tally, verify: bool, wrong: WrongSnapshot) -> None:
    tally.wrong_snapshots += 1
    if verify and tally.wrong_snapshots <= _MISMATCHES_SHOWN:
        print(*wrong.lines(), sep="\n")


def _print_decisions(seen: Observation) -> None:
    for at, (job, outcome) in enumerate(seen.decisions):
        text = decision_text((job, plain_outcome(outcome, seen.hosts)))
        mark = " (reconstructed)" * (at < seen.reconstructed)
        print(f"round {seen.round} (time {seen.time}): {text}{mark}")


def _show(replayed: Replayed, tally: Tally, verify: bool) -> None:
    seen, mismatch = replayed.observation, replayed.mismatch
    for error in seen.errors:
        print(f"round {seen.round}: {printable(error)}", file=sys.stderr)
    if verify and mismatch:
        count = tally.inconclusive if mismatch.inconclusive else tally.mismatches
        if count <= _MISMATCHES_SHOWN:
            print(*mismatch.lines(seen.hosts), sep="\n")
