"""What each running job holds, kept up from events and dispatches."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias, assert_never

from attrs import define

from harness.ledger.amounts import RESIDUE, HostAmounts
from harness.ledger.cluster import Configuration
from harness.reference.cluster import Allowance, counted
from harness.reference.jobs import GONE, PEND, RUN, STARTING, Job, Jobs
from xce.model.decisions import Allocation, Decision, Preemption, Reason, Share
from xce.model.events import Acknowledge, Event, ForceStart, Reconfigure, RemoveHost
from xce.model.fields import amended, unchecked
from xce.model.hostsets import HostSet, host_set, indexes_of
from xce.model.jobs import JobId, JobState, job_id
from xce.model.plain import Held, PlainAllocation, PlainDecision, PlainReason
from xce.model.recordings import JobSnapshot, Snapshot
from xce.model.resources import JOBS, SLOTS

Decisions: TypeAlias = Sequence[Decision | PlainDecision]
"""In either form, with masks or with host names."""

_ALLOCATIONS, _REASONS = (Allocation, PlainAllocation), (Reason, PlainReason)


@define
class Dispatch:
    """One allocation, in one form whichever scheduler made it."""

    id: JobId
    given: Allocation | PlainAllocation
    parts: Sequence[tuple[Held, HostSet]]  # what each of these hosts gives
    shared: Held
    hosts: HostSet
    unknown_host: str | None = None  # the first of its hosts that does not exist
    job: Job | None = None  # none if it was not pending
    forced: bool = False  # the scheduler did not choose it in this round, so no rule applies
    limits: Sequence[Allowance] = ()  # that it is charged to

    def total(self) -> Held:
        total = dict(self.shared)
        for held, hosts in self.parts:
            count = hosts.bit_count()
            for resource, amount in held.items():
                total[resource] = total.get(resource, 0) + amount * count
        return total


class Ledger:
    """A scheduler with another policy than ours may stop or reject a job of its own accord."""

    def __init__(self, initial: Snapshot, our_policy: bool) -> None:
        self.our_policy = our_policy
        self.cluster = Configuration(initial)
        self.jobs = Jobs(initial)
        self._tuning = initial.tuning
        self.running: dict[JobId, Dispatch] = {}
        self.unaccounted: set[JobId] = set()  # they run, but nobody has said where
        self.dropped: set[JobId] = set()  # the scheduler said that they are gone; we keep them PEND
        self.stopped_by_scheduler: set[JobId] = set()  # in this round
        self.stray_pends: list[JobId] = []  # this round's PENDs for jobs that do not pend
        self.preemptions: list[tuple[JobId, Preemption, bool]] = []  # and whether the victim ran
        self.hosts = HostAmounts()
        self.exclusive = HostAmounts()  # the exclusive jobs on each host, as its `jobs`
        self.throttled: Counter[int] = Counter()  # running elements, of each array with a throttle
        self.shared: dict[str, float] = {}
        self.limits: dict[str, dict[str, float]] = {}  # by cluster-wide instance
        self.host_limits: dict[str, HostAmounts] = {}  # by instance, without its `/h=`
        for job in initial.jobs:
            if job.allocation:
                self._hold(self._dispatch(job.id, job.allocation), self.jobs.live[job.id])
            elif job.state is not PEND:
                self.unaccounted.add(job.id)

    def follow(
        self,
        events: Iterable[Event],
        decisions: Decisions,
        reconstructed: int | None = None,
        states: Mapping[JobId, JobState] | None = None,
    ) -> Iterator[Dispatch]:
        """Enter one round. Each dispatch is yielded once it is charged, or found impossible.

        A recording says neither how many dispatches are `reconstructed` nor any `states`.
        """
        jobs = self.jobs
        self._apply(events, decisions, states)
        begun, live = jobs.begun, jobs.live
        self.stray_pends, self.preemptions = [], []
        for position, (name, outcome) in enumerate(decisions):
            job = live.get(name)
            if isinstance(outcome, _REASONS):
                if not (job and job.state is PEND) and not self._may_pend(name):
                    self.stray_pends.append(name)
                continue
            if isinstance(outcome, Preemption):
                self._preempt(name, outcome)
                continue
            if not isinstance(outcome, _ALLOCATIONS):
                assert_never(outcome)
            if job is None and name in begun and reconstructed is None:
                continue  # its whole run was filed ahead of its dispatch
            dispatch = self._dispatch(name, outcome)
            if job and name not in self.running and dispatch.unknown_host is None:
                if job.state is PEND:
                    jobs.start(job, STARTING)
                else:
                    dispatch.forced = type(begun.get(name)) is not Acknowledge
                    self.unaccounted.discard(name)
                if reconstructed is not None:
                    job.state = RUN if position < reconstructed else STARTING
                self._hold(dispatch, job)
            yield dispatch
        for name, event in begun.items():
            job = jobs.live.get(name)
            if job and job.state is not PEND and name not in self.running:
                if isinstance(event, ForceStart):  # the scheduler declined to start it
                    job.state, job.attempt = PEND, job.attempt - 1
                else:
                    self.unaccounted.add(name)

    def snapshot(self, last_round: int, time: int) -> Snapshot:
        """The state between two rounds of a run that began with no jobs."""
        cluster = self.cluster
        jobs = (
            JobSnapshot(
                name,
                amended(job.spec, array=()) if job.spec.array else job.spec,
                job.state,
                job.attempt,
                _allocation(self.running[name]) if name in self.running else None,
            )
            for name, job in sorted(self.jobs.live.items())
        )
        return unchecked(Snapshot)(
            tuple(cluster.hosts),
            tuple(cluster.queues.values()),
            cluster.allowances.limits,
            tuple(cluster.shared.items()),
            tuple(jobs),
            tuple(self.jobs.submitted_ranges()),
            last_round,
            time,
            tuple(indexes_of(cluster.removed)),
            self._tuning,
        )

    def has_pended(self, name: JobId) -> bool:
        """At some time since this round's events."""
        job = self.jobs.live.get(name)
        is_new = job is not None and job.state is STARTING and name in self.jobs.changed
        return is_new or self._may_pend(name)

    def awaited_by(self, job: Job) -> Iterator[int]:
        """The numbers in its `after` that are not yet gone."""
        for number in job.spec.after:
            if not self.jobs.is_over(number):
                live = self.jobs.named(job_id(number))
                if not live or not self.dropped.issuperset(each.id for each in live):
                    yield number

    def holds_back(self, job: Job) -> bool:
        """Whether a pending job waits for another, or for an element of its array."""
        throttle = job.spec.throttle
        is_throttled = bool(throttle and self.throttled[job.spec.number] >= throttle)
        return is_throttled or next(self.awaited_by(job), None) is not None

    def _preempt(self, name: JobId, preemption: Preemption) -> None:
        """A recording may have filed the victim's stop among the round's events."""
        job = self.jobs.live.get(name)
        if runs := job is not None and job.state is not PEND:
            assert job
            self.jobs.move(job, PEND)
            self._release(name)
        self.stopped_by_scheduler.add(name)
        self.preemptions.append((name, preemption, runs or name in self.jobs.stopped))

    def _lose(self, host: str) -> None:
        """Each job that runs there returns to PEND, a forced one of this round too."""
        jobs, bit = self.jobs, 1 << self.cluster.index[host]
        stopped = set(jobs.stopped)
        lost = [n for n, held in self.running.items() if held.hosts & bit and n not in stopped]
        for name, start in jobs.begun.items():
            if isinstance(start, ForceStart) and start.allocation.hosts & bit:
                lost.append(name)
        for name in lost:
            if (job := jobs.live.get(name)) and job.state is not PEND:
                jobs.move(job, PEND)

    def _may_pend(self, name: JobId) -> bool:
        """A scheduler may decline a forced start, and may give one PEND for a whole array."""
        if name in self.jobs.begun and name not in self.running:
            return True
        return any(job.state is PEND for job in self.jobs.named(name))

    def _apply(
        self, events: Iterable[Event], decisions: Decisions, states: Mapping[JobId, JobState] | None
    ) -> None:
        jobs = self.jobs
        jobs.begin_round()
        for event in events:
            if not jobs.apply(event):
                if type(event) is RemoveHost and event.name in self.cluster.index:
                    self._lose(event.name)
                self.cluster.apply(event)
                if isinstance(event, Reconfigure) and event.limits is not None:
                    self._recount_limits()
        self.stopped_by_scheduler.clear()
        if states and not self.our_policy:
            victims = {name for name, outcome in decisions if type(outcome) is Preemption}
            for name, state in states.items():
                if state in (PEND, GONE) and (job := jobs.live.get(name)):
                    if job.state is not PEND and name not in victims:
                        self.stopped_by_scheduler.add(name)
                        jobs.move(job, PEND)
                    if state is GONE:
                        self.dropped.add(name)
        for name in jobs.stopped:
            self._release(name)

    def _release(self, name: JobId) -> None:
        if dispatch := self.running.pop(name, None):
            self._charge(dispatch, -1)
        else:
            self.unaccounted.discard(name)

    def _dispatch(self, name: JobId, allocation: Allocation | PlainAllocation) -> Dispatch:
        index = self.cluster.index
        parts: list[tuple[Held, HostSet]] = []
        unknown = None
        if isinstance(allocation, Allocation):
            everywhere = 0
            for tasks, resources, hosts in allocation.shares:
                everywhere |= hosts
                held: dict[str, float] = dict(resources)
                held[SLOTS] = tasks
                parts.append((held, hosts))
            if everywhere.bit_length() > len(self.cluster.names):
                unknown = f"#{everywhere.bit_length()}"
            elif removed := everywhere & self.cluster.removed:
                unknown = self.cluster.names[removed.bit_length() - 1]
            return Dispatch(name, allocation, parts, dict(allocation.shared), everywhere, unknown)
        alike: dict[tuple[tuple[str, float], ...], list[int]] = {}
        for host, amounts in allocation.hosts.items():
            if host in index:
                alike.setdefault(tuple(amounts.items()), []).append(index[host])
            elif unknown is None:
                unknown = host
        parts += ((dict(amounts), host_set(indexes)) for amounts, indexes in alike.items())
        everywhere = sum(hosts for _, hosts in parts)
        return Dispatch(name, allocation, parts, allocation.shared, everywhere, unknown)

    def _hold(self, dispatch: Dispatch, job: Job) -> None:
        dispatch.job = job
        if self.dropped:
            self.dropped.discard(job.id)
        if self.cluster.allowances.limits:
            dispatch.limits = self.cluster.allowances.of(job.spec)
        self.running[job.id] = dispatch
        self._charge(dispatch, 1)

    def _charge(self, dispatch: Dispatch, sign: int) -> None:
        for held, hosts in dispatch.parts:
            self.hosts.add(held, hosts, sign)
        if dispatch.shared:
            _add(self.shared, dispatch.shared, sign)
        if dispatch.limits:
            self._charge_limits(dispatch, sign)
        assert dispatch.job
        spec = dispatch.job.spec
        if spec.exclusive:
            self.exclusive.add({JOBS: 1}, dispatch.hosts, sign)
        if spec.throttle:
            self.throttled[spec.number] += sign

    def _charge_limits(self, dispatch: Dispatch, sign: int) -> None:
        total = dispatch.total()
        for name, caps, per_host in dispatch.limits:
            if per_host:
                if not (listed := dispatch.hosts & self.cluster.listed(per_host)):
                    continue
                on_hosts = self.host_limits.setdefault(name, HostAmounts())
                for held, hosts in dispatch.parts:
                    on_hosts.add(counted(held, caps), hosts & listed, sign)
                if not on_hosts.whole:
                    del self.host_limits[name]
            else:
                _add(self.limits.setdefault(name, {}), counted(total, caps), sign)
                if not self.limits[name]:
                    del self.limits[name]

    def _recount_limits(self) -> None:
        self.limits, self.host_limits = {}, {}
        for dispatch in self.running.values():
            assert dispatch.job
            dispatch.limits = self.cluster.allowances.of(dispatch.job.spec)
            self._charge_limits(dispatch, 1)


def _add(total: dict[str, float], held: Held, sign: int) -> None:
    for resource, amount in held.items():
        total[resource] = total.get(resource, 0) + sign * amount
        if abs(total[resource]) < RESIDUE / 1000:
            del total[resource]


def _allocation(dispatch: Dispatch) -> Allocation:
    if isinstance(dispatch.given, Allocation):
        return dispatch.given
    shares = (
        Share(
            int(held.get(SLOTS, 0)),
            tuple((name, int(amount)) for name, amount in held.items() if name != SLOTS),
            hosts,
        )
        for held, hosts in dispatch.parts
    )
    return Allocation.of(shares, {name: int(amount) for name, amount in dispatch.shared.items()})
