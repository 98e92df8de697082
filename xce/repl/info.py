"""`info`: jobs, hosts, limits, queues and shared resources where the debugger stands."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby

from xce.core.core import Core
from xce.core.jobs import Job
from xce.model.errors import InputError, quoted, suggestion
from xce.model.formatting import count_text, first_of, hosts_text, table_lines
from xce.model.hostsets import HostSet, Planes, amount_on, names_of
from xce.model.jobs import JobId, JobSpec, JobState, job_id, job_label, number_of
from xce.model.observations import Usage
from xce.model.plain import by_host
from xce.model.resources import JOBS, LIMIT_LISTS, SLOTS, Host, Limit
from xce.repl.debugger import Debugger
from xce.repl.history import histories
from xce.repl.job_decisions import count_ahead, pending_count
from xce.repl.job_lists import JobSelection
from xce.repl.style import (
    UNAVAILABLE,
    Style,
    alike_hosts,
    demand_text,
    first_host,
    jobs_brief,
    left_out,
    owner_text,
    settings_of,
    unavailable_text,
)
from xce.repl.words import at_most, keyword, leading_jobs
from xce.workload.notation import expand_hosts

JOB_STATES = ("pending", "running")

_JOB_COLUMNS = "JOB", "STATE", "USER", "QUEUE", "SUBMIT", "TASKS", "HOSTS", "SETTINGS"


def info_round(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    at_most(0, words)
    core = debugger.view()
    pending = pending_count(core)
    yield debugger.place()
    yield (
        f"{count_text(len(core.cluster.index), 'host')},"
        f" {count_text(len(core.table.jobs) - pending, 'job')} running, {pending:,} pending"
    )
    if debugger.inside and core.decisions:
        yield "decided so far:"
        for job, outcome in core.decisions:
            yield f"  {jobs_brief([job])} {debugger.style.outcome(outcome)}"
    yield from unavailable_note(core)


def info_jobs(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    core, style = debugger.view(), debugger.style
    named, rest = leading_jobs(words)
    at_most(1, rest)
    state = keyword(rest[0], JOB_STATES, "state") if rest else None
    if named:
        selection = JobSelection(named)
        jobs = selection.live(core.table)
        yield from absent(debugger, selection, jobs)
        if not (jobs or state) and (gone := selection.only()) is not None:
            yield from _history_lines(debugger, gone)
    else:
        jobs = [job for _, job in sorted(core.table.jobs.items())]
    if state:
        jobs = [job for job in jobs if (job.state is JobState.PEND) == (state == "pending")]
    if not jobs and (state or not named):
        yield f"none is {state}" if state else "there are no jobs"
    if named and len(jobs) == 1:
        yield standing(core, jobs[0], style)
        yield from _history_lines(debugger, jobs[0].id, jobs[0])
    elif jobs:
        rows = [_job_row(job, style) for job in jobs[: style.lines - 2]]
        yield from _table(_JOB_COLUMNS, rows)
        if len(jobs) > len(rows):
            yield left_out(len(jobs) - len(rows))


def info_workers(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    core, style = debugger.view(), debugger.style
    cluster, usage = core.cluster, core.usage()
    hosts = [cluster.hosts[at] for at in sorted(cluster.index.values())]
    removed = dict.fromkeys(n for n in cluster.names() if n not in cluster.index)
    if words:
        names = _chosen(expand_hosts(" ".join(words)), {**cluster.index, **removed}, "host")
        hosts = [cluster.hosts[cluster.index[name]] for name in names if name not in removed]
        removed = dict.fromkeys(name for name in names if name in removed)
    owners: dict[str, list[JobId]] = {}
    for job in core.table.jobs.values():
        if job.spec.exclusive and job.allocation:
            for name in names_of(job.allocation.hosts, cluster.names()):
                owners.setdefault(name, []).append(job.id)
    used = by_host(usage.res_in_use, cluster.names()) if usage else {}
    rows = []
    for (_, held, owner), group in groupby(
        hosts, lambda h: ((h.attributes, h.closed), used.get(h.name, {}), owners.get(h.name))
    ):
        alike = list(group)
        described = _host_text(alike[0], held if usage else None, style)
        described += f"  exclusive to {jobs_brief(owner)}" if owner else ""
        rows += [(run, described) for run in hosts_text(host.name for host in alike).split()]
    yield from table_lines([*rows, *((run, "removed") for run in hosts_text(removed).split())])
    if not (hosts or removed):
        yield "there are no hosts"
    elif words and len(hosts) == 1:
        bit = 1 << cluster.index[hosts[0].name]
        jobs = core.table.jobs.values()
        if here := [job.id for job in jobs if job.allocation and job.allocation.hosts & bit]:
            yield f"  runs {jobs_brief(here)}"
    yield from unavailable_note(core)


def info_limits(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    core, style = debugger.view(), debugger.style
    usage = core.usage()
    limits = {limit.name: limit for limit in core.cluster.limits}
    instances: dict[str, list[str]] = {}
    for instance in sorted([*usage.limits, *usage.host_limits]) if usage else ():
        name = re.split("/[uqp]=", instance.removeprefix("limit="))[0]
        instances.setdefault(name, []).append(instance)
    for name in _chosen(words, limits, "limit"):
        limit = limits[name]
        lists = ((key, getattr(limit, key)) for key in LIMIT_LISTS)
        scope = [f"{key}={','.join(first_of(each, len(each), 10))}" for key, each in lists if each]
        yield " ".join([f"limit {name}: max {style.amounts(limit.max)}", *scope])
        if usage is None:
            yield f"  instances {UNAVAILABLE}"
        elif name not in instances:
            yield "  no instances"
        else:
            for instance in instances[name]:
                yield from _instance_lines(instance, limit, usage, style)
    if not limits:
        yield "there are no limits"
    yield from unavailable_note(core)


def info_queues(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    core = debugger.view()
    queues = core.cluster.queues
    jobs = Counter((job.spec.queue, job.state is JobState.PEND) for job in core.table.jobs.values())
    rows = []
    for name in sorted(_chosen(words, queues, "queue"), key=lambda name: -queues[name].priority):
        queue = queues[name]
        pending, running = jobs[name, True], jobs[name, False]
        cells = name, queue.priority, _state(queue.closed), pending, running
        rows.append([*map(str, cells), " ".join(queue.preempts)])
    yield from _table(("QUEUE", "PRIORITY", "STATE", "PENDING", "RUNNING", "PREEMPTS"), rows)


def info_shared(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    core = debugger.view()
    usage, totals = core.usage(), core.cluster.shared
    used = usage.shared_in_use if usage else None
    names = _chosen(words, sorted({*totals, *(used or ())}), "shared resource")
    for name in names:
        yield _gauge_text(name, totals.get(name, 0), used, debugger.style)
    if not names:
        yield "there are no shared resources"
    yield from unavailable_note(core)


def unavailable_note(core: Core) -> Iterator[str]:
    if unknown := core.table.unaccounted:
        yield unavailable_text([*unknown])


def absent(debugger: Debugger, selection: JobSelection, live: Sequence[Job]) -> Iterator[str]:
    """What has become of the jobs that were asked for and are not there."""
    core, upcoming = debugger.core, debugger.timeline.cursor.upcoming
    present = {job.id for job in live} | {job_id(number_of(job.id)) for job in live}
    events = upcoming.events if upcoming and not debugger.inside else ()
    coming = {event.number for event in events if isinstance(event, JobSpec)}
    fates: dict[str, list[JobId]] = {}
    for job in selection.listed():
        if job in present:
            continue
        if number_of(job) in core.table.submitted:
            whole = job == job_id(number_of(job))
            fate = "finished or killed" if whole else "finished, killed or no such element"
        elif number_of(job) in coming:
            fate = f"submitted in round {core.round + 1}, which is next; `step begin` goes there"
        else:
            fate = "not submitted so far"
        fates.setdefault(fate, []).append(job)
    yield from (f"{jobs_brief(jobs)}: {fate}" for fate, jobs in fates.items())
    if not (fates or live):
        yield f"{selection.text()}: none is in the scheduler now"


def standing(core: Core, job: Job, style: Style) -> str:
    """A job's state, with its place in the order or its allocation."""
    head = f"job {job_label(job.id)} is {job.state}"
    if job in core.table.victims:
        return f"{head}; it has been preempted, and is not tried again in this round"
    if job.state is JobState.PEND:
        ahead = count_ahead(job, (each.pending for each in core.picker.classes()))
        return f"{head}, number {ahead + 1:,} of {pending_count(core):,} in the order"
    if job.allocation is None:
        return f"{head}; its allocation is {UNAVAILABLE}"
    return f"{head} on {style.placement(job.allocation)}"


def _history_lines(debugger: Debugger, name: JobId, job: Job | None = None) -> Iterator[str]:
    """Of a history that is too long, the beginning and the end."""
    (history,) = histories(debugger, [name])
    if spec := job.spec if job else history.spec:
        yield f"  asks: {demand_text(spec.tasks, spec.request)}; {owner_text(spec)}"
        started = f", started {count_text(job.attempt, 'time')}" if job else ""
        yield f"  priority {spec.priority}, submitted at {spec.submit}{started}"
    lines, half = [f"  {line}" for line in history.lines()], (debugger.style.lines - 4) // 2
    if len(lines) > 2 * half + 1:
        lines[half:-half] = [left_out(len(lines) - 2 * half)]
    yield from lines


def _job_row(job: Job, style: Style) -> list[str]:
    spec = job.spec
    hosts = "" if job.state is JobState.PEND else UNAVAILABLE
    if job.allocation:
        hosts = style.hosts(job.allocation.hosts)
    cells = job_label(job.id), job.state, spec.user, spec.queue, spec.submit, spec.tasks, hosts
    return [*map(str, cells), ", ".join(settings_of(spec))]


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """The last column is left out if it is empty."""
    width = len(heads) - (not any(row[-1] for row in rows))
    return table_lines(row[:width] for row in (heads, *rows))


def _host_text(host: Host, used: Mapping[str, int] | None, style: Style) -> str:
    attributes = {SLOTS: 0, **dict.fromkeys(used or (), 0), **dict(host.attributes)}
    gauges = [_gauge_text(n, v, used, style) for n, v in attributes.items() if type(v) is int]
    facts = [
        f"{name}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in attributes.items()
        if type(value) is not int
    ]
    return "  ".join([_state(host.closed), *gauges, *facts])


def _instance_lines(name: str, limit: Limit, usage: Usage, style: Style) -> Iterator[str]:
    def line(label: str, used: Mapping[str, int]) -> str:
        gauges = [_gauge_text(resource, cap, used, style) for resource, cap in limit.max]
        uncapped = [f"({count_text(used.get(JOBS, 0), 'job')})"] * (JOBS not in dict(limit.max))
        return "  ".join(["", label, *gauges, *uncapped])

    if name in usage.limits:
        yield line(name, usage.limits[name])
        return
    amounts: Mapping[str, Planes] = usage.host_limits[name]
    charged: HostSet = 0
    for plane in amounts.get(JOBS, ()):
        charged |= plane
    for hosts in alike_hosts(charged, amounts.values()):
        used = {resource: amount_on(each, first_host(hosts)) for resource, each in amounts.items()}
        yield line(f"{name}/h={style.hosts(hosts)}", used)


def _gauge_text(resource: str, total: int, used: Mapping[str, int] | None, style: Style) -> str:
    held = UNAVAILABLE if used is None else style.amount(resource, used.get(resource, 0))
    return f"{resource}={style.amount(resource, total)} used={held}"


def _state(closed: bool) -> str:
    return "closed" if closed else "open"


def _chosen(names: Sequence[str], known: Collection[str], what: str) -> Collection[str]:
    for name in names:
        if name not in known:
            raise InputError(f"there is no {what} {quoted(name)}{suggestion(name, known)}")
    return dict.fromkeys(names) or known
