"""The one renderer of traces, for the console, the trace file and `info trace`."""

from collections.abc import Iterator
from typing import assert_never

from xce.core.planes import first_hosts
from xce.model.decisions import Allocation, Preemption, Reason
from xce.model.formatting import count_text
from xce.model.hostsets import HostSet
from xce.model.jobs import job_label
from xce.model.traces import Trace
from xce.repl.search_text import SearchText, candidates_text
from xce.repl.style import (
    UNTRIED,
    Page,
    Style,
    amounts_of,
    cause_on,
    demand_text,
    in_host_order,
    owner_text,
    unavailable_text,
    within,
)

OUTCOME_HOSTS = 50


def trace_lines(trace: Trace, style: Style, full: bool, repeat: bool = True) -> list[str]:
    """At most `style.lines` lines, with the outcome always among them.

    Without `repeat`, another job's attempt is only referred to.
    """
    ending = within(style.lines // 2, _outcome(trace, style))
    page = Page(style.lines - len(ending))
    for line in _head(trace):
        page.add(0, line)
    attempt = trace.attempt
    if isinstance(trace.outcome, Preemption):
        for line in _choice_of_victim(trace, style):
            page.add(1, line)
    elif trace.reconstructed:
        page.add(1, "reconstructed: it was already running, so its allocation is the recorded one")
    elif attempt is None:
        page.add(1, "no search was made")
    elif attempt.job != trace.job:
        page.add(1, f"pends with its class: it repeats the attempt of job {job_label(attempt.job)}")
        if repeat:
            SearchText(page, style, full).attempt(attempt)
    else:
        SearchText(page, style, full).attempt(attempt)
        if trace.pends_with is not None:
            first = job_label(trace.pends_with)
            page.add(1, f"tried again after a dispatch; it pends with the reason of job {first}")
    return [*page.finished(), *ending]


def _choice_of_victim(trace: Trace, style: Style) -> Iterator[str]:
    if not (trace.attempt and (search := trace.attempt.preemption)):
        yield "reconstructed: an event had stopped it, so its preemption is the recorded one"
        return
    other = f"job {job_label(trace.attempt.job)}"
    why = next(victim.why for victim in search.victims if victim.job == trace.job)
    yield f"{other} did not fit: {style.causes(search.unaided.causes)}"
    yield f"it fitted with {candidates_text(search)} released"
    yield f"this job is a victim because, with it put back: {style.causes(why.causes)}"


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
    if trace.unaccounted:
        yield f"  warning: {unavailable_text(trace.unaccounted)}; more may have been in use"


def _outcome(trace: Trace, style: Style) -> Iterator[str]:
    match outcome := trace.outcome:
        case str():
            yield f"  outcome: no decision: {outcome}"
        case Reason():
            yield "  outcome: PEND"
            yield from _pend(outcome, style)
        case Allocation():
            yield "  outcome: DISPATCH"
            yield from _dispatch(outcome, style)
            if trace.charged:
                yield f"    charged to {', '.join(trace.charged)}"
        case Preemption():
            yield f"  outcome: {style.outcome(outcome)}"
        case _:
            assert_never(outcome)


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
        untried = cause.kind in UNTRIED
        yield f"    {cause_on(cause, hosts)}{', so no host was looked at' * untried}"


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
