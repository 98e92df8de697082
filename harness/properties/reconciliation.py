"""Filing acknowledgements with their dispatches changes nothing but the marking of those."""

from collections.abc import Iterator

from harness.properties.comparison import compare_runs, false_mismatch
from harness.properties.trial import Trial, encoded
from harness.properties.verdicts import Finding, Verdict
from xce.model.decisions import Allocation
from xce.model.events import Acknowledge, Refuse, Requeue
from xce.model.jobs import JobId, JobState
from xce.model.observations import Observation
from xce.model.recordings import RecordedRound

SIDES = "expected", "acknowledged early"


def check(trial: Trial) -> Verdict:
    filed = list(_filed_early(trial))
    first, rounds = trial.snapshots[0], [recorded for recorded, _ in filed]
    replayed = trial.drive(first, rounds)
    verdict = compare_runs(
        (expected for _, expected in filed), (each.observation for each in replayed), SIDES
    ) or false_mismatch(replayed)
    if isinstance(verdict, Finding):
        return verdict._replace(recording=encoded([first, *rounds], trial.header))
    return verdict


def _filed_early(trial: Trial) -> Iterator[tuple[RecordedRound, Observation]]:
    """Each round with the acknowledgements of its leading dispatches, and what that should show."""
    refused = {
        (event.job, event.attempt)
        for recorded in trial.rounds
        for event in recorded.events
        if type(event) is Refuse
    }
    attempts = {job.id: job.attempt for job in trial.snapshots[0].jobs}
    early: set[JobId] = set()  # RUN already, so that their real acknowledgement changes nothing
    for recorded, seen in zip(trial.rounds, trial.baseline, strict=False):
        for event in recorded.events:
            if type(event) is Requeue:  # perhaps of a forced start that no round saw
                attempts[event.job] = max(attempts.get(event.job, 0), event.attempt)
        states = dict(seen.states)
        acknowledgements = []
        leading = True
        for position, (job, outcome) in enumerate(seen.decisions):
            if type(outcome) is not Allocation:
                leading = False
                continue
            attempt = attempts[job] = attempts.get(job, 0) + 1
            early.discard(job)
            leading = leading and (job, attempt) not in refused
            if leading and position >= seen.reconstructed:
                acknowledgements.append(Acknowledge(job, attempt))
                states[job] = JobState.RUN
        for job in early.intersection(states):
            early.remove(job)
            if states[job] is JobState.RUN:
                del states[job]
        early.update(event.job for event in acknowledgements)
        yield (
            recorded._replace(events=[*recorded.events, *acknowledgements]),
            seen._replace(reconstructed=seen.reconstructed + len(acknowledgements), states=states),
        )
