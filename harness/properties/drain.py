"""The rounds that follow a workload: end what runs, let the rest start, then fill the cluster.

It accuses a scheduler only when every pending job surely fits and none starts. So one that blocks
behind a job which may never fit is safe, whatever its order.
"""

from collections.abc import Collection, Generator, Hashable, Iterator
from itertools import chain, count, islice
from typing import TypeAlias

from attrs import evolve

from harness.ledger.filling import Vocabulary, filling
from harness.ledger.fitting import Habits, surely_fits
from harness.ledger.ledger import Ledger
from harness.ledger.requests import rusage_names
from harness.ledger.rules import Rule
from harness.properties.legality import asking_text
from harness.properties.verdicts import Finding
from harness.properties.wakeups import wakeups
from harness.reference.cluster import Allowance
from harness.reference.jobs import PEND, STARTING, Job
from harness.reference.model import class_of
from harness.targets.seam import Seen
from strategies.features import LARGE, Feature, Features
from xce.model.events import (
    Acknowledge,
    AttemptEvent,
    ClusterEvent,
    Event,
    Finish,
    Kill,
    Modify,
    Reconfigure,
    Refuse,
    Requeue,
)
from xce.model.fields import amended
from xce.model.formatting import event_text, first_of, jobs_text
from xce.model.jobs import JobId, JobSpec, job_id, number_of
from xce.model.resreq import SpanKind
from xce.workload import values
from xce.workload.values import Timed, Workload

IDLE_ROUNDS = 8
"""A job that surely fits must start within this many rounds. Their gaps double from a second."""

MOST_ROUNDS = 200
"""In which jobs start. A longer backlog is then killed."""

_IDLE_ROUNDS_IN_DOUBT = 2  # where waiting longer could lead to no finding
_LIMITS_FILLED = 3
_SPARE_JOBS = 256  # a fill may have this many jobs more than the workload
_SHOWN = 12
_OWN_RULES = {Rule.DRAIN, Rule.FILL, Rule.WAKE}
_PROBED = "wake probe"  # a finding about the drain's own job, which may be restated as a workload
_JOB = JobSpec(0)
_OWNER = "user", "queue", "project"

_Rounds: TypeAlias = Generator[tuple[int, list[Event]], None, bool]
"""Times and events, and then whether the drain can go on."""


class Drain:
    """It gives each round's time and events, once the ledger has followed the round before."""

    def __init__(
        self,
        workload: Workload,
        ledger: Ledger,
        habits: Habits,
        features: Features,
        rules: Collection[Rule],
    ) -> None:
        self.after: int | None = None  # the workload's last round, once the drain has begun
        self.sent: list[tuple[int, list[Event]]] = []
        self.is_under_way = False
        self.is_called_off = False
        self.finding: Finding | None = None
        self._workload, self._ledger, self._habits = workload, ledger, habits
        self._features, self._rules = features, rules
        self._round = self._time = 0
        self._has_started = False
        self._numbers = self._fresh_numbers()
        self._outbox: list[Event] = []
        self._killed: set[JobId] = set()

    @property
    def rounds(self) -> range:
        first = (self.after or 0) + 1
        return range(first, first + len(self.sent))

    def follow(self, seen: Seen) -> None:
        self._round, self._time = seen.round, seen.time
        self.is_called_off |= seen.decisions is None
        self._has_started = self._has_started or bool(self._ledger.running)

    def __iter__(self) -> Iterator[tuple[int, list[Event]]]:
        if self.is_called_off or not self._round or not _OWN_RULES & {*self._rules}:
            return
        self.after, self.is_under_way = self._round, True
        for step in self._steps():
            self.sent.append(step)
            yield step
            if self.is_called_off:
                break
        self.is_under_way = False

    def explained(self, finding: Finding, summary: str = "in the drain, {}") -> Finding:
        """With what the drain sent, since the workload does not show that."""
        lines = [f"The workload ends in round {self.after}. The drain then sent:"]
        busy = [
            (number, time, [event for event in events if type(event) is not Acknowledge])
            for number, (time, events) in zip(self.rounds, self.sent, strict=True)
            if any(type(event) is not Acknowledge for event in events)
        ]
        for number, time, events in busy[-_SHOWN:]:
            shown = "; ".join(first_of(map(_text, events), len(events), _SHOWN))
            lines.append(f"round {number} (time {time}): {shown}")
        if not busy:
            lines.append("only rounds with no event")
        return finding._replace(
            summary=summary.format(finding.summary),
            detail="\n".join(filter(None, [finding.detail, *lines])),
            restated=None if finding.what in _OWN_RULES else self._as_workload(),
        )

    def _steps(self) -> Iterator[tuple[int, list[Event]]]:
        if not ((yield from self._await_start()) and (yield from self._settle(Rule.DRAIN))):
            return
        for turn, jobs in enumerate(self._fills() if Rule.FILL in self._rules else ()):
            if turn and not (yield from self._settle(Rule.DRAIN)):
                return
            self._outbox += (_at(self._time + 1, event) for event in jobs)
            yield self._flush()
            if not (yield from self._settle(Rule.FILL)):
                return
        if self._outbox:
            yield self._flush()
        if not (yield from self._try_wakeup()):
            return
        # A target that takes jobs which never finish is spared the round that would end these.
        may_stay = Feature.NO_RUNTIME in self._features
        if not may_stay and (yield from self._settle(Rule.DRAIN)) and self._outbox:
            yield self._flush()

    def _await_start(self, what: str = Rule.WAKE) -> _Rounds:
        """If every pending job fits as things are, one must start with no event to prompt it."""
        ledger = self._ledger
        pending = self._pending() if Rule.WAKE in self._rules else []
        if not pending or any(map(ledger.holds_back, pending)):
            return True
        if self._doubtful(pending, Rule.WAKE, 0):
            return True
        for idle in range(IDLE_ROUNDS):
            yield self._flush(1 << idle)
            if ledger.jobs.changed.keys() & {job.id for job in pending} or not self._any_pends():
                return True
        finding = self._stuck(Rule.WAKE, pending, what)
        self.finding = finding if (yield from self._ever_starts()) else None
        return False

    def _try_wakeup(self) -> _Rounds:
        """The workload's probes choose one, or half of the time none."""
        queue = self._open_queue()
        choice, skips = divmod(self._workload.probes.alter_other, 2)
        if skips or queue is None or Rule.WAKE not in self._rules or self._any_pends():
            return True

        def new_job() -> JobSpec:
            return amended(_JOB, number=next(self._numbers), submit=self._time + 1, queue=queue)

        if not (possible := list(wakeups(self._ledger, self._features, new_job))):
            return True
        wakeup = possible[choice % len(possible)]
        if not wakeup.needs_full:
            self._finish_running()
        self._outbox += wakeup.hold
        yield self._flush()
        lift = wakeup.lift
        if isinstance(lift, AttemptEvent) and lift.job not in self._ledger.running:
            return True  # the scheduler has not started the job that it would end
        self._outbox.append(lift)
        yield self._flush()
        return (yield from self._await_start(_PROBED))

    def _settle(self, rule: Rule) -> _Rounds:
        """Until nothing pends. The fill lets its jobs run on, and the drain ends them."""
        ledger, idle = self._ledger, 0
        for turn in count():
            if rule is Rule.DRAIN:
                self._finish_running()
            if turn == 0 or idle or turn >= MOST_ROUNDS or not self._any_pends():
                pending = self._pending()
                doubtful = pending if turn >= MOST_ROUNDS else self._doubtful(pending, rule, idle)
                if Feature.KILL in self._features:
                    self._killed.update(job.id for job in doubtful)
                    self._outbox += (Kill(job.id) for job in doubtful)
                    idle, pending, doubtful = 0 if doubtful else idle, self._pending(), []
                if not pending:
                    return True
                if turn >= MOST_ROUNDS:
                    return False
                if rule is Rule.FILL and len(doubtful) == len(pending):
                    return True
                if idle >= _IDLE_ROUNDS_IN_DOUBT and (doubtful or rule not in self._rules):
                    return rule is Rule.FILL
                if idle >= IDLE_ROUNDS:
                    finding = self._stuck(rule, pending)
                    self.finding = finding if (yield from self._ever_starts()) else None
                    return False
            running = set(ledger.running) if rule is Rule.FILL else set()
            yield self._flush(1 << idle)
            idle = 0 if ledger.running.keys() - running else idle + 1
        raise AssertionError

    def _ever_starts(self) -> _Rounds:
        """Try a plain job, if need be. A target that starts nothing is inconclusive, not wrong."""
        if not self._has_started:
            number = next(self._numbers)
            self._outbox.append(amended(_JOB, number=number, submit=self._time + 1))
        for idle in range(IDLE_ROUNDS):
            if not self._has_started:
                yield self._flush(1 << idle)
        return self._has_started

    def _flush(self, gap: int = 1) -> tuple[int, list[Event]]:
        """The next round. It begins with the answers to the last one's dispatches."""
        ledger = self._ledger
        refused = {event.job for event in self._outbox if type(event) is Refuse}
        jobs = (ledger.jobs.live[name] for name in ledger.running if name not in refused)
        events: list[Event] = [Acknowledge(j.id, j.attempt) for j in jobs if j.state is STARTING]
        events, self._outbox = events + self._outbox, []
        self._killed.clear()
        return self._time + gap, events

    def _finish_running(self) -> None:
        ledger = self._ledger
        for name in sorted((*ledger.running, *ledger.unaccounted)):
            self._outbox.append(Finish(name, ledger.jobs.live[name].attempt))

    def _any_pends(self) -> bool:
        return any(map(self._pends, self._ledger.jobs.live.values()))

    def _pending(self) -> list[Job]:
        return list(filter(self._pends, self._ledger.jobs.live.values()))

    def _pends(self, job: Job) -> bool:
        return job.state is PEND and not (job.id in self._killed or job.id in self._ledger.dropped)

    def _doubtful(self, pending: list[Job], rule: Rule, idle: int) -> list[Job]:
        """Those that a correct scheduler might never start, or block behind while they wait."""
        fits: dict[Hashable, bool] = {}
        doubtful = []
        for job in pending:
            if (key := class_of(job.spec)) not in fits:
                fits[key] = surely_fits(job.spec, self._ledger, self._habits, rule is Rule.DRAIN)
            if not fits[key] or (idle >= _IDLE_ROUNDS_IN_DOUBT and self._ledger.holds_back(job)):
                doubtful.append(job)
        return doubtful

    def _stuck(self, rule: Rule, pending: list[Job], what: str = "") -> Finding:
        first = min(pending, key=lambda job: job.id)
        who = jobs_text(sorted(job.id for job in pending)[:_SHOWN])
        if rule is Rule.DRAIN:
            summary = f"{who} did not start in {IDLE_ROUNDS} rounds, though nothing ran"
        elif rule is Rule.WAKE:
            summary = f"{who} did not start in {IDLE_ROUNDS} rounds, though there was room"
        else:
            summary = f"{who} of the final fill did not start in {IDLE_ROUNDS} rounds"
            summary += ", though no job holds what it takes: something has leaked"
        detail = f"job {number_of(first.id)} asked: {asking_text(first.spec)}"
        finding = Finding(str(what or rule), summary, self._round, self._time, detail=detail)
        return self.explained(finding, f"{{}} (rule {rule})")

    # The final fill

    def _fills(self) -> Iterator[list[Event]]:
        """Some limits' allowances, as the workload's own users, and then the whole cluster."""
        cluster = self._ledger.cluster
        specs = [job.spec for job in self._workload.jobs]
        owners = {(spec.user, spec.queue, spec.project): spec for spec in specs}.values()
        usual = self._open_queue()
        if usual is None:
            return
        filled: set[str] = set()
        words, numbers = self._vocabulary(specs), self._numbers

        def jobs(owner: JobSpec, limits: list[Allowance], *first: Event) -> Iterator[list[Event]]:
            most = _SPARE_JOBS + len(specs)
            plan = list(islice(filling(cluster, limits, words), most + 1))
            if 0 < len(plan) <= most:
                job = amended(_JOB, **{k: getattr(owner, k) for k in _OWNER})
                yield [
                    *first,
                    *(amended(job, number=next(numbers), tasks=n, request=r) for n, r in plan),
                ]

        free, left = None, _LIMITS_FILLED
        for owner in (*owners, amended(_JOB, queue=usual)):
            if owner.queue in cluster.queues and not cluster.queues[owner.queue].closed:
                limits = cluster.allowances.of(owner)
                if not limits:
                    free = free or owner
                elif left and not filled.issuperset(limit.name for limit in limits):
                    filled.update(limit.name for limit in limits)
                    left -= 1
                    yield from jobs(owner, limits)
        if free:
            yield from jobs(free, [])
        elif Feature.RECONFIGURE in self._features:
            yield from jobs(amended(_JOB, queue=usual), [], Reconfigure(limits=()))

    def _open_queue(self) -> str | None:
        return next((q.name for q in self._ledger.cluster.queues.values() if not q.closed), None)

    def _vocabulary(self, specs: list[JobSpec]) -> Vocabulary:
        features, shared = self._features, self._ledger.cluster.shared
        asked = set[str]().union(*map(rusage_names, {spec.request for spec in specs}))
        resources = sorted(name for name in asked if name in shared or Feature.RUSAGE in features)
        spans = SpanKind.PTILE, SpanKind.BLOCK, SpanKind.HOSTS
        span = next((kind for kind in spans if f"span-{kind}" in features), None)
        return Vocabulary(resources, Feature.PARALLEL in features, span, self._habits.rounds_up)

    def _fresh_numbers(self) -> Iterator[int]:
        """They go on from the workload's, unless those are very large."""
        used = {job.spec.number for job in self._workload.jobs}
        last = max(used, default=0)
        yield from (n for n in count(last + 1 if last < LARGE // 2 else 1) if n not in used)

    def _as_workload(self) -> Workload:
        """The workload with the drain's events as its own."""
        jobs: dict[JobId, values.Job] = {}
        events = []
        endless = None if Feature.NO_RUNTIME in self._features else 2 << IDLE_ROUNDS
        for time, event in chain.from_iterable(((t, e) for e in sent) for t, sent in self.sent):
            if isinstance(event, JobSpec):
                jobs[job_id(event.number)] = values.Job(event, endless)
            elif isinstance(event, Finish) and (job := jobs.get(event.job)):
                jobs[event.job] = evolve(job, runtime=time - job.spec.submit)
            elif isinstance(event, Finish) and Feature.FINISH in self._features:
                events.append(Timed(time, Finish(event.job)))
            elif isinstance(event, Requeue):
                events.append(Timed(time, Requeue(event.job)))
            elif isinstance(event, Kill | Modify | ClusterEvent):
                events.append(Timed(time, event))
        own = self._workload
        return amended(own, jobs=(*own.jobs, *jobs.values()), events=(*own.events, *events))


def _at(time: int, event: Event) -> Event:
    return amended(event, submit=time) if isinstance(event, JobSpec) else event


def _text(event: Event) -> str:
    if not isinstance(event, JobSpec):
        return event_text(event)
    names = [f"{k} {getattr(event, k)}" for k in _OWNER if getattr(event, k) != getattr(_JOB, k)]
    return f"{event_text(event)} ({', '.join([asking_text(event), *names])})"
