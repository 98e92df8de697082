"""Writes a log as a recording whose decisions are the log's own dispatches."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import BinaryIO

from attrs import evolve

from harness.importers.history import Attempt, JobHistory, Log, natural_order
from harness.importers.sizing import (
    even_shares,
    held_on_host,
    held_on_hosts,
    held_shared,
    possible_choices,
)
from xce.controller.controller import initial_snapshot
from xce.core.core import make_core
from xce.core.planes import Buckets, first_units, total_of
from xce.model.decisions import Allocation, Decision, Preemption, Share
from xce.model.events import (
    Acknowledge,
    AddHost,
    Event,
    Finish,
    Forced,
    Kill,
    Modify,
    RemoveHost,
    Requeue,
)
from xce.model.hostsets import amount_on, host_set, indexes_of
from xce.model.jobs import JobId, JobSpec, job_label
from xce.model.recordings import Header, RecordedRound
from xce.model.resources import Host
from xce.model.resreq import (
    Alternative,
    Compound,
    Member,
    Primary,
    Request,
    Span,
    SpanKind,
    members_of,
)
from xce.wire.recorder import Recorder
from xce.workload.notes import cuts_in
from xce.workload.textfiles import collector_paused

_ROUNDS_PER_SNAPSHOT = 1000
_OVERFILLED = "overfilled hosts for {} with too few free slots"

# What comes first within a round.
_END, _CANCEL, _START = range(3)


def record_log(log: Log, out: BinaryIO) -> tuple[str, ...]:
    """Write the recording, and give notes for the user."""
    with collector_paused():
        ledger = _Ledger(log)
        in_order = sorted(log.submissions(to_record=True), key=lambda each: each[0].submit)
    submissions = iter(in_order)
    if sys.stderr.isatty():
        from tqdm import tqdm

        submissions = iter(tqdm(in_order, unit=" jobs", delay=1, leave=False))
    recorder = Recorder(
        out, Header(log.origin, has_pends=False, skipped=tuple(map(str, cuts_in(log.notes()))))
    )
    recorder.snapshot(ledger.core.snapshot())
    snapshot_due = _ROUNDS_PER_SNAPSHOT
    with collector_paused():
        for recorded in ledger.rounds(submissions):
            recorder.round(recorded)
            if recorded.round >= snapshot_due:
                snapshot = ledger.core.snapshot()
                recorder.snapshot(snapshot)
                size = len(snapshot.jobs) + len(snapshot.hosts)
                snapshot_due += max(_ROUNDS_PER_SNAPSHOT, size // 4)
    recorder.close()
    return (*log.notes(), *filter(None, [log.recording_assumption]))


def _hosts_of(log: Log) -> tuple[tuple[Host, ...], dict[str, int]]:
    """The cluster with any hosts that it lacks, and where each of the log's names is in it."""
    names = [host.name for host in log.cluster.hosts]
    lists = {attempt.hosts for job in log.jobs for attempt in job.attempts}
    logged = sorted({name for hosts in lists for name in hosts or ()}, key=natural_order)
    ours = dict(zip(logged, logged, strict=True))
    if log.numbered_hosts and set(logged).difference(names):
        ours = {name: f"n{number}" for number, name in enumerate(logged, 1)}
        for name, new in ours.items():
            log.omissions.add("renamed {} to fit --hosts", "node", f"{name} is {new}")
    missing = sorted(set(ours.values()).difference(names), key=natural_order)
    for name in missing:
        log.omissions.add("added {} that the cluster lacks, closed", "node", name)
    index = {name: at for at, name in enumerate(names + missing)}
    hosts = (*log.cluster.hosts, *(Host(name, (), closed=True) for name in missing))
    return hosts, {name: index[new] for name, new in ours.items()}


def _without_misfit_span(spec: JobSpec, allocation: Allocation) -> Request | None:
    """Its request with any layout allowed, if the one that a reader made up is not this one."""
    request = spec.request
    if isinstance(request, Alternative):
        return None
    members = members_of(request, spec.tasks)
    planned: Counter[int] = Counter()
    for tasks, primary in members:
        if primary.span is None or primary.span.kind is SpanKind.BLOCK:
            return None
        size = tasks if primary.span.kind is SpanKind.HOSTS else primary.span.size
        planned[size] += tasks // size
        planned[tasks % size] += tasks % size > 0
    for share in allocation.shares:
        planned[share.tasks] -= share.hosts.bit_count()
    if not any(planned.values()):
        return None
    loose = [Member(n, evolve(primary, span=Span(SpanKind.BLOCK, 1))) for n, primary in members]
    return Compound(tuple(loose)) if isinstance(request, Compound) else loose[0].request


class _Ledger:
    """A core that never decides keeps count of what is free, and supplies the snapshots."""

    def __init__(self, log: Log) -> None:
        hosts, self._index = _hosts_of(log)
        self.core = make_core(initial_snapshot(evolve(log.cluster, hosts=hosts)))
        self._facts = {host.name: dict(host.attributes) for host in hosts}
        self._omissions = log.omissions
        self._shared = frozenset(name for name, _ in log.cluster.shared)
        self._zero = log.zero or 0
        self._due: list[tuple[int, int, JobId, int, JobHistory]] = []
        self._preempting = {queue.name for queue in log.cluster.queues if queue.preempts}
        # Each is at the time of a job's end or start, and so of a round.
        self._host_events: dict[int, list[AddHost | RemoveHost]] = {}
        for outage in log.outages():
            start, end, host = outage.start, outage.end, outage.host
            self._host_events.setdefault(start - self._zero, []).append(RemoveHost(host.name))
            if end is not None:
                self._host_events.setdefault(end - self._zero, []).append(AddHost(host))

    def rounds(
        self, submissions: Iterator[tuple[JobSpec, Sequence[JobHistory]]]
    ) -> Iterator[RecordedRound]:
        due, upcoming = self._due, next(submissions, None)
        events: list[Event] = []
        for number in count(1):
            times = [due[0][0]] if due else []
            if upcoming:
                times.append(upcoming[0].submit)
            if not times and not events:
                return
            now = min(times, default=self.core.time)
            arrivals: list[Event] = []
            while upcoming and upcoming[0].submit == now:
                arrivals.append(upcoming[0])
                for job, history in zip(upcoming[0].ids(), upcoming[1], strict=True):
                    self._after_attempt(job, 0, history)
                upcoming = next(submissions, None)
            starts = []
            victims: list[Decision] = []  # a log does not say for whom
            while due and due[0][0] == now:
                _, step, job, attempt, history = heappop(due)
                if step == _END and now + self._zero in history.extras.preempted:
                    victims.append((job, Preemption(None)))
                if step == _START:
                    starts.append((job, attempt, history))
                elif step == _CANCEL:
                    arrivals.append(Kill(job))
                elif history.attempts[attempt - 1].requeued:
                    events.append(Requeue(job, attempt))
                    self._after_attempt(job, attempt, history)
                else:
                    events.append(Finish(job, attempt))
            events += (*self._host_events.pop(now, ()), *arrivals)
            decisions, acknowledgements = self._run_round(now, events, starts)
            yield RecordedRound(number, now, events, victims + decisions)
            # Filed with its dispatch, an acknowledgement would be reconstructed, not checked.
            events = acknowledgements

    def _after_attempt(self, job: JobId, attempt: int, history: JobHistory) -> None:
        if attempt < len(history.attempts):
            heappush(
                self._due,
                (history.attempts[attempt].start - self._zero, _START, job, attempt + 1, history),
            )
        elif history.cancelled is not None:
            heappush(self._due, (history.cancelled - self._zero, _CANCEL, job, attempt, history))

    def _run_round(
        self, now: int, events: list[Event], starts: list[tuple[JobId, int, JobHistory]]
    ) -> tuple[list[Decision], list[Event]]:
        core, jobs = self.core, self.core.table.jobs
        events += (
            Forced(job, n) for job, n, history in starts if history.attempts[n - 1].hosts is None
        )
        core.apply(events)
        for event in events:
            if isinstance(event, AddHost):  # it has gone last
                self._index[event.host.name] = core.cluster.index[event.host.name]
        core.begin_round(now)
        core.account()
        decisions: list[Decision] = []
        forced: list[Decision] = []
        acknowledgements: list[Event] = []
        # A log does not say in which order the starts of one second came, so they get ours.
        for job, attempt, history in sorted(starts, key=lambda start: jobs[start[0]].rank):
            ran = history.attempts[attempt - 1]
            if ran.hosts is None:
                self._omissions.add(
                    "recorded {} on unknown hosts; usage is unavailable meanwhile", "start"
                )
            else:
                spec = jobs[job].spec
                allocation = self._allocation(spec, ran)
                if not ran.tasks and (loose := _without_misfit_span(spec, allocation)):
                    text = "modified the span of {} as it starts, since its tasks lie otherwise"
                    self._omissions.add(text, "job", job_label(job))
                    events.append(Modify(job, request=loose))
                    core.apply(events[-1:])
                if spec.queue in self._preempting and ran.tasks and self._overfills(ran):
                    text = "forced {} of a preempting queue, whose victims were only suspended"
                    self._omissions.add(text, "start", job_label(job))
                    events.append(Forced(job, attempt))
                    forced.append((job, allocation))
                else:
                    decisions.append((job, allocation))
                    acknowledgements.append(Acknowledge(job, attempt))
                core.overrule([(job, allocation)])
                core.account()
            if ran.end is not None:
                heappush(self._due, (ran.end - self._zero, _END, job, attempt, history))
        core.apply(
            [Acknowledge(job, jobs[job].attempt) for job, _ in forced]
        )  # as a replay has them
        core.end_round()
        return forced + decisions, acknowledgements

    def _allocation(self, spec: JobSpec, ran: Attempt) -> Allocation:
        request, tasks = spec.request, sum(ran.tasks) or spec.tasks
        if ran.tasks:
            buckets = self._as_logged(ran)
        else:
            buckets = self._spread(tasks, ran.hosts) if ran.hosts else self._first_free(tasks)
        if not isinstance(request, Alternative):
            return self._holding(request, tasks, buckets, ran)
        choices = possible_choices(request, ran, self._facts, self._shared)
        if len(choices) > 1:
            self._omissions.add("took the first choice that fits for {} of an alternative", "start")
        options = [self._holding(choice, tasks, buckets, ran) for choice in choices]
        return next(filter(self._has_room_for, options), options[0])

    def _has_room_for(self, allocation: Allocation) -> bool:
        cluster = self.core.cluster
        for name, amount in allocation.shared:
            gauge = cluster.shared_gauges.get(name)
            if amount + (gauge.used if gauge else 0) > cluster.shared[name]:
                return False
        for _, resources, hosts in allocation.shares:
            for name, amount in resources:
                used = cluster.host_gauges[name].used if name in cluster.host_gauges else ()
                for at in indexes_of(hosts):
                    total = dict(cluster.hosts[at].attributes).get(name)
                    if type(total) is not int or amount + amount_on(used, at) > total:
                        return False
        return True

    def _holding(self, request: Request, tasks: int, buckets: Buckets, ran: Attempt) -> Allocation:
        shared = self._shared
        if isinstance(request, Primary):
            held = [held_on_host(request.rusage, here, tasks, shared) for here, _ in buckets]
        else:
            if not ran.tasks:  # a compound that a reader made up has its largest members first
                ordered = sorted(buckets, reverse=True)
                buckets = [(here, 1 << at) for here, hosts in ordered for at in indexes_of(hosts)]
            held = list(held_on_hosts(request, tuple(here for here, _ in buckets), shared))
        shares = (
            Share(n, amounts, hosts) for (n, hosts), amounts in zip(buckets, held, strict=True)
        )
        return Allocation.of(shares, held_shared(request, tasks, shared) if shared else {})

    def _as_logged(self, ran: Attempt) -> Buckets:
        if self._overfills(ran):
            self._omissions.add(_OVERFILLED, "start")
        return [(tasks, 1 << index) for index, tasks in self._tasks_on(ran).items()]

    def _overfills(self, ran: Attempt) -> bool:
        free = self.core.cluster.slots.free
        return any(amount_on(free, at) < tasks for at, tasks in self._tasks_on(ran).items())

    def _tasks_on(self, ran: Attempt) -> dict[int, int]:
        tasks_on: dict[int, int] = {}
        for host, tasks in zip(ran.hosts or (), ran.tasks, strict=True):
            tasks_on[self._index[host]] = tasks_on.get(self._index[host], 0) + tasks
        return tasks_on

    def _first_free(self, tasks: int) -> Buckets:
        slots = self.core.cluster.slots
        excess = tasks - total_of(slots.free)
        if excess <= 0:
            return first_units(slots.free, tasks)
        self._omissions.add("overfilled the first host for {} with too few free slots", "start")
        buckets = first_units(slots.free, tasks - excess) if tasks > excess else []
        on_first = sum(amount for amount, members in buckets if members & 1)
        return [(on_first + excess, 1), *((amount, members & ~1) for amount, members in buckets)]

    def _spread(self, tasks: int, hosts: tuple[str, ...]) -> Buckets:
        """As evenly as the free slots allow, with the larger shares on earlier hosts."""
        cluster = self.core.cluster
        indexes = sorted({self._index[host] for host in hosts})[:tasks]
        free = cluster.slots.free
        room = {index: amount_on(free, index) for index in indexes}
        if 0 in room.values() or sum(room.values()) < tasks:
            self._omissions.add(_OVERFILLED, "start")
            room = dict.fromkeys(indexes, tasks)
        elif min(room.values()) * len(indexes) >= tasks:
            room = dict.fromkeys(indexes, tasks)
        taking: dict[int, list[int]] = {}
        for index, share in zip(indexes, even_shares(tasks, [*room.values()]), strict=True):
            taking.setdefault(share, []).append(index)
        return [(share, host_set(members)) for share, members in taking.items()]
