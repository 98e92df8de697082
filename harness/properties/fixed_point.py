"""The sim's own output replays to identical bytes, also in another process."""

from io import BytesIO
from itertools import zip_longest

from harness.properties.trial import Trial, decoded
from harness.properties.verdicts import Finding, Row, Verdict
from xce.model.recordings import RecordedRound


def check(trial: Trial) -> Verdict:
    output, second = trial.output, trial.targets.second
    elsewhere = None
    if second and trial.may_wait:
        # It has another hash seed and another history, so a pass there says the more.
        elsewhere = second.output_of(output, trial.watchdog.seconds)
        if elsewhere == output:
            return None
    again = BytesIO()
    trial.replay(output, again).whole()
    if again.getvalue() != output:
        return _finding("output", "its replay", output, again.getvalue())
    if elsewhere is not None:
        return _finding("second process", "its replay in another process", output, elsewhere)
    return None


def _finding(what: str, side: str, output: bytes, again: bytes) -> Finding:
    summary = f"the sim's output and {side} differ"
    finding = Finding(what, summary, sides=("output", side), recording=output)
    for one, other in zip_longest(decoded(output), decoded(again)):
        if one != other:
            frame = one or other
            kind = "round" if isinstance(frame, RecordedRound) else "snapshot"
            rows: list[Row] = [("frame", type(one).__name__, type(other).__name__)]
            if type(one) is type(other):
                rows = [
                    (f"{kind} {field}", str(ours), str(theirs))
                    for field, ours, theirs in zip(one._fields, one, other, strict=True)
                    if ours != theirs
                ]
            return finding._replace(round=frame.round, time=frame.time, rows=tuple(rows))
    return finding._replace(detail="They hold the same values, encoded differently.")
