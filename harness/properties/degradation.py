"""Without a snapshot's allocations, usage is unavailable for exactly as long as those jobs run.

Meanwhile nothing is invented and no mismatch is certain. Afterwards the replay is exact again.
A sim cannot see such a job lose its host, so it may count the job as running until a decision
names it.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from harness.ledger.ledger import Ledger
from harness.properties.comparison import compare_round, error_in, false_mismatch
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict
from harness.targets.replay_options import ReplayOptions
from harness.targets.seam import Field, ReplayRound, Seen
from xce.model.decisions import Preemption, Reason
from xce.model.events import Forced, ForceStart, Modify, RemoveHost
from xce.model.jobs import JobId, JobState, job_label, number_of
from xce.model.observations import Observation
from xce.model.plain import PlainReason

SIDES = "full replay", "without allocations"

_ROUNDS_AFTER_RECOVERY = 3
_TRIED_AGAIN = {JobState.PEND, JobState.STARTING}


def check(trial: Trial) -> Verdict:
    ledger, start = Ledger(trial.initial, our_policy=False), trial.initial.round
    rounds = (ledger.follow(e, s.decisions or (), s.reconstructed, s.states) for e, s in trial.live)
    starts, full = _before_losses(trial) or trial.starts, trial.full_replay
    while not (start in starts and ledger.running):
        if start >= max(starts, default=0):
            return None
        deque(next(rounds, ()), 0)
        start += 1
    truths = full[start - trial.initial.round :]
    states = {name: job.state for name, job in ledger.jobs.live.items()}
    truths = truths[: _knowable(trial, start, {job: states[job] for job in ledger.running})]
    unknown = list(_still_running(ledger, rounds, truths))
    options = ReplayOptions(start, allocations=False)
    replayed = trial.varied(options, min(len(truths), len(unknown) + _ROUNDS_AFTER_RECOVERY))
    finding = next(filter(None, _findings(trial, replayed, truths, unknown, states)), None)
    if not finding and len(replayed.done) < min(len(truths), len(unknown) + 1):
        missing = compare_round(truths[len(replayed.done)], None, SIDES)
        return trial.shown(missing, options)
    return trial.shown(finding, options, len(replayed.done))


def _before_losses(trial: Trial) -> list[int]:
    """The rounds after which a job is about to lose its host, which few snapshots would meet."""
    if not trial.has_our_sim or trial.probes.alter_other % 4 == 0:
        return []
    return [
        seen.round - 1
        for events, seen in trial.live
        if RemoveHost in map(type, events) and set((seen.states or {}).values()) & _TRIED_AGAIN
    ]


def _knowable(trial: Trial, start: int, running: dict[JobId, JobState]) -> int | None:
    """How many rounds come before an event of which no sim can tell whether it applied.

    That is a modify between two removals, or a forced start after one and before the job's answer.
    """
    numbers = {number_of(job) for job in running}
    starting = {job for job, state in running.items() if state is JobState.STARTING}
    has_removed = has_modified = False
    for count, (events, _) in enumerate(trial.live.done[start - trial.initial.round :]):
        for event in events:
            match event:
                case RemoveHost() if has_modified:
                    return count
                case RemoveHost():
                    has_removed = True
                case Modify(job) if has_removed and number_of(job) in numbers:
                    has_modified = True
                case ForceStart(job) | Forced(job) if has_removed and job in starting:
                    return count
    return None


def _still_running(
    ledger: Ledger, rounds: Iterable[Iterator[object]], truths: Sequence[Seen]
) -> Iterator[JobId | None]:
    """For each round that ends with one of the running jobs still in the same attempt, such a job.

    `None` is for a round in which usage may or may not be known: one that preempts the last of
    them, or in which a job that lost its host has not shown it yet.
    """
    attempts = dict(ledger.running)
    lost: set[JobId] = set()
    for dispatches, seen in zip(rounds, truths, strict=False):
        deque(dispatches, 0)
        victims = {job for job, outcome in seen.decisions or () if type(outcome) is Preemption}
        was_preempted = not victims.isdisjoint(attempts)
        lost.update(job for job, held in attempts.items() if held.hosts & ledger.cluster.removed)
        lost.difference_update(job for job, _ in seen.decisions or ())
        lost.intersection_update(ledger.jobs.live)
        attempts = {
            job: held
            for job, held in attempts.items()
            if ledger.running.get(job) is held and job not in victims
        }
        if not (attempts or lost or was_preempted):
            return
        yield min(attempts, default=None)


def _findings(
    trial: Trial,
    rounds: Iterable[ReplayRound],
    truths: Sequence[Seen],
    unknown: Sequence[JobId | None],
    states: dict[JobId, JobState],
) -> Iterator[Finding | None]:
    # Decisions that were overruled change states too, so only where jobs end up must agree.
    true_states, fields = states.copy(), trial.varied_fields
    # Our sim follows the recording after a mismatch. Another need not, and is then on its own.
    has_strayed = False
    for index, (replayed, truth) in enumerate(zip(rounds, truths, strict=False)):
        seen = replayed.seen
        if index <= len(unknown) and seen.states is not None and truth.states is not None:
            states.update(seen.states)
            true_states.update(truth.states)
            seen, truth = seen._replace(states=states), truth._replace(states=true_states)
        if index < len(unknown):
            if (job := unknown[index]) is not None:
                yield _invented_usage(seen, job, Field.RES_IN_USE in fields)
            if not has_strayed:
                yield _while_unknown(replayed, truth)
            has_strayed |= not trial.has_our_sim and _actions(seen) != _actions(truth)
        elif not has_strayed:
            verdict = None if seen == truth else compare_round(truth, seen, SIDES, fields)
            yield verdict if isinstance(verdict, Finding) else false_mismatch([replayed])
            if Field.RES_IN_USE in fields and _has_usage(truth) and not _has_usage(seen):
                summary = "usage stays unavailable, though every allocation is known again"
                yield Finding("availability", summary, seen.round, seen.time)


def _has_usage(seen: Seen) -> bool:
    return (seen.usage if isinstance(seen, Observation) else seen.res_in_use) is not None


def _actions(seen: Seen) -> list[object]:
    return [one for one in seen.decisions or () if not isinstance(one[1], Reason | PlainReason)]


def _invented_usage(seen: Seen, job: JobId, is_observed: bool) -> Finding | None:
    if not (is_observed and _has_usage(seen)):
        return None
    summary = f"the sim reports usage, though the allocation of job {job_label(job)} is unknown"
    return Finding("invented usage", summary, seen.round, seen.time)


def _while_unknown(replayed: ReplayRound, truth: Seen) -> Finding | None:
    seen, mismatch = replayed.seen, replayed.mismatch
    own, true = (list((each.decisions or ())[: each.reconstructed]) for each in (seen, truth))
    if own != true:
        summary = "the sim reconstructs other dispatches than the full replay does"
        return Finding("invented dispatch", summary, seen.round, seen.time)
    if mismatch and not (mismatch.inconclusive and (mismatch.own or mismatch.recorded)):
        return false_mismatch([replayed])
    # Only the heading matters, and wording the decisions costs in proportion to the hosts.
    heading = mismatch and mismatch._replace(own=None, recorded=None).lines(())[0]
    if heading and "inconclusive" not in heading:
        summary = "a mismatch is told as certain, though an allocation is unknown"
        return Finding("wording", summary, seen.round, seen.time)
    return error_in(seen, SIDES[1])
