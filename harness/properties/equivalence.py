"""Every round is the same in both drivers."""

from harness.properties.comparison import compare_runs
from harness.properties.trial import Trial
from harness.properties.verdicts import Verdict

SIDES = "live", "replay"


def check(trial: Trial) -> Verdict:
    if trial.live.failure and not trial.targets.live.streams:
        raise trial.live.failure  # there may be no recording to replay
    comparable = trial.targets.comparable
    return compare_runs(
        (comparable(played.seen) for played in trial.live),
        (comparable(replayed.seen) for replayed in trial.replayed),
        SIDES,
        trial.targets.observed,
    )
