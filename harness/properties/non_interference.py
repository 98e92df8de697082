"""Whatever the debugger is told to do, each round and the output are those of the batch run.

So is what it shows at a stop inside a round: the state that the batch run passed through.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import dropwhile

from harness.properties.comparison import compare_round, mismatch_text
from harness.properties.scripted import TRACING, DebuggerStop, scripted
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict
from harness.targets.seam import ReplayRound, Seen
from xce.model.decisions import Allocation, Preemption
from xce.model.jobs import JobId, job_label
from xce.model.plain import Held, PlainAllocation, PlainDecision, plain, plain_outcome
from xce.sim.driver import Replayed

SIDES = "batch", "debugger"


def check(trial: Trial) -> Verdict:
    expected = trial.output
    run = scripted(trial)
    batch = {each.seen.round: each for each in trial.replayed}
    findings = (_difference(batch[ran.observation.round], ran) for ran in run.ran)
    finding = next(filter(None, findings), None)
    stops = (_flaw_of_stop(trial, stop, batch[stop.seen.round].seen) for stop in run.stops)
    finding = finding or next(filter(None, stops), None)
    if not finding:
        run.steps.whole()
        if run.output.getvalue() == expected:
            return None
        finding = Finding("output", "the debugger's --sim-output differs from the batch run's")
    return finding._replace(
        detail=f"{finding.detail}\n{run.told()}".lstrip(), shown_by=finding.shown_by or TRACING
    )


def _difference(batch: ReplayRound, debugged: Replayed) -> Finding | None:
    seen = debugged.observation
    if seen != batch.seen:
        verdict = compare_round(batch.seen, seen, SIDES)
        if isinstance(verdict, Finding):
            return verdict
    if debugged.mismatch == batch.mismatch:
        return None
    detail = "\n".join(
        f"{side}: {mismatch_text(mismatch, seen.hosts) if mismatch else 'no mismatch'}"
        for side, mismatch in zip(SIDES, (batch.mismatch, debugged.mismatch), strict=True)
    )
    summary = "verification says otherwise in the debugger"
    return Finding("verification", summary, seen.round, seen.time, detail=detail)


def _flaw_of_stop(trial: Trial, stop: DebuggerStop, batch: Seen) -> Finding | None:
    """The decisions so far must begin the round's, and the rest must lead to its usage."""
    shown, whole = plain(stop.seen), plain(batch)
    so_far, every = list(shown.decisions or ()), list(whole.decisions or ())
    rest = every[len(so_far) :]
    place = "begin" if stop.job is None else f"decision {job_label(stop.job)}"
    there = f"goto {whole.round} {place}", "info round", "info worker", "info shared"
    if stop.job is None:
        is_placed = len(so_far) == whole.reconstructed
    else:
        is_placed = stop.job not in dict(so_far) and stop.job not in dict(
            _after_its_own(stop.job, rest)
        )
    if so_far != every[: len(so_far)] or not is_placed:
        summary = "a stop inside the round shows other decisions than had been made"
        return Finding("decisions at a stop", summary, whole.round, whole.time, shown_by=there)
    if shown.res_in_use is None or whole.res_in_use is None:
        return None
    held = _amounts(shown.res_in_use, shown.shared_in_use)
    expected = _amounts(whole.res_in_use, whole.shared_in_use)
    for job, outcome in rest:
        if isinstance(outcome, PlainAllocation):
            expected.subtract(_amounts(outcome.hosts, outcome.shared))
        elif isinstance(outcome, Preemption):
            expected.update(_amounts(*_last_allocation(trial, job, whole.round)))
    if held == expected:
        return None
    summary = "a stop inside the round shows other usage than there was"
    detail = "\n".join(
        f"{what}: batch {expected[what]}, debugger {held[what]}"
        for what in sorted({*held, *expected})
        if held[what] != expected[what]
    )
    return Finding(
        "usage at a stop", summary, whole.round, whole.time, detail=detail, shown_by=there
    )


def _after_its_own(job: JobId, rest: list[PlainDecision]) -> list[PlainDecision]:
    """A job's own decision, if it has one, follows those of its victims."""
    return list(dropwhile(lambda decision: decision[1] == Preemption(job), rest))[1:]


def _last_allocation(trial: Trial, victim: JobId, last_round: int) -> PlainAllocation:
    seen = trial.baseline[: last_round - trial.initial.round]
    outcomes: list[object] = [job.allocation for job in trial.initial.jobs if job.id == victim]
    outcomes += [outcome for each in seen for job, outcome in each.decisions if job == victim]
    held = next(each for each in reversed(outcomes) if isinstance(each, Allocation))
    allocation = plain_outcome(held, seen[-1].hosts)
    assert isinstance(allocation, PlainAllocation)
    return allocation


def _amounts(hosts: Mapping[str, Held], shared: Held | None) -> Counter[str]:
    return Counter(
        {
            f"{where} {resource}": int(amount)
            for where, held in (*hosts.items(), ("(shared)", shared or {}))
            for resource, amount in held.items()
        }
    )
