"""The reference model, given the controller's own events, decides and counts the same."""

from collections.abc import Sequence

from harness.properties.comparison import compare_round
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict
from harness.reference.effort import OverBudget
from harness.reference.model import ReferenceModel
from harness.targets.seam import Field, Seen, Target
from xce.model.events import Event
from xce.model.jobs import JobSpec
from xce.model.plain import PlainDecision, PlainObservation, plain

SIDES = "live", "policy"


def check(trial: Trial) -> Verdict:
    """Where the model's budget runs out, the trial is told how far it came."""
    target = trial.targets.live
    model = ReferenceModel(trial.initial, trial.model_effort)
    unsure = None
    for done, (events, seen) in enumerate(trial.live):
        try:
            expected = model.round(_time(events, seen), events)
        except OverBudget:
            trial.policy_rounds = done
            return _compare_beginning(seen, model.decisions, target) or unsure
        if plain(seen) != expected or seen.errors:
            sides = target.comparable(seen), target.comparable(expected)
            verdict = compare_round(*sides, SIDES, target.observed)
            if isinstance(verdict, Finding):
                return verdict
            unsure = unsure or verdict
    return unsure


def _time(events: Sequence[Event], seen: Seen) -> int:
    """The target's own, unless that is before a submission which the round applied."""
    return max([seen.time, *(event.submit for event in events if type(event) is JobSpec)])


def _compare_beginning(seen: Seen, decided: list[PlainDecision], target: Target) -> Verdict:
    """The decisions that the model had made of a round when it stopped."""
    usage = None, None, None
    partial = PlainObservation(seen.round, seen.time, decided, seen.reconstructed, *usage, None)
    expected, live = target.comparable(partial), target.comparable(seen)
    if live.decisions is None:
        return None
    live = live._replace(decisions=live.decisions[: len(expected.decisions or ())])  # type: ignore[arg-type]
    return compare_round(live, expected, SIDES, [Field.DECISIONS])
