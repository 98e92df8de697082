"""A replay from a snapshot equals the rest of the full replay."""

from harness.properties.comparison import compare_runs, false_mismatch
from harness.properties.trial import Trial, encoded
from harness.properties.verdicts import Finding, Verdict


def check(trial: Trial) -> Verdict:
    baseline = trial.baseline
    for snapshot in trial.snapshots[1:]:
        rest = trial.after(snapshot)
        resumed = trial.drive(snapshot, trial.rounds[rest])
        sides = "full replay", f"from round {snapshot.round}"
        verdict = compare_runs(baseline[rest], (each.observation for each in resumed), sides)
        if verdict := verdict or false_mismatch(resumed):
            if isinstance(verdict, Finding):
                recording = encoded([snapshot, *trial.rounds[rest]], trial.header)
                return verdict._replace(recording=recording)
            return verdict
    return None
