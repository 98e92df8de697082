"""A log's own dispatches, written as a recording's decisions."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import BinaryIO, NamedTuple

from xce.controller.controller import initial_snapshot
from xce.core.core import make_core
from xce.core.planes import Buckets, first_units, total_of
from xce.model.decisions import Allocation, Decision, Share
from xce.model.events import Acknowledge, Event, Finish, Forced, Kill, Requeue
from xce.model.hostsets import amount_on, host_set
from xce.model.jobs import JobId, JobSpec
from xce.model.recordings import Header, RecordedRound
from xce.model.resreq import Per, Primary
from xce.wire.recorder import Recorder
from xce.workload.notes import counted_notes
from xce.workload.textfiles import collector_paused
from xce.workload.values import Workload

_ROUNDS_PER_SNAPSHOT = 1000

# What comes first within a round.
_END, _CANCEL, _START = range(3)


class Attempt(NamedTuple):
    start: int
    end: int | None  # none if it was still running
    hosts: tuple[str, ...] | None = ()  # empty where the format has no hosts, none if unreadable
    requeued: bool = False


class Fate(NamedTuple):
    """What became of one job or array element. Its times never run backwards."""

    attempts: tuple[Attempt, ...] = ()
    cancelled: int | None = None  # while it was pending


class Submission(NamedTuple):
    spec: JobSpec
    fates: Sequence[Fate]  # one for each of `spec.ids()`


def record_log(
    cluster: Workload, submissions: Iterable[Submission], origin: str, out: BinaryIO
) -> tuple[str, ...]:
    """Record the submissions, which come in order of time, and return notes for the user."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        submissions = tqdm(submissions, total=len(cluster.jobs), unit=" jobs", delay=1, leave=False)
    ledger = _Ledger(cluster)
    recorder = Recorder(out, Header(origin, has_pends=False))
    recorder.snapshot(ledger.core.snapshot())
    snapshot_due = _ROUNDS_PER_SNAPSHOT
    with collector_paused():
        for recorded in ledger.rounds(iter(submissions)):
            recorder.round(recorded)
            if recorded.round >= snapshot_due:
                snapshot = ledger.core.snapshot()
                recorder.snapshot(snapshot)
                size = len(snapshot.jobs) + len(snapshot.hosts)
                snapshot_due += max(_ROUNDS_PER_SNAPSHOT, size // 4)
    recorder.close()
    return counted_notes(ledger.counts, "start")


class _Ledger:
    """A core that never decides keeps count of what is free, and supplies the snapshots."""

    def __init__(self, cluster: Workload) -> None:
        self.core = make_core(initial_snapshot(cluster))
        self.counts: Counter[str] = Counter()
        self._due: list[tuple[int, int, JobId, int, Fate]] = []

    def rounds(self, submissions: Iterator[Submission]) -> Iterator[RecordedRound]:
        due, upcoming = self._due, next(submissions, None)
        events: list[Event] = []
        for number in count(1):
            times = [due[0][0]] if due else []
            if upcoming:
                times.append(upcoming.spec.submit)
            if not times and not events:
                return
            now = min(times, default=self.core.time)
            arrivals: list[Event] = []
            while upcoming and upcoming.spec.submit == now:
                arrivals.append(upcoming.spec)
                for job, fate in zip(upcoming.spec.ids(), upcoming.fates, strict=True):
                    self._after_attempt(job, 0, fate)
                upcoming = next(submissions, None)
            starts = []
            while due and due[0][0] == now:
                _, step, job, attempt, fate = heappop(due)
                if step == _START:
                    starts.append((job, attempt, fate))
                elif step == _CANCEL:
                    arrivals.append(Kill(job))
                elif fate.attempts[attempt - 1].requeued:
                    events.append(Requeue(job, attempt))
                    self._after_attempt(job, attempt, fate)
                else:
                    events.append(Finish(job, attempt))
            events += arrivals
            decisions, acknowledgements = self._run_round(now, events, starts)
            yield RecordedRound(number, now, events, decisions)
            # Filed with its dispatch, an acknowledgement would be reconstructed, not checked.
            events = acknowledgements

    def _after_attempt(self, job: JobId, attempt: int, fate: Fate) -> None:
        if attempt < len(fate.attempts):
            heappush(self._due, (fate.attempts[attempt].start, _START, job, attempt + 1, fate))
        elif fate.cancelled is not None:
            heappush(self._due, (fate.cancelled, _CANCEL, job, attempt, fate))

    def _run_round(
        self, now: int, events: list[Event], starts: list[tuple[JobId, int, Fate]]
    ) -> tuple[list[Decision], list[Event]]:
        core, jobs = self.core, self.core.table.jobs
        events += (Forced(job, n) for job, n, fate in starts if fate.attempts[n - 1].hosts is None)
        core.apply(events)
        core.begin_round(now)
        core.account()
        decisions: list[Decision] = []
        acknowledgements: list[Event] = []
        # A log does not say in which order the starts of one second came, so they get ours.
        for job, attempt, fate in sorted(starts, key=lambda start: jobs[start[0]].rank):
            _, end, hosts, _ = fate.attempts[attempt - 1]
            if hosts is None:
                self.counts["recorded {} on unknown hosts; usage is unavailable meanwhile"] += 1
            else:
                decisions.append((job, self._allocation(jobs[job].spec, hosts)))
                core.overrule(decisions[-1:])
                core.account()
                acknowledgements.append(Acknowledge(job, attempt))
            if end is not None:
                heappush(self._due, (end, _END, job, attempt, fate))
        core.end_round()
        return decisions, acknowledgements

    def _allocation(self, spec: JobSpec, hosts: tuple[str, ...]) -> Allocation:
        assert isinstance(spec.request, Primary)
        buckets = self._spread(spec.tasks, hosts) if hosts else self._first_free(spec.tasks)
        rusage, shared = spec.request.rusage, self.core.cluster.shared
        shares = []
        for tasks, members in buckets:
            held = tuple(
                (name, -(-amount // spec.tasks) * tasks if per is Per.JOB else amount)
                for name, amount, per in rusage
                if name not in shared
            )
            shares.append(Share(tasks, held, members))
        return Allocation.of(shares, {name: amount for name, amount, _ in rusage if name in shared})

    def _first_free(self, tasks: int) -> Buckets:
        slots = self.core.cluster.slots
        excess = tasks - total_of(slots.free)
        if excess <= 0:
            return first_units(slots.free, tasks)
        self.counts["overfilled the first host for {} with too few free slots"] += 1
        buckets = first_units(slots.free, tasks - excess) if tasks > excess else []
        on_first = sum(amount for amount, members in buckets if members & 1)
        return [(on_first + excess, 1), *((amount, members & ~1) for amount, members in buckets)]

    def _spread(self, tasks: int, hosts: tuple[str, ...]) -> Buckets:
        """As evenly as the free slots allow, with the larger shares on earlier hosts."""
        cluster = self.core.cluster
        indexes = sorted({cluster.index[host] for host in hosts})[:tasks]
        free = cluster.slots.free
        room = {index: amount_on(free, index) for index in indexes}
        if 0 in room.values() or sum(room.values()) < tasks:
            self.counts["overfilled hosts for {} with too few free slots"] += 1
            room = dict.fromkeys(indexes, tasks)
        elif min(room.values()) * len(indexes) >= tasks:
            room = dict.fromkeys(indexes, tasks)
        taking: dict[int, list[int]] = {}
        for done, index in enumerate(sorted(indexes, key=lambda i: (room[i], -i))):
            share = min(room[index], tasks // (len(indexes) - done))
            taking.setdefault(share, []).append(index)
            tasks -= share
        return [(share, host_set(members)) for share, members in taking.items()]
