"""A replay from a snapshot equals the rest of the full replay, and a wrong one is reported."""

from itertools import chain, pairwise

from harness.properties.altered_snapshots import alteration_missed
from harness.properties.comparison import compare_runs, false_mismatch
from harness.properties.trial import Trial, encoded
from harness.properties.verdicts import Finding, Verdict
from xce.model.observations import Observation
from xce.model.recordings import Snapshot


def check(trial: Trial) -> Verdict:
    baseline = trial.baseline
    taken = {frame.round for frame in trial.frames if isinstance(frame, Snapshot)}
    for seen in baseline[:-1]:
        if seen.round in trial.probes.snapshots and seen.round not in taken:
            return Finding("missing", "a snapshot was asked for and not taken", seen.round)
    for snapshot in trial.snapshots[1:]:
        rest = trial.after(snapshot)
        if flaw := _flaw(snapshot, baseline[: rest.start]):
            return Finding("malformed", f"a snapshot {flaw}", snapshot.round)
        resumed = trial.drive(snapshot, trial.rounds[rest])
        sides = "full replay", f"from round {snapshot.round}"
        verdict = compare_runs(baseline[rest], (each.observation for each in resumed), sides)
        if verdict := verdict or false_mismatch(resumed):
            if isinstance(verdict, Finding):
                recording = encoded([snapshot, *trial.rounds[rest]], trial.header)
                return verdict._replace(recording=recording)
            return verdict
    return None if trial.is_large else alteration_missed(trial, trial.snapshots[-1])


def _flaw(snapshot: Snapshot, before: list[Observation]) -> str | None:
    """What is wrong with it that no later round need show."""
    if before and snapshot.time != before[-1].time:
        return "has another time than its round"
    if any(low >= high for low, high in pairwise(chain.from_iterable(snapshot.submitted))):
        return "has ranges of job numbers that touch or are out of order"
    return None
