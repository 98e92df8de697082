"""Whether the steps of a traced attempt lead to its outcome."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from xce.model.decisions import Allocation, CauseKind, Reason
from xce.model.hostsets import HostSet, amount_on
from xce.model.resreq import SpanKind
from xce.model.traces import Claim, HostCheck, JobSearch, PartSearch


def flaws_of_attempt(attempt: JobSearch) -> Iterator[str]:
    outcome, parts = attempt.outcome, attempt.parts
    held = 0  # by the earlier members
    for part in parts:
        held = held if part.member > 1 else 0
        yield from _flaws_of_part(part)
        if part.abandoned != (held if isinstance(part.outcome, Reason) else 0):
            yield "misses a rollback"
        if isinstance(part.outcome, Allocation):
            held |= part.outcome.hosts
    if isinstance(outcome, Allocation):
        placed = [part for part in parts if part.choice == parts[-1].choice]
        tasks = sum(share.tasks * share.hosts.bit_count() for share in outcome.shares)
        if held != outcome.hosts or sum(part.tasks for part in placed) != tasks:
            yield "does not lead to the allocation"
    elif isinstance(outcome, Reason) and outcome.causes[0].kind is not CauseKind.QUEUE_CLOSED:
        reasons = [part.outcome for part in parts if isinstance(part.outcome, Reason)]
        if outcome.causes != tuple(cause for reason in reasons for cause in reason.causes):
            yield "does not lead to the reason"


def _flaws_of_part(part: PartSearch) -> Iterator[str]:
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
            if claim.taken & ~claimed or not _verdicts_hold(claim, part.host_checks):
                yield "has a wrong verdict on a host"
            claimed |= claim.claimed
        is_filled = plan is part.plans[-1] and bool(short or not causes)
        if plan.rolled_back != (None if is_filled else claimed):
            yield "misses a rollback"
    if isinstance(part.outcome, Allocation) and part.outcome.hosts != claimed:
        yield "does not lead to the allocation"
    if causes and not short and not part.plans:
        yield "shows no plan"
    if causes and not short and not _room_holds(part):
        yield "misstates what hosts had room for"
    if not all(name and of for _, name, of, *_ in (*part.shared_checks, *part.host_checks)):
        yield "has a check without a name"


def _room_holds(part: PartSearch) -> bool:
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
    return not judged & judged + 1 and bool(part.room) == (some_can and bool(judged))


def _verdicts_hold(claim: Claim, checks: tuple[HostCheck, ...]) -> bool:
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
    kinds = claim.claimed, claim.closed, claim.unselected, claim.taken, short
    judged = claim.claimed | claim.closed | claim.unselected | claim.taken | short
    return sum(kinds) == judged and not judged & judged + 1


def _has_room(check: HostCheck, host: int, tasks: int) -> bool:
    return amount_on(check.total, host) - amount_on(check.held, host) >= check.wanted(tasks)


def _ends(hosts: HostSet) -> set[int]:
    """The first and the last, so that the cost does not follow the size of the cluster."""
    return {(hosts & -hosts).bit_length() - 1, hosts.bit_length() - 1} if hosts else set()
