"""The reference model, given the controller's own events, decides and counts the same."""

from collections.abc import Sequence

from harness.properties.comparison import compare_runs
from harness.properties.trial import Trial
from harness.properties.verdicts import Verdict
from harness.reference.model import ReferenceModel
from harness.targets.seam import Seen
from xce.model.events import Event
from xce.model.jobs import JobSpec


def check(trial: Trial) -> Verdict:
    initial, live = trial.spelt
    target = trial.targets.live
    model = ReferenceModel(initial)
    trial.noticed = model.noticed
    verdict = compare_runs(
        (target.comparable(seen) for _, seen in live),
        (target.comparable(model.round(_time(events, seen), events)) for events, seen in live),
        ("live", "policy"),
        target.observed,
    )
    if not verdict:
        trial.live.whole()
    return verdict


def _time(events: Sequence[Event], seen: Seen) -> int:
    """The target's own, unless that is before a submission which the round applied."""
    return max([seen.time, *(event.submit for event in events if type(event) is JobSpec)])
