"""The reference model, given the controller's own events, decides and counts the same."""

from harness.properties.comparison import compare_runs
from harness.properties.trial import Trial
from harness.properties.verdicts import Verdict
from harness.reference.model import ReferenceModel


def check(trial: Trial) -> Verdict:
    initial, live = trial.spelt
    target = trial.targets.live
    model = ReferenceModel(initial)
    trial.noticed = model.noticed
    verdict = compare_runs(
        (target.comparable(seen) for _, seen in live),
        (target.comparable(model.round(seen.time, events)) for events, seen in live),
        ("live", "policy"),
        target.observed,
    )
    if not verdict:
        trial.live.whole()
    return verdict
