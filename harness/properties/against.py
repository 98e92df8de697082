"""Two schedulers, or two versions or configurations of one, run a workload alike."""

from harness.properties.reruns import check_rerun
from harness.properties.trial import Trial
from harness.properties.verdicts import Verdict
from harness.targets.pair import AGAINST


def check(trial: Trial) -> Verdict:
    return check_rerun(trial, AGAINST)
