"""Each trace that the script took tells of the decision that was made, and bears it out."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from operator import or_

from harness.properties.scripted import TRACING, scripted
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict
from xce.model.decisions import Allocation, Cause, CauseKind, Outcome, Preemption, Reason
from xce.model.events import follow_hosts
from xce.model.hostsets import HostSet, amount_on
from xce.model.jobs import JobId, JobState, job_label
from xce.model.observations import Observation
from xce.model.resources import SLOTS
from xce.model.resreq import SpanKind
from xce.model.traces import Claim, HostCheck, JobSearch, PartSearch, Trace
from xce.repl.trace_text import trace_lines

_UNTRIED = CauseKind.WAITING, CauseKind.THROTTLED, CauseKind.QUEUE_CLOSED


def check(trial: Trial) -> Verdict:
    baseline = trial.baseline
    run = scripted(trial)
    run.steps.whole()
    by_round: dict[int, list[Trace]] = {}
    for stored in run.debugger.store:
        by_round.setdefault(stored.trace.round, []).append(stored.trace)
    pending = {job.id for job in trial.initial.jobs if job.state is JobState.PEND}
    held = {job.id: job.allocation for job in trial.initial.jobs if job.allocation}  # the latest
    hosts, last = trial.initial.host_order(), max(run.traced, default=0) - trial.initial.round
    for recorded, seen in zip(trial.rounds, baseline[:last], strict=False):
        follow_hosts(hosts, recorded.events)
        for job, state in seen.states.items():
            (pending.add if state is JobState.PEND else pending.discard)(job)
        held.update((job, each) for job, each in seen.decisions if isinstance(each, Allocation))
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
        for trace, flaw in _flaws(traces, seen, pending, held, hosts.removed):
            summary = f"the trace of job {job_label(trace.job)} {flaw}"
            detail = "\n".join([*trace_lines(trace, run.debugger.style, True), run.told()])
            return Finding(flaw, summary, seen.round, seen.time, detail=detail, shown_by=TRACING)
    return None


def _flaws(
    traces: list[Trace],
    seen: Observation,
    pending: set[JobId],
    held: Mapping[JobId, Allocation],
    removed: HostSet,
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
            yield from ((trace, flaw) for flaw in _flaws_of_attempt(attempt, removed))
            yield from ((trace, flaw) for flaw in _flaws_of_preemption(attempt, seen, held))
            if attempt.job in decided and _miscounts_usage(attempt, seen, held):
                yield trace, "shows other usage than there was"


def _order(trace: Trace) -> tuple[int, ...]:
    return -trace.queue_priority, -trace.spec.priority, trace.spec.submit, trace.job


def _flaws_of_outcome(
    trace: Trace, decided: Mapping[JobId, Outcome], pending: set[JobId]
) -> Iterator[str]:
    deciding = trace.job if trace.pends_with is None else trace.pends_with
    is_pend = isinstance(trace.outcome, Reason | Preemption)
    if trace.outcome != decided.get(deciding) or is_pend != (trace.job in pending):
        yield "has another outcome than was decided"
    attempt = trace.attempt
    if isinstance(trace.outcome, Preemption):
        if attempt and attempt.job != trace.outcome.for_job:
            yield "shows an attempt that did not preempt it"
        elif not (attempt or trace.reconstructed):
            yield "does not say why it was preempted"
    elif attempt is None:
        if not trace.reconstructed:
            yield "shows no attempt"
    elif attempt.job == deciding:
        if attempt.outcome != trace.outcome:
            yield "shows an attempt with another outcome"
    elif attempt.job != trace.job or not isinstance(attempt.outcome, Reason):
        yield "shows an attempt that it does not repeat"


def _flaws_of_preemption(
    attempt: JobSearch, seen: Observation, held: Mapping[JobId, Allocation]
) -> Iterator[str]:
    search, own = attempt.preemption, Preemption(attempt.job)
    victims = [job for job, outcome in seen.decisions[seen.reconstructed :] if outcome == own]
    if victims != [victim.job for victim in (search.victims if search else ())]:
        yield "names other victims than were preempted"
    elif search and not victims:
        if not (search.candidates and search.hopeless and attempt.outcome == search.unaided):
            yield "does not say why nobody was preempted"
    elif search:
        if search.hopeless or not {*victims} <= {*search.candidates} or not search.unaided.causes:
            yield "misstates the search for victims"
        # A victim can also push a compound's first member into the way of its second.
        for job, why in search.victims:
            if not any(cause.member or _blames(cause, held[job]) for cause in why.causes):
                yield "gives a victim a reason that is none of its doing"


def _blames(cause: Cause, victim: Allocation) -> bool:
    if cause.kind is CauseKind.SHARED:
        return cause.name in dict(victim.shared)
    return bool(cause.hosts & victim.hosts) or not cause.hosts


def _miscounts_usage(
    attempt: JobSearch, seen: Observation, held: Mapping[JobId, Allocation]
) -> bool:
    """What it saw in use, and the decisions from its own on, make the usage at the round's end."""
    if seen.usage is None:
        return False
    at = [job for job, _ in seen.decisions].index(attempt.job)
    later = [(1, each) for _, each in seen.decisions[at:] if isinstance(each, Allocation)]
    later += [(-1, held[job]) for job, each in seen.decisions[at:] if isinstance(each, Preemption)]
    for part in attempt.parts:
        for shared in part.shared_checks:
            if shared.kind is CauseKind.SHARED:
                since = sum(sign * dict(each.shared).get(shared.name, 0) for sign, each in later)
                if shared.in_use + since != seen.usage.shared_in_use.get(shared.name, 0):
                    return True
        for local in part.host_checks:
            if local.kind is CauseKind.RESOURCE:
                since = sum(sign * _taken(each, local.name) for sign, each in later)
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


# Whether the steps of a traced search lead to its outcome


def _flaws_of_attempt(attempt: JobSearch, removed: HostSet) -> Iterator[str]:
    outcome, parts = attempt.outcome, attempt.parts
    held = 0  # by the earlier members
    for part in parts:
        held = held if part.member > 1 else 0
        yield from _flaws_of_part(part, removed)
        if part.abandoned != (held if isinstance(part.outcome, Reason) else 0):
            yield "misses a rollback"
        if isinstance(part.outcome, Allocation):
            held |= part.outcome.hosts
    if isinstance(outcome, Allocation):
        placed = [part for part in parts if part.choice == parts[-1].choice]
        tasks = sum(share.tasks * share.hosts.bit_count() for share in outcome.shares)
        if held != outcome.hosts or sum(part.tasks for part in placed) != tasks:
            yield "does not lead to the allocation"
    elif isinstance(outcome, Reason) and outcome.causes[0].kind not in _UNTRIED:
        reasons = [part.outcome for part in parts if isinstance(part.outcome, Reason)]
        if outcome.causes != tuple(cause for reason in reasons for cause in reason.causes):
            yield "does not lead to the reason"


def _flaws_of_part(part: PartSearch, removed: HostSet) -> Iterator[str]:
    short = {check[:2] for check in (*part.shared_checks, *part.rechecks) if check.short}
    causes = part.outcome.causes if isinstance(part.outcome, Reason) else ()
    if short != {c[:2] for c in causes if c.kind in (CauseKind.SHARED, CauseKind.LIMIT)}:
        yield "has a shared check that belies the outcome"
    claimed = 0
    for plan in part.plans:
        claimed = 0
        if tuple(claim[:2] for claim in plan.claims) != plan.shape[: len(plan.claims)]:
            yield "claims other buckets than its plan has"
        for claim in plan.claims:
            if claim.taken & ~claimed or not _verdicts_hold(claim, part.host_checks, removed):
                yield "has a wrong verdict on a host"
            claimed |= claim.claimed
        is_filled = plan is part.plans[-1] and bool(short or not causes)
        if plan.rolled_back != (None if is_filled else claimed):
            yield "misses a rollback"
    if isinstance(part.outcome, Allocation) and part.outcome.hosts != claimed:
        yield "does not lead to the allocation"
    if causes and not short and not part.plans:
        yield "shows no plan"
    if causes and not short and not _room_holds(part, removed):
        yield "misstates what hosts had room for"
    if not all(name and of for _, name, of, *_ in (*part.shared_checks, *part.host_checks)):
        yield "has a check without a name"


def _room_holds(part: PartSearch, removed: HostSet) -> bool:
    """Where the span leaves bucket sizes open, room is given for hosts that can take a bucket."""
    span = part.request.span
    if span and span.kind is not SpanKind.BLOCK:
        return part.room == ()
    causes = part.outcome.causes if isinstance(part.outcome, Reason) else ()
    blamed = reduce(or_, (cause.hosts for cause in causes), 0)
    judged = blamed | sum(hosts for _, hosts in part.room)
    some_can = any(cause.kind is CauseKind.TOO_FEW_HOSTS for cause in causes)
    resources = [check for check in part.host_checks if check.kind is CauseKind.RESOURCE]
    for tasks, hosts in part.room:
        fits = all(_has_room(check, at, tasks) for check in resources for at in _ends(hosts))
        if hosts & blamed or not fits or tasks < part.smallest or tasks % part.smallest:
            return False
    return _has_no_gap(judged, removed) and bool(part.room) == (some_can and bool(judged))


def _verdicts_hold(claim: Claim, checks: tuple[HostCheck, ...], removed: HostSet) -> bool:
    """Each host up to the last has one kind of verdict, and the amounts agree with it."""
    short = 0
    for hosts, check in zip(claim.short, checks, strict=True):
        short |= hosts
        if any(_has_room(check, at, claim.tasks) for at in _ends(hosts)):
            return False
        # A host-scoped limit can leave a host out, or count a job there only once.
        if check.kind is CauseKind.RESOURCE and not all(
            _has_room(check, at, claim.tasks) for at in _ends(claim.claimed)
        ):
            return False
    kinds = claim.claimed, claim.closed, claim.unselected, claim.exclusive, claim.taken, short
    judged = reduce(or_, kinds)
    return sum(kinds) == judged and _has_no_gap(judged, removed)


def _has_no_gap(judged: HostSet, removed: HostSet) -> bool:
    """Whether these are all the present hosts up to the last of them."""
    return judged == (1 << judged.bit_length()) - 1 & ~removed


def _has_room(check: HostCheck, host: int, tasks: int) -> bool:
    return amount_on(check.total, host) - amount_on(check.held, host) >= check.wanted(tasks)


def _ends(hosts: HostSet) -> set[int]:
    """The first and the last, so that the cost does not follow the size of the cluster."""
    return {(hosts & -hosts).bit_length() - 1, hosts.bit_length() - 1} if hosts else set()
