"""Ways to alter one decision of a round so that it can still be encoded."""

from collections.abc import Iterator

from xce.model.decisions import Allocation, Cause, CauseKind, Decision, Outcome, Reason, Share
from xce.model.jobs import JobId, job_id, number_of
from xce.workload.values import Alteration

_CLOSED = Reason((Cause(CauseKind.QUEUE_CLOSED, "altered"),))
_ON_FIRST_HOST = Allocation((Share(1, (), 1),))


def altered_lists(
    decisions: list[Decision], at: int, host_count: int
) -> Iterator[tuple[Alteration, list[Decision]]]:
    """Each differs from `decisions` first at `at`, or for an added decision just after it."""
    before, (job, outcome), after = decisions[:at], decisions[at], decisions[at + 1 :]
    yield from with_other_outcomes(decisions, at, host_count)
    if isinstance(outcome, Allocation):
        yield Alteration.KIND, [*before, (job, _CLOSED), *after]
    elif host_count:
        yield Alteration.KIND, [*before, (job, _ON_FIRST_HOST), *after]
    stranger = _stranger(decisions)
    yield Alteration.JOB, [*before, (stranger, outcome), *after]
    yield Alteration.ADDED, [*before, (job, outcome), (stranger, outcome), *after]
    yield Alteration.DROPPED, before + after
    if after:
        yield Alteration.MOVED, [*before, after[0], (job, outcome), *after[1:]]


def with_other_outcomes(
    decisions: list[Decision], at: int, host_count: int
) -> Iterator[tuple[Alteration, list[Decision]]]:
    """A dispatch stays a dispatch, and a PEND a PEND."""
    job, outcome = decisions[at]
    others: Iterator[Outcome]
    if isinstance(outcome, Allocation):
        others = _other_allocations(outcome, host_count)
    else:
        others = _other_reasons(outcome, host_count)
    for other in others:
        yield Alteration.DETAILS, [*decisions[:at], (job, other), *decisions[at + 1 :]]


def _other_allocations(allocation: Allocation, host_count: int) -> Iterator[Allocation]:
    *others, last = allocation.shares
    shared = dict(allocation.shared)
    yield Allocation.of([*others, last._replace(tasks=last.tasks + 1)], shared)
    yield Allocation.of(allocation.shares, {} if shared else {"altered": 1})
    resources = () if last.resources else (("altered", 1),)
    yield Allocation.of([*others, last._replace(resources=resources)], shared)
    if unused := (1 << host_count) - 1 & ~allocation.hosts:
        yield Allocation.of([*others, last._replace(hosts=unused & -unused)], shared)


def _other_reasons(reason: Reason, host_count: int) -> Iterator[Reason]:
    *others, last = reason.causes
    if last.kind is CauseKind.FOREIGN:
        return  # its words are not ours to judge
    yield Reason(tuple(others)) if others else _CLOSED
    if last.name:
        yield Reason((*others, last._replace(name=last.name + "x")))
    if last.member:
        yield Reason((*others, last._replace(member=last.member + 1)))
    if hosts := last.hosts and last.hosts ^ (1 << host_count) - 1:
        yield Reason((*others, last._replace(hosts=hosts)))


def _stranger(decisions: list[Decision]) -> JobId:
    """A job that has no decision in this round."""
    numbers = {number_of(job) for job, _ in decisions}
    return job_id(min(set(range(1, len(numbers) + 2)) - numbers))
