"""The one renderer of traces, for the console, the trace file and `info trace`."""

from collections.abc import Iterator, Sequence
from itertools import chain

from xce.core.planes import first_hosts
from xce.model.decisions import Allocation, CauseKind, Outcome, Reason
from xce.model.hostsets import HostSet
from xce.model.jobs import job_label
from xce.model.resreq import SpanKind
from xce.model.traces import Attempt, Claim, HostCheck, PartSearch, Plan, SharedCheck, Trace
from xce.model.wording import count_text
from xce.repl.style import (
    Style,
    alike_hosts,
    amounts_of,
    cause_on,
    demand_text,
    in_host_order,
    owner_text,
    path_text,
    subject,
    within,
)

OUTCOME_HOSTS = 50
_RUNS_PER_LINE = 10


def trace_lines(trace: Trace, style: Style, full: bool, repeat: bool = True) -> list[str]:
    """At most `style.lines` lines, with the outcome always among them.

    Without `repeat`, another job's attempt is only referred to.
    """
    ending = list(within(style.lines // 2, _outcome(trace.outcome, style)))
    body = chain(_head(trace), _search(trace, style, full, repeat))
    return [*within(style.lines - len(ending), body), *ending]


def _head(trace: Trace) -> Iterator[str]:
    spec = trace.spec
    yield (
        f"trace of job {job_label(trace.job)} in round {trace.round} (time {trace.time}),"
        f" position {trace.position:,} of {trace.jobs_in_round:,}"
    )
    yield (
        f"  order: queue priority {trace.queue_priority}, job priority {spec.priority},"
        f" submitted at {spec.submit}"
    )
    least = "" if spec.min_tasks is None else f" (the minimum of {spec.min_tasks} has no effect)"
    yield f"  asks: {demand_text(spec.tasks, spec.request)}{least}; {owner_text(spec)}"


def _search(trace: Trace, style: Style, full: bool, repeat: bool) -> Iterator[str]:
    attempt = trace.attempt
    if trace.reconstructed:
        yield "  reconstructed: the job was already running, so its allocation is the recorded one"
    elif attempt is None:
        yield "  no search was made"
    elif attempt.job != trace.job:
        yield f"  pends with its class: it repeats the attempt of job {job_label(attempt.job)}"
        if repeat:
            yield from _attempt(attempt, style, full)
    else:
        yield from _attempt(attempt, style, full)
        if trace.pends_with is not None:
            first = job_label(trace.pends_with)
            yield f"  tried again after a dispatch; it pends with the reason of job {first}"


def _attempt(attempt: Attempt, style: Style, full: bool) -> Iterator[str]:
    yield f"  cluster-wide limits matched: {', '.join(attempt.limits) or 'none'}"
    if attempt.host_limits:
        yield f"  host-scoped limits matched: {', '.join(attempt.host_limits)}"
    for part, following in zip(attempt.parts, (*attempt.parts[1:], None), strict=False):
        path = path_text(part.choice, part.member)
        if not path:
            yield from _indented(_part(part, style, full))
            continue
        yield f"  {path}: {demand_text(part.tasks, part.request)}"
        yield from _indented(_indented(_part(part, style, full)))
        yield f"    {_part_outcome(part.outcome, style)}"
        if part.abandoned:
            yield f"  rollback: the earlier members give up {style.hosts(part.abandoned)}"
        if part.choice and part.member and not (following and following.choice == part.choice):
            fits = isinstance(part.outcome, Allocation)
            yield f"  choice {part.choice} {'fits' if fits else 'fails'}"


def _part_outcome(outcome: Outcome | None, style: Style) -> str:
    if outcome is None:
        return "cut short by the error"
    if isinstance(outcome, Allocation):
        return f"placed: {style.placement(outcome)}"
    return f"fails: {style.causes([c._replace(choice=0, member=0) for c in outcome.causes])}"


def _part(part: PartSearch, style: Style, full: bool) -> Iterator[str]:
    for check in part.shared_checks:
        yield f"check {_shared_check(check, style)}"
    span = part.request.span
    split_over = 0
    for number, plan in enumerate(part.plans, 1):
        hosts = sum(buckets for _, buckets in plan.shape)
        if span is None and hosts > split_over + 1:
            skipped = "-".join(map(str, sorted({split_over + 1, hosts - 1})))
            yield f"splits over {skipped} hosts are skipped: they must fail likewise"
        split_over = hosts
        yield f"plan {number}: {_shape(plan, bool(span and span.kind is SpanKind.BLOCK))}"
        for claim in plan.claims:
            yield from _indented(_claim(claim, part.host_checks, style, full))
        if plan.rolled_back is None:
            yield "  filled"
        elif plan.rolled_back:
            yield f"  not filled; rollback of {style.hosts(plan.rolled_back)}"
        else:
            yield "  not filled"
    if span is None and 0 < split_over < part.tasks and part.plans[-1].rolled_back is not None:
        yield "splits over more hosts are skipped: too few have room"
    if part.room:
        yield f"the hosts have {room_text(part)}"
    for check in part.rechecks:
        yield f"check the real total of {_shared_check(check, style)}"


def room_text(part: PartSearch) -> str:
    tasks = sum(each * hosts.bit_count() for each, hosts in part.room)
    hosts = sum(hosts.bit_count() for _, hosts in part.room)
    uneven = ", but in no even split" if tasks >= part.tasks else ""
    return f"room for {count_text(tasks, 'task')} on {count_text(hosts, 'host')}{uneven}"


def _shape(plan: Plan, in_blocks: bool) -> str:
    if in_blocks:
        size, blocks = plan.shape[0]
        return f"one pass for {count_text(blocks, 'block')} of {count_text(size, 'task')}"
    return " and ".join(
        f"{count_text(buckets, 'host')} with {count_text(tasks, 'task')}"
        for tasks, buckets in plan.shape
    )


def _shared_check(check: SharedCheck, style: Style) -> str:
    amounts = check.total, check.in_use, check.uncommitted, check.wanted
    text = _levels(check.resource, amounts, style)
    return f"{subject(*check[:3])}: {text}: {'short' if check.short else 'enough'}"


def _levels(resource: str, amounts: Sequence[int], style: Style) -> str:
    labelled = zip(("total", "in use", "uncommitted", "wanted"), amounts, strict=True)
    return ", ".join(f"{label} {style.amount(resource, amount)}" for label, amount in labelled)


def _claim(claim: Claim, checks: Sequence[HostCheck], style: Style, full: bool) -> Iterator[str]:
    passed_over = [
        (claim.closed, "closed"),
        (claim.unselected, "not selected"),
        (claim.taken, "already claimed"),
    ]
    short = [(hosts, check) for hosts, check in zip(claim.short, checks, strict=True) if hosts]
    counted = [
        (claim.claimed, "claimed"),
        *passed_over,
        *((hosts, f"short of {subject(*check[:3])}") for hosts, check in short),
    ]
    counts = ", ".join(f"{hosts.bit_count():,} {verdict}" for hosts, verdict in counted if hosts)
    yield f"hosts for {count_text(claim.tasks, 'task')}: {counts or 'there are none'}"
    if full:
        verdicts = [(hosts, verdict) for hosts, verdict in counted[:4] if hosts]
        for hosts, check in short:
            verdicts += _shortfalls(hosts, check, claim.tasks, style)
        for hosts, verdict in sorted(verdicts, key=lambda pair: pair[0] & -pair[0]):
            runs = style.host_runs(hosts)
            for at in range(0, len(runs), _RUNS_PER_LINE):
                yield f"  {' '.join(runs[at : at + _RUNS_PER_LINE])} {verdict}"


def _shortfalls(
    hosts: HostSet, check: HostCheck, tasks: int, style: Style
) -> Iterator[tuple[HostSet, str]]:
    """The hosts, split into those whose amounts are all alike."""
    for alike, (total, in_use, held) in alike_hosts(hosts, (check.total, check.in_use, check.held)):
        text = _levels(check.resource, (total, in_use, held - in_use, check.wanted(tasks)), style)
        yield alike, f"short of {subject(*check[:3])}: {text}"


def _outcome(outcome: Outcome | str, style: Style) -> Iterator[str]:
    if isinstance(outcome, str):
        yield f"  outcome: no decision: {outcome}"
    elif isinstance(outcome, Reason):
        yield "  outcome: PEND"
        yield from _pend(outcome, style)
    else:
        yield "  outcome: DISPATCH"
        yield from _dispatch(outcome, style)


def _pend(reason: Reason, style: Style) -> Iterator[str]:
    """The hosts to be listed are dealt out among the causes, so that each shows some."""
    with_hosts = sum(1 for cause in reason.causes if cause.hosts)
    left = OUTCOME_HOSTS
    for cause in reason.causes:
        hosts = ""
        if cause.hosts:
            listed = _at_most(-(-left // with_hosts), cause.hosts)
            left, with_hosts = left - listed.bit_count(), with_hosts - 1
            hosts = " ".join(style.host_runs(listed))
            if more := (cause.hosts ^ listed).bit_count():
                hosts = f"{hosts} and {more:,} more" if hosts else count_text(more, "host")
        queue = cause.kind is CauseKind.QUEUE_CLOSED
        yield f"    {cause_on(cause, hosts)}{', so no host was looked at' * queue}"


def _dispatch(allocation: Allocation, style: Style) -> Iterator[str]:
    listed = _at_most(OUTCOME_HOSTS, allocation.hosts)
    rest: dict[str, int] = {}
    for share in in_host_order(allocation.shares):
        if hosts := share.hosts & listed:
            yield f"    {' '.join(style.host_runs(hosts))}: {style.share(share)}"
        if count := (share.hosts & ~listed).bit_count():
            for resource, amount in amounts_of(share):
                rest[resource] = rest.get(resource, 0) + amount * count
    if rest:
        more = count_text((allocation.hosts ^ listed).bit_count(), "more host")
        yield f"    {more}, in all: {style.amounts(rest.items())}"
    if allocation.shared:
        yield f"    shared: {style.amounts(allocation.shared)}"


def _at_most(count: int, hosts: HostSet) -> HostSet:
    return first_hosts(hosts, min(count, hosts.bit_count())) if count and hosts else 0


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
