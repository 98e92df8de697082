"""`why`. A job is tried by itself on copies of the core, so the replay is not disturbed."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import assert_never

from xce.core.core import Core
from xce.core.jobs import Job
from xce.core.planes import at_least, remaining, total_of
from xce.core.trace_builder import RoundTracer
from xce.model.decisions import Allocation, Cause, CauseKind, Reason
from xce.model.fields import amended
from xce.model.formatting import count_text, first_of, table_lines
from xce.model.hostsets import HostSet, Planes, groups_of
from xce.model.jobs import JobId, JobSpec, JobState, job_id, job_label
from xce.model.recordings import JobSnapshot, Snapshot
from xce.model.resources import JOBS, SLOTS
from xce.model.traces import HostCheck, JobSearch, PartSearch, SharedCheck
from xce.repl.debugger import Debugger
from xce.repl.history import History, histories
from xce.repl.info import absent, standing, unavailable_note
from xce.repl.job_lists import JobSelection
from xce.repl.search_text import hopeless_text, room_text
from xce.repl.style import (
    Style,
    amounts_of,
    blockers_text,
    demand_text,
    jobs_brief,
    owner_text,
    path_text,
    subject,
)

_JOBS_EXPLAINED = 5
_HOLDERS_NAMED = 3
_ROUNDS_RECALLED = 1000  # at least this many are searched for jobs that overtook


def why(debugger: Debugger, words: Sequence[str]) -> Iterator[str]:
    core = debugger.view()
    if not words:
        yield from _by_cause(debugger, core)
        return
    selection = JobSelection(words)
    jobs = selection.live(core.table)
    yield from absent(debugger, selection, jobs)
    groups: dict[object, list[Job]] = {}
    for job in sorted(jobs, key=lambda job: (job.state is not JobState.PEND, job.rank)):
        groups.setdefault(job.job_class if job.state is JobState.PEND else job, []).append(job)
    ordered = list(groups.values())
    waiting = [job.id for job, *_ in ordered[:_JOBS_EXPLAINED] if job.state is JobState.PEND]
    past = {each.job: each for each in histories(debugger, waiting, core.round - _ROUNDS_RECALLED)}
    for job, *alike in ordered[:_JOBS_EXPLAINED]:
        yield standing(core, job, debugger.style)
        if job.state is JobState.PEND:
            yield from (f"  {line}" for line in _Inquiry(debugger, core, job).lines(past[job.id]))
        if alike:
            yield f"  behind it in its class: {jobs_brief([other.id for other in alike])}"
    if others := [job.id for job in chain(*ordered[_JOBS_EXPLAINED:])]:
        yield f"ask apart about {jobs_brief(others)}"


def _by_cause(debugger: Debugger, core: Core) -> Iterator[str]:
    """Each class is tried on one copy, and a dispatch is taken back before the next is tried."""
    trial = debugger.timeline.make_core(core.snapshot())
    trial.begin_round(core.time)
    trial.tracer = tracer = RoundTracer(trial.table.jobs.values)
    tracer.watch(iter(()))
    groups: dict[str, list[Job]] = {}
    for jobs in [list(job_class.pending) for job_class in trial.picker.classes()]:
        trial.try_job(jobs[0])
        if jobs[0].allocation:
            trial.table.return_victims()
            trial.overrule(())
            trial.decisions.clear()
            trial.account()
        groups.setdefault(_cause_text(tracer.attempts.pop(jobs[0].id, None)), []).extend(jobs)
    rows = [
        (
            f"{len(jobs):,}",
            str(max(core.time - min(job.spec.submit for job in jobs), 0)),
            cause,
            jobs_brief([job.id for job in jobs]).removesuffix(f" ({len(jobs):,} jobs)"),
        )
        for cause, jobs in sorted(groups.items(), key=lambda group: -len(group[1]))
    ]
    heads = "PENDING", "LONGEST WAIT", "CAUSE", "JOBS"
    yield from table_lines([heads, *rows]) if rows else ["nothing is pending"]
    yield from unavailable_note(core)


def _cause_text(search: JobSearch | None) -> str:
    if search is None:
        return "it was not tried"
    match search.outcome:
        case str():
            return "a plugin error"
        case Allocation() if search.preemption:
            return "nothing: each fits by preempting"
        case Allocation():
            return "nothing: each fits by itself"
        case Reason(causes) if causes[0].kind is CauseKind.WAITING:
            return "waiting for another job"
        case Reason(causes):
            bounds = [
                Cause(check.kind, check.name)
                for part, _ in _failures(search)
                for check, _ in _bounds(part)
            ]
            return blockers_text(Reason((*causes, *bounds)))
        case _:
            assert_never(search.outcome)


class _Inquiry:
    def __init__(self, debugger: Debugger, core: Core, job: Job) -> None:
        self._make_core = debugger.timeline.make_core
        self._style = debugger.style
        self._core = core
        self._job = job
        self._spec = amended(job.spec, after=(), throttle=None)  # those two are told apart
        self._now = core.snapshot()

    def lines(self, history: History) -> Iterator[str]:
        spec, now = self._job.spec, self._now
        yield f"asks: {demand_text(spec.tasks, spec.request)}; {owner_text(spec)}"
        yield from unavailable_note(self._core)
        gate = list(self._gate_lines())
        yield from gate
        running = tuple(job for job in now.jobs if job.allocation)
        attempt = self._try(amended(now, jobs=running), self._spec)
        match attempt.outcome:
            case str():
                yield f"it gets no decision: {attempt.outcome}"
            case Allocation():
                known = " else" * bool(gate) + " that is known" * bool(self._core.table.unaccounted)
                placement = self._style.placement(attempt.outcome)
                victims = attempt.preemption.victims if attempt.preemption else ()
                if victims:
                    placement += f", by preempting {jobs_brief([each.job for each in victims])},"
                yield f"nothing{known} blocks it now: {placement} would do"
            case Reason():
                if not attempt.parts:
                    yield f"queue {spec.queue} is closed"
                for part, reason in _failures(attempt):
                    path = path_text(part.choice, part.member)
                    for line in self._obstacles(part, reason):
                        yield f"{path}: {line}" if path else line
                if attempt.preemption:
                    yield hopeless_text(attempt.preemption, self._style)
                elif attempt.parts and (queues := self._job.job_class.preempts):
                    named = " or ".join(queues)
                    yield f"preemption does not help: no job of {named} is a candidate"
                yield from self._prospect(history)
            case _:
                assert_never(attempt.outcome)

    def _gate_lines(self) -> Iterator[str]:
        """What keeps it from being tried at all."""
        spec, table = self._job.spec, self._core.table
        awaited = [number for number in spec.after if not table.is_gone(number)]
        texts = (
            f"job {number} ({_progress_text(table.named(job_id(number)))})" for number in awaited
        )
        if awaited:
            yield f"waiting for {', '.join(first_of(texts, len(awaited), _HOLDERS_NAMED))}"
        if spec.throttle:
            elements = table.named(job_id(spec.number))
            running = [job.id for job in elements if job.state is not JobState.PEND]
            if len(running) >= spec.throttle:
                named = jobs_brief(running)
                yield f"its array is throttled to {spec.throttle:,} at a time; running: {named}"

    def _try(self, cluster: Snapshot, spec: JobSpec) -> JobSearch:
        name = self._job.id
        pending = JobSnapshot(name, spec, JobState.PEND, 0, None)
        core = self._make_core(amended(cluster, jobs=(*cluster.jobs, pending)))
        core.tracer = capture = RoundTracer(lambda: [core.table.jobs[name]])
        core.begin_round(cluster.time)
        core.account()
        core.decide()
        core.end_round()
        return capture.attempts.get(name) or JobSearch(name, (), (), (), "; ".join(core.errors))

    def _obstacles(self, part: PartSearch, reason: Reason) -> Iterator[str]:
        for check in (*part.shared_checks, *part.rechecks):
            if check.short:
                yield self._shared_text(check)
        for cause in reason.causes:
            if cause.kind is CauseKind.TOO_FEW_HOSTS:
                yield f"too few hosts: {_too_few_text(part)}"
                for bound, hosts in _bounds(part):
                    text = _bound_text(part, bound, hosts, self._style)
                    yield text + self._holders_text(bound, hosts)
            elif cause.kind is CauseKind.HOST_CLOSED:
                yield f"{self._hosts_text(cause.hosts)} closed"
            elif cause.kind is CauseKind.NOT_SELECTED:
                yield f"{self._hosts_text(cause.hosts)} not selected"
            elif cause.kind is CauseKind.EXCLUSIVE:
                yield self._exclusive_text(cause.hosts)
            elif cause.hosts:
                yield from self._host_shortages(part, cause)

    def _exclusive_text(self, hosts: HostSet) -> str:
        wants_all = self._spec.exclusive
        holders = [
            job
            for _, job in sorted(self._core.table.jobs.items())
            if job.allocation and job.allocation.hosts & hosts and (wants_all or job.spec.exclusive)
        ]
        named = (f"job {job_label(job.id)} ({job.spec.user})" for job in holders)
        whom = ", ".join(first_of(named, len(holders), _HOLDERS_NAMED))
        if wants_all:
            return f"{self._hosts_text(hosts)} in use, and it is exclusive; used by {whom}"
        return f"{self._hosts_text(hosts)} held exclusively by {whom}"

    def _shared_text(self, check: SharedCheck) -> str:
        wanted, free, total = (
            self._style.amount(check.resource, amount)
            for amount in (check.wanted, check.free, check.total)
        )
        own = " after its earlier members" * bool(check.uncommitted)
        amounts = f"wants {wanted}, {free} of {total} free{own}"
        return f"short of {subject(*check[:3])}: {amounts}{self._holders_text(check, -1)}"

    def _host_shortages(self, part: PartSearch, cause: Cause) -> Iterator[str]:
        for check in part.host_checks:
            if (check.kind, check.name) == (cause.kind, cause.name):
                wanted = check.wanted(part.smallest)
                free = remaining(check.total, check.held)
                levels = groups_of([plane & cause.hosts for plane in free])
                short = cause.hosts ^ sum(hosts for amount, hosts in levels if amount >= wanted)
                if short:
                    most = max((amount for amount, _ in levels if amount < wanted), default=0)
                    amount = self._style.amount
                    left = f"at most {amount(check.resource, most)}" if most else "none"
                    wants = amount(check.resource, wanted)
                    if part.smallest < part.tasks:
                        wants = f"at least {wants} a host" if check.per_task else f"{wants} a host"
                    yield (
                        f"{self._hosts_text(short)} short of {subject(*check[:3])}:"
                        f" wants {wants}, {left} free"
                        f"{self._holders_text(check, short)}"
                    )

    def _hosts_text(self, hosts: HostSet) -> str:
        every = count_text(len(self._core.cluster.index), "host")
        runs = self._style.host_runs(hosts)
        return f"{hosts.bit_count():,} of {every} ({' '.join(runs[:3])}{' ...' * (len(runs) > 3)})"

    def _holders_text(self, check: SharedCheck | HostCheck, hosts: HostSet) -> str:
        is_limit = check.kind in (CauseKind.LIMIT, CauseKind.HOST_LIMIT)
        held: list[tuple[int, JobId, str]] = []
        for job in self._core.table.jobs.values():
            if job.allocation and (
                not is_limit or any(match.name == check.name for match in job.job_class.matches)
            ):
                amount = _amount_held(job.allocation, check.resource, hosts)
                if amount:
                    held.append((-amount, job.id, job.spec.user))
        named = (
            f"job {job_label(job)} ({user}, {self._style.amount(check.resource, -amount)})"
            for amount, job, user in sorted(held)
        )
        return f"; held by {', '.join(first_of(named, len(held), _HOLDERS_NAMED))}" if held else ""

    def _prospect(self, history: History) -> Iterator[str]:
        idle = amended(self._now, jobs=())
        attempt = self._try(idle, self._spec)
        if not isinstance(attempt.outcome, Allocation):
            yield self._idle_obstacle(idle, attempt)
        elif overtakers := history.overtakers:
            yield (
                f"later jobs {'keep overtaking' if len(overtakers) > 1 else 'can overtake'} it:"
                f" {jobs_brief([*overtakers])} took some of what it waits for,"
                f" last in round {max(overtakers.values())}"
            )
            yield "nothing is reserved for it, so it starts only when enough is free at one time"
        else:
            yield "it fits once running jobs end"

    def _idle_obstacle(self, idle: Snapshot, attempt: JobSearch) -> str:
        spec = self._spec
        if self._core.cluster.closed or not attempt.parts:
            idle = amended(
                idle,
                hosts=tuple(amended(host, closed=False) for host in idle.hosts),
                queues=tuple(amended(queue, closed=False) for queue in idle.queues),
            )
            attempt = self._try(idle, spec)
        if isinstance(attempt.outcome, Allocation):
            return "it fits on an idle cluster only once what is closed is opened"
        if isinstance(attempt.outcome, str):
            return f"on an idle cluster it gets no decision: {attempt.outcome}"
        causes = _idle_causes(attempt, self._style)
        if self._is_hopeless(idle, attempt):
            return f"it can never fit as the cluster is configured; even when idle: {causes}"
        return f"it could fit only if other jobs shifted it to other hosts; when idle: {causes}"

    def _is_hopeless(self, idle: Snapshot, attempt: JobSearch) -> bool:
        """Where hosts are taken first come, first served, a busier cluster can suit it better."""
        failed = (self._must_fail(idle, part) for part, _ in _failures(attempt))
        return isinstance(attempt.outcome, Reason) and all(failed)

    def _must_fail(self, idle: Snapshot, part: PartSearch) -> bool:
        if part.member <= 1:
            return not any(check.short for check in part.rechecks)
        if any(check.short and _is_same_anywhere(check) for check in part.shared_checks):
            return True
        spec = self._spec
        if spec.tasks > total_of(self._core.cluster.slots.total):
            return True
        alone = amended(spec, tasks=part.tasks, request=part.request)
        return self._is_hopeless(idle, self._try(idle, alone))


def _progress_text(jobs: Sequence[Job]) -> str:
    """Of a job that is not gone, from its live elements."""
    if len(jobs) < 2:
        return str(jobs[0].state) if jobs else "not submitted so far"
    pending = sum(job.state is JobState.PEND for job in jobs)
    return f"{len(jobs) - pending:,} running, {pending:,} pending"


def _is_same_anywhere(check: SharedCheck) -> bool:
    """Whether earlier members take as much of it wherever they are placed."""
    return check.kind is CauseKind.SHARED or check.resource == SLOTS


def _failures(attempt: JobSearch) -> list[tuple[PartSearch, Reason]]:
    return [(part, part.outcome) for part in attempt.parts if isinstance(part.outcome, Reason)]


def _idle_causes(attempt: JobSearch, style: Style) -> str:
    failures = _failures(attempt)
    causes = style.causes([cause for _, reason in failures for cause in reason.causes])
    part, reason = failures[-1]
    too_few = reason.causes[-1].kind is CauseKind.TOO_FEW_HOSTS
    bounds = (_bound_text(part, check, hosts, style) for check, hosts in _bounds(part))
    return f"{causes} ({'; '.join([_too_few_text(part), *bounds])})" if too_few else causes


def _bounds(part: PartSearch) -> Iterator[tuple[HostCheck, HostSet]]:
    """What keeps hosts that could take a few of the tasks from taking more, and on which hosts.

    A reason names only what rules out the smallest bucket.
    """
    span = part.request.span
    for at, check in enumerate(part.host_checks):
        free, hosts = remaining(check.total, check.held), 0
        if not part.room:
            if part.plans and part.plans[-1].rolled_back is not None:
                short = part.plans[-1].claims[-1].short[at]
                hosts = short & at_least(free, check.wanted(part.smallest))
        elif (check.kind, check.name) != (CauseKind.RESOURCE, SLOTS):  # the room speaks for those
            for tasks, alike in part.room:
                more = at_least(free, check.wanted(tasks + (span.size if span else 1)))
                hosts |= alike & at_least(free, check.wanted(tasks)) & ~more
        if hosts:
            yield check, hosts


def _bound_text(part: PartSearch, check: HostCheck, hosts: HostSet, style: Style) -> str:
    tasks = part.tasks if part.room else part.plans[-1].claims[-1].tasks

    def amount(planes: Planes) -> str:
        on_hosts = [plane & hosts for plane in planes]
        in_all = sum(n * alike.bit_count() for n, alike in groups_of(on_hosts))
        most = max((n for n, _ in groups_of(on_hosts)), default=0)
        return style.amount(check.resource, in_all if part.room else most)

    wanted = style.amount(check.resource, check.wanted(tasks))
    how = "" if hosts.bit_count() == 1 else " in all" if part.room else " at most"
    return (
        f"{subject(*check[:3])} caps the tasks on {style.hosts(hosts)}:"
        f" wants {wanted} for {count_text(tasks, 'task')},"
        f" {amount(remaining(check.total, check.held))} of {amount(check.total)} free{how}"
    )


def _too_few_text(part: PartSearch) -> str:
    if part.room:
        return f"wants {count_text(part.tasks, 'task')}, and there is {room_text(part)}"
    if not part.plans:
        return "no plan was tried"
    claim = part.plans[-1].claims[-1]
    return (
        f"wants {count_text(claim.buckets, 'host')} with room for"
        f" {count_text(claim.tasks, 'task')}, and finds {claim.claimed.bit_count():,}"
    )


def _amount_held(allocation: Allocation, resource: str, hosts: HostSet) -> int:
    if resource == JOBS:
        return int(bool(allocation.hosts & hosts))
    return dict(allocation.shared).get(resource, 0) + sum(
        dict(amounts_of(share)).get(resource, 0) * (share.hosts & hosts).bit_count()
        for share in allocation.shares
    )
