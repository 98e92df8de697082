"""Each trace that the script took tells of the decision that was made, and bears it out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from harness.properties.scripted import TRACING, scripted
from harness.properties.trace_search import flaws_of_attempt
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict
from xce.model.decisions import Allocation, CauseKind, Outcome, Reason
from xce.model.jobs import JobId, JobState, job_label
from xce.model.observations import Observation
from xce.model.resources import SLOTS
from xce.model.traces import JobSearch, Trace
from xce.repl.trace_text import trace_lines


def check(trial: Trial) -> Verdict:
    baseline = trial.baseline
    run = scripted(trial)
    run.steps.whole()
    by_round: dict[int, list[Trace]] = {}
    for stored in run.debugger.store:
        by_round.setdefault(stored.trace.round, []).append(stored.trace)
    pending = {job.id for job in trial.initial.jobs if job.state is JobState.PEND}
    for seen in baseline[: max(run.traced, default=0) - trial.initial.round]:
        for job, state in seen.states.items():
            (pending.add if state is JobState.PEND else pending.discard)(job)
        if seen.round not in run.traced:
            continue
        traces, chosen = by_round.get(seen.round, []), run.traced[seen.round]
        untraced = pending.union(dict(seen.decisions)).difference(trace.job for trace in traces)
        missing = [job for job in untraced if not chosen or job in chosen.selection]
        if missing and not run.debugger.store.dropped:
            summary = f"job {job_label(min(missing))} was not traced"
            return Finding(
                "missing", summary, seen.round, seen.time, detail=run.told(), shown_by=TRACING
            )
        for trace, flaw in _flaws(traces, seen, pending):
            summary = f"the trace of job {job_label(trace.job)} {flaw}"
            detail = "\n".join([*trace_lines(trace, run.debugger.style, True), run.told()])
            return Finding(flaw, summary, seen.round, seen.time, detail=detail, shown_by=TRACING)
    return None


def _flaws(
    traces: list[Trace], seen: Observation, pending: set[JobId]
) -> Iterator[tuple[Trace, str]]:
    decided = dict(seen.decisions)
    adopted = [job for job, _ in seen.decisions[: seen.reconstructed]]
    took_part = len(pending | decided.keys())
    traces.sort(key=lambda trace: trace.position)
    for earlier, trace in pairwise(traces):
        in_order = earlier.reconstructed or _order(earlier) < _order(trace)
        if not in_order or earlier.position == trace.position:
            yield trace, "is out of order"
    judged = set()
    for trace in traces:
        if trace.jobs_in_round != took_part or not 1 <= trace.position <= took_part:
            yield trace, "miscounts the round's jobs"
        if trace.reconstructed != (trace.job in adopted):
            yield trace, "is wrongly marked"
        yield from ((trace, flaw) for flaw in _flaws_of_outcome(trace, decided, pending))
        if (attempt := trace.attempt) and attempt.job not in judged:
            judged.add(attempt.job)
            yield from ((trace, flaw) for flaw in flaws_of_attempt(attempt))
            if attempt.job in decided and _miscounts_usage(attempt, seen):
                yield trace, "shows other usage than there was"


def _order(trace: Trace) -> tuple[int, ...]:
    return -trace.queue_priority, -trace.spec.priority, trace.spec.submit, trace.job


def _flaws_of_outcome(
    trace: Trace, decided: Mapping[JobId, Outcome], pending: set[JobId]
) -> Iterator[str]:
    deciding = trace.job if trace.pends_with is None else trace.pends_with
    is_pend = isinstance(trace.outcome, Reason)
    if trace.outcome != decided.get(deciding) or is_pend != (trace.job in pending):
        yield "has another outcome than was decided"
    attempt = trace.attempt
    if attempt is None:
        if not trace.reconstructed:
            yield "shows no attempt"
    elif attempt.job == deciding:
        if attempt.outcome != trace.outcome:
            yield "shows an attempt with another outcome"
    elif attempt.job != trace.job or not isinstance(attempt.outcome, Reason):
        yield "shows an attempt that it does not repeat"


def _miscounts_usage(attempt: JobSearch, seen: Observation) -> bool:
    """What it saw in use, and the dispatches from its own on, make the usage at the round's end."""
    if seen.usage is None:
        return False
    at = [job for job, _ in seen.decisions].index(attempt.job)
    later = [outcome for _, outcome in seen.decisions[at:] if isinstance(outcome, Allocation)]
    for part in attempt.parts:
        for shared in part.shared_checks:
            if shared.kind is CauseKind.SHARED:
                since = sum(dict(each.shared).get(shared.name, 0) for each in later)
                if shared.in_use + since != seen.usage.shared_in_use.get(shared.name, 0):
                    return True
        for local in part.host_checks:
            if local.kind is CauseKind.RESOURCE:
                since = sum(_taken(each, local.name) for each in later)
                if _sum(local.in_use) + since != _sum(seen.usage.res_in_use.get(local.name, ())):
                    return True
    return False


def _taken(allocation: Allocation, resource: str) -> int:
    return sum(
        (tasks if resource == SLOTS else dict(amounts).get(resource, 0)) * hosts.bit_count()
        for tasks, amounts, hosts in allocation.shares
    )


def _sum(planes: Sequence[int]) -> int:
    return sum(plane.bit_count() << bit for bit, plane in enumerate(planes))
