"""Filing an event with the decision that caused it changes nothing but that decision's marking.

The events are the acknowledgement of a dispatch, and the requeue of a preemption's victim.
"""

from collections.abc import Iterator

from harness.properties.trial import Trial
from harness.properties.verdicts import Verdict
from harness.targets.replay_options import ReplayOptions
from harness.targets.seam import Seen
from xce.model.decisions import Allocation, Preemption
from xce.model.events import Acknowledge, AttemptEvent, Refuse, Requeue
from xce.model.jobs import JobId, JobState
from xce.model.plain import PlainAllocation

SIDES = "expected", "filed early"


def check(trial: Trial) -> Verdict:
    filed = list(_filed_early(trial))
    options = ReplayOptions(early={seen.round: early for early, seen in filed if early})
    if not options.early:
        return None
    return trial.compare_varied(options, [expected for _, expected in filed], SIDES)


def _filed_early(trial: Trial) -> Iterator[tuple[list[AttemptEvent], Seen]]:
    """For each round, the events for its leading decisions, and what it should show."""
    refused = {
        (event.job, event.attempt)
        for played in trial.live
        for event in played.events
        if type(event) is Refuse
    }
    leaves_preemptor = trial.probes.alter_way % 2  # to be placed afresh, where its victims were
    attempts = {job.id: job.attempt for job in trial.initial.jobs}
    early: set[JobId] = set()  # RUN already, so that their real acknowledgement changes nothing
    for played, seen in zip(trial.live, trial.full_replay, strict=False):
        for event in played.events:
            if type(event) is Requeue:  # perhaps of a forced start that no round saw
                attempts[event.job] = max(attempts.get(event.job, 0), event.attempt)
        states = dict(seen.states or {})
        filed: list[AttemptEvent] = []
        leading = True
        started = set()
        for position, (job, outcome) in enumerate(seen.decisions or ()):
            if isinstance(outcome, Preemption):
                # Stopping a job that started in this round would leave its dispatch unclaimed.
                leading = leading and job not in started
                if leading and position >= seen.reconstructed:
                    filed.append(Requeue(job, attempts[job]))
                continue
            if not isinstance(outcome, Allocation | PlainAllocation):
                leading = False
                continue
            attempt = attempts[job] = attempts.get(job, 0) + 1
            early.discard(job)
            started.add(job)
            leading = leading and (job, attempt) not in refused
            if leaves_preemptor and filed and type(filed[-1]) is Requeue:
                leading = False
            if leading and position >= seen.reconstructed:
                filed.append(Acknowledge(job, attempt))
                states[job] = JobState.RUN
        for job in early.intersection(states):
            early.remove(job)
            if states[job] is JobState.RUN:
                del states[job]
        early.update(event.job for event in filed if type(event) is Acknowledge)
        yield (
            filed,
            seen._replace(
                reconstructed=seen.reconstructed + len(filed),
                states=None if seen.states is None else states,  # type: ignore[arg-type]
            ),
        )
