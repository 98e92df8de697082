"""`xce_scheduler --sim FILE`: replay a whole recording and say how it went."""

import sys
from contextlib import nullcontext
from pathlib import Path

from xce.command import Exit
from xce.core.core import make_core
from xce.files import check_outputs, replacing
from xce.model.wording import printable
from xce.sim.replay import Replay, Tally
from xce.wire.errors import RecordingCutShort, RecordingDamaged
from xce.wire.reader import RecordingReader

_MISMATCHES_SHOWN = 10


def simulate(path: Path, verify: bool, output: Path | None) -> Exit:
    check_outputs([output], [path])
    tally = Tally()
    cut_short = None
    with path.open("rb") as stream, replacing(output) if output else nullcontext() as sink:
        try:
            replay = Replay(make_core, RecordingReader(stream, str(path)), sink)
            for replayed in replay:
                tally.add(replayed)
                seen = replayed.observation
                for error in seen.errors:
                    print(f"round {seen.round}: {printable(error)}", file=sys.stderr)
                if verify and (mismatch := replayed.mismatch):
                    count = tally.inconclusive if mismatch.inconclusive else tally.mismatches
                    if count <= _MISMATCHES_SHOWN:
                        print(*mismatch.lines(seen.hosts), sep="\n")
        except RecordingCutShort as error:
            if output and not tally.rounds:
                raise  # there is nothing to put in place of an earlier output
            cut_short = error
        except RecordingDamaged:
            print(f"before the damage: {tally.text()}")
            raise
    print(tally.text())
    verdict = tally.verdict()
    if cut_short:
        print(printable(str(cut_short)))
    if tally.errors or (verify and verdict is Exit.FINDING):
        return Exit.FINDING
    if cut_short or (verify and verdict is Exit.INCONCLUSIVE):
        return Exit.INCONCLUSIVE
    return Exit.AGREE
