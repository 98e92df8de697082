"""Without a snapshot's allocations, usage is unavailable for exactly as long as those jobs run.

Meanwhile nothing is invented and no mismatch is certain. Afterwards the replay is exact again.
"""

from collections.abc import Iterator

from harness.properties.comparison import compare_round, error_in, false_mismatch
from harness.properties.trial import SIM, Trial, encoded
from harness.properties.verdicts import Finding, Verdict
from xce.model.fields import amended
from xce.model.jobs import JobId, JobState, job_label
from xce.model.observations import Observation
from xce.model.recordings import Snapshot
from xce.sim.driver import Replayed

SIDES = "full replay", "without allocations"

_ROUNDS_AFTER_RECOVERY = 3


def check(trial: Trial) -> Verdict:
    whole = next((each for each in trial.snapshots if _running(each)), None)
    if whole is None:
        return None
    stripped = amended(whole, jobs=tuple(job._replace(allocation=None) for job in whole.jobs))
    rest = trial.after(whole)
    baseline = trial.baseline[rest]
    unknown = list(_still_running(_running(whole), baseline))
    rounds = trial.rounds[rest][: len(unknown) + _ROUNDS_AFTER_RECOVERY]
    finding = trial.watchdog.run(SIM, _findings(trial, stripped, baseline, unknown))
    for each in finding:
        if each:
            return each._replace(recording=encoded([stripped, *rounds], trial.header))
    return None


def _running(snapshot: Snapshot) -> set[JobId]:
    return {job.id for job in snapshot.jobs if job.state is not JobState.PEND}


def _still_running(jobs: set[JobId], baseline: list[Observation]) -> Iterator[JobId]:
    """For each round that ends with one of these jobs still in the same attempt, such a job."""
    for seen in baseline:
        jobs -= {job for job, _ in seen.decisions}
        jobs -= {job for job, state in seen.states.items() if state is not JobState.RUN}
        if not jobs:
            return
        yield min(jobs)


def _findings(
    trial: Trial, stripped: Snapshot, baseline: list[Observation], unknown: list[JobId]
) -> Iterator[Finding | None]:
    driver = trial.driver(stripped)
    # Decisions that were overruled change states too, so only where jobs end up must agree.
    states = {job.id: job.state for job in stripped.jobs}
    true_states = states.copy()
    compared = baseline[: len(unknown) + _ROUNDS_AFTER_RECOVERY]
    for index, (recorded, truth) in enumerate(
        zip(trial.rounds[trial.after(stripped)], compared, strict=False)
    ):
        replayed = driver.run_round(recorded)
        seen = replayed.observation
        if index <= len(unknown):
            states.update(seen.states)
            true_states.update(truth.states)
            seen, truth = seen._replace(states=states), truth._replace(states=true_states)
        if index < len(unknown):
            yield _while_unknown(replayed, truth, unknown[index])
        else:
            verdict = None if seen == truth else compare_round(truth, seen, SIDES)
            yield verdict if isinstance(verdict, Finding) else false_mismatch([replayed])


def _while_unknown(replayed: Replayed, truth: Observation, job: JobId) -> Finding | None:
    seen, mismatch = replayed.observation, replayed.mismatch
    though = f"though the allocation of job {job_label(job)} is unknown"
    if seen.usage is not None:
        return Finding("invented usage", f"the sim reports usage, {though}", seen.round, seen.time)
    if seen.decisions[: seen.reconstructed] != truth.decisions[: truth.reconstructed]:
        summary = "the sim reconstructs other dispatches than the full replay does"
        return Finding("invented dispatch", summary, seen.round, seen.time)
    if mismatch and not (mismatch.inconclusive and (mismatch.own or mismatch.recorded)):
        return false_mismatch([replayed])
    # Only the heading matters, and wording the decisions costs in proportion to the hosts.
    heading = mismatch and mismatch._replace(own=None, recorded=None).lines(seen.hosts)[0]
    if heading and "inconclusive" not in heading:
        return Finding("wording", f"a mismatch is told as certain, {though}", seen.round, seen.time)
    return error_in(seen, SIDES[1])
