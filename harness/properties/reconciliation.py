"""Filing acknowledgements with their dispatches changes nothing but the marking of those."""

from collections.abc import Iterator

from harness.properties.trial import Trial
from harness.properties.verdicts import Verdict
from harness.targets.replay_options import ReplayOptions
from harness.targets.seam import Seen
from xce.model.decisions import Allocation
from xce.model.events import Acknowledge, Refuse, Requeue
from xce.model.jobs import JobId, JobState
from xce.model.plain import PlainAllocation

SIDES = "expected", "acknowledged early"


def check(trial: Trial) -> Verdict:
    filed = list(_filed_early(trial))
    options = ReplayOptions(acknowledge={seen.round: early for early, seen in filed if early})
    if not options.acknowledge:
        return None
    return trial.compare_varied(options, [expected for _, expected in filed], SIDES)


def _filed_early(trial: Trial) -> Iterator[tuple[list[Acknowledge], Seen]]:
    """For each round, the acknowledgements of its leading dispatches, and what it should show."""
    refused = {
        (event.job, event.attempt)
        for played in trial.live
        for event in played.events
        if type(event) is Refuse
    }
    attempts = {job.id: job.attempt for job in trial.initial.jobs}
    early: set[JobId] = set()  # RUN already, so that their real acknowledgement changes nothing
    for played, seen in zip(trial.live, trial.full_replay, strict=False):
        for event in played.events:
            if type(event) is Requeue:  # perhaps of a forced start that no round saw
                attempts[event.job] = max(attempts.get(event.job, 0), event.attempt)
        states = dict(seen.states or {})
        acknowledgements = []
        leading = True
        for position, (job, outcome) in enumerate(seen.decisions or ()):
            if not isinstance(outcome, Allocation | PlainAllocation):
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
            acknowledgements,
            seen._replace(
                reconstructed=seen.reconstructed + len(acknowledgements),
                states=None if seen.states is None else states,  # type: ignore[arg-type]
            ),
        )
