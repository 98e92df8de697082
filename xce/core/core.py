"""The core's state, and the phases of a round. A driver calls them, in the order given here."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from xce.core.allocators import ParallelAllocator, SequentialAllocator
from xce.core.backlog import Backlog
from xce.core.cluster import Cluster
from xce.core.demands import Demand, Demands
from xce.core.exclusivity import Exclusivity
from xce.core.gauges import in_use
from xce.core.jobs import Job, JobClass
from xce.core.limits import Limits
from xce.core.picker import FcfsPicker
from xce.core.placement import NoFit, Placer
from xce.core.plugins import Allocator, Hooks, Picker, Plugin
from xce.core.preemption import Preemptor
from xce.core.table import JobTable
from xce.core.tracing import Tracer, Victims
from xce.model import events
from xce.model.decisions import Allocation, Cause, CauseKind, Decision, Preemption, Reason, quickly
from xce.model.fields import unchecked
from xce.model.hostsets import indexes_of
from xce.model.jobs import JobId, JobSpec, JobState, job_label
from xce.model.observations import Observation, Usage
from xce.model.recordings import JobSnapshot, Snapshot

_ANY_NUMBER = 1 << 128


class Core:
    """The scheduler's state, with one method for each phase of a round."""

    def __init__(self, snapshot: Snapshot, plugins: Sequence[Plugin]) -> None:
        self.round = snapshot.round
        self.time = snapshot.time
        self.decisions: list[Decision] = []
        self.reconstructed = 0
        self.changes: dict[JobId, JobState] = {}
        self.errors: Sequence[str] = ()
        self.tracer: Tracer | None = None
        self.reports_pends = True  # a caller that reads only dispatches can save their cost
        self.hooks = Hooks(plugins)
        self.picker = next(plugin for plugin in plugins if isinstance(plugin, Picker))
        self.limits = next((plugin for plugin in plugins if isinstance(plugin, Limits)), Limits())
        self.cluster = Cluster(snapshot)
        self.table = JobTable(snapshot, self.cluster, self.picker)
        allocators = [plugin for plugin in plugins if isinstance(plugin, Allocator)]
        self.demands = Demands(self.cluster, self.hooks, allocators)
        self.placer = Placer(self.charge)
        self.preemptor = Preemptor(self.cluster, self.table.running, self.placer, self.hooks)
        self.unsatisfiable: dict[object, NoFit] = {}  # by cache key, until anything changes
        self._may_decide = True
        self._before_preemption: dict[JobId, tuple[JobState, Allocation]] = {}  # to undo them
        self.handlers: dict[type, Callable[[Any], object]] = {
            JobSpec: self.table.submit,
            events.Modify: self.table.modify,
            events.Acknowledge: self.table.acknowledge,
            events.Refuse: self.table.refuse,
            events.Finish: self.table.finish,
            events.Requeue: self.table.requeue,
            events.Kill: self.table.kill,
            events.Forced: self.table.force,
            events.ForceStart: self.table.force,
            events.Tick: lambda tick: None,
            events.AddHost: self.cluster.add_host,
            events.RemoveHost: self.table.remove_host,
            events.UpdateHost: self.cluster.update_host,
            events.SetHostClosed: self.cluster.set_host_closed,
            events.SetQueueClosed: self.cluster.set_queue_closed,
            events.Reconfigure: self.cluster.reconfigure,
        }
        self.account()

    def apply(self, arrived: Iterable[events.Event]) -> None:
        handlers = self.handlers
        for event in arrived:
            handlers[type(event)](event)

    def begin_round(self, time: int) -> None:
        self.round += 1
        self.time = time
        self.decisions = []
        self.reconstructed = 0
        hooks = self.hooks.begin_round
        self._may_decide = not hooks or self._call(hooks, "begin round", time)

    def adopt(self, job: Job, allocation: Allocation) -> None:
        """Give an unaccounted job its allocation, and report that as a leading dispatch."""
        self.table.adopt(job, allocation)
        self.decisions.append((job.id, allocation))
        self.reconstructed += 1

    def adopt_preemption(self, name: JobId, preemption: Preemption) -> None:
        """Report, as a leading decision, a preemption whose stop has come as an event."""
        job = self.table.jobs.get(name)
        if job and job.state is JobState.PEND:
            self.table.preempt(job)
        self.decisions.append((name, preemption))
        self.reconstructed += 1

    def account(self) -> None:
        """Fold ends, adopted starts and changes to the cluster into usage."""
        pending_charges = self.table.pending_charges
        if pending_charges:
            for job_class, allocation, sign in pending_charges:
                self.cluster.charge(allocation, sign)
                for charge in self.hooks.charge:
                    try:
                        charge(job_class, allocation, sign)
                    except Exception as error:
                        self._report("accounting", error)
            if self.table.running:
                for job_class, _, sign in pending_charges:
                    if sign < 0:
                        self.preemptor.note_end(job_class)
            pending_charges.clear()
            self.unsatisfiable.clear()
        if self.cluster.changed:
            self._reconfigure()

    def decide(self) -> None:
        """Pick and allocate. A class stays in the pass until one of its jobs fails."""
        if not self._may_decide:
            return
        decisions, reports_pends = self.decisions, self.reports_pends
        # A preemption can free more than it needs, so then no failure or shortage is final.
        may_preempt = self.table.running and self.may_preempt()
        most_tasks = _ANY_NUMBER if reports_pends or may_preempt else self.cluster.slots.free_sum
        if not most_tasks:
            return
        backlog = None if self.tracer else self.picker.backlog(self._make_backlog)
        if backlog and not reports_pends and not may_preempt:
            jobs, backlog = self.picker.begin_short_pass(), None
        else:
            jobs = self.picker.begin_pass()
            if reports_pends and self.table.gates.watching:
                self.picker.offer_held()
        known = self.unsatisfiable
        if self.tracer:
            jobs, known = self.tracer.watch(jobs), {}
        waiting: list[JobClass] = []  # failed, but worth another try after a dispatch
        pended: set[JobClass] = set()
        for job in jobs:
            job_class = job.job_class
            if job_class.tasks > most_tasks:
                continue
            failure = known.get(job_class.cache_key)
            if failure is None or job_class.tasks < failure.tasks:
                failure = backlog.common_failure(job_class, known) if backlog else None
                failure = failure or self.try_job(job)
                if failure is None:
                    if job.allocation and not (most_tasks := most_tasks - job_class.tasks):
                        return
                    self.picker.offer_next(job_class, job.rank)
                    while waiting:
                        self.picker.offer_next(waiting.pop(), job.rank)
                    continue
            if reports_pends and (not pended or job_class not in pended):
                decisions.append((job.id, failure.reason))
            if may_preempt or not failure.final:
                pended.add(job_class)
                waiting.append(job_class)

    def may_preempt(self) -> bool:
        return any(self.table.running.values()) and self.picker.has_preempting()

    def end_round(self) -> None:
        if self.hooks.end_round:
            self._call(self.hooks.end_round, "end round")
        table = self.table
        table.tenants = None
        if table.victims:
            table.return_victims()
        self.changes, table.changes = table.changes, {}
        self.errors, table.errors = table.errors, []

    def overrule(self, decisions: Iterable[Decision]) -> None:
        """After a round, let these dispatches and preemptions stand in place of its own."""
        table, given = self.table, list(decisions)
        own = self.decisions[self.reconstructed :]
        # A decision that is in both can stay, unless a job has two.
        wanted = set(given) if own else ()
        agreed = {each for each in own if isinstance(each[1], Allocation) and each in wanted}
        if agreed and any(isinstance(outcome, Preemption) for _, outcome in given):
            agreed.clear()
        for name, outcome in own:
            if isinstance(outcome, Allocation) and (name, outcome) not in agreed:
                table.withdraw(table.jobs[name])
            elif isinstance(outcome, Preemption):
                table.reinstate(table.jobs[name], *self._before_preemption[name])
        for name, outcome in given:
            if job := table.jobs.get(name):
                if isinstance(outcome, Allocation) and job.state is JobState.PEND:
                    table.dispatch(job, outcome)
                    table.adopt(job, outcome)
                elif isinstance(outcome, Preemption) and job.state is not JobState.PEND:
                    table.preempt(job)
                    table.return_victims()

    def decisions_with_pends(self) -> list[Decision]:
        """The last round's decisions in full. If it reported no PENDs, it is decided again."""
        if not self.reports_pends:
            self.overrule(())
            self.account()
            self.decisions = self.decisions[: self.reconstructed]
            self.reports_pends = True
            self.decide()
            self.reports_pends = False
        return self.decisions

    def try_job(self, job: Job) -> NoFit | None:
        """Try one job. Without a failure it was dispatched, or lost its decision to an error."""
        job_class = job.job_class
        trace = self.tracer.try_job(job) if self.tracer else None
        victims = None
        try:
            for elect in self.hooks.elect:
                elect(job)
            outcome: Allocation | NoFit
            if job_class.gate and (reason := job_class.gate.reason()):
                demand, outcome = None, NoFit(reason, 1, True)
            elif demand := job_class.demand or self._demand_of(job_class):
                outcome = self.placer.place(job_class, demand, trace)
                if job_class.preempts and isinstance(outcome, NoFit):
                    outcome, victims = self.preemptor.make_room(job_class, demand, outcome, trace)
            else:
                outcome = _closed(job_class.queue)
            if isinstance(outcome, Allocation):
                for commit in self.hooks.commit:
                    commit(job, outcome)
                self.charge(job_class, outcome, 1)
        except Exception as error:
            message = self._report(f"job {job_label(job.id)}", error)
            if trace:
                trace.decided(message)
            return None
        if trace:
            trace.decided(outcome.reason if isinstance(outcome, NoFit) else outcome)
        if isinstance(outcome, NoFit):
            if demand:
                self.unsatisfiable[demand.cache_key] = outcome
            return outcome
        if victims:
            self.preempt(victims, job)
        self.unsatisfiable.clear()
        self.table.dispatch(job, outcome)
        self.decisions.append((job.id, outcome))
        return None

    def preempt(self, victims: Victims, for_job: Job) -> None:
        if not self.table.victims:  # the round's first
            self._before_preemption.clear()
        for name, _ in victims:
            job = self.table.jobs[name]
            assert job.allocation
            self._before_preemption[name] = job.state, job.allocation
            self.table.preempt(job)
            self.decisions.append((name, Preemption(for_job.id)))
        self.account()

    def charge(self, job_class: JobClass, allocation: Allocation, sign: int) -> None:
        """Charge (1) or release (-1) everywhere. After a plugin's error it is held nowhere."""
        hooks = self.hooks.charge
        self.cluster.charge(allocation, sign)
        for charge in hooks:
            try:
                charge(job_class, allocation, sign)
            except Exception:
                at = hooks.index(charge)
                if sign > 0:
                    self.cluster.charge(allocation, -1)
                for release in hooks[:at] if sign > 0 else hooks[at + 1 :]:
                    release(job_class, allocation, -1)
                raise

    def usage(self) -> Usage | None:
        if self.table.unaccounted:
            return None
        cluster, limits = self.cluster, self.limits
        instances = limits.usage(self.picker.classes()) if limits.rules else ({}, {})
        return quickly(
            Usage, (in_use(cluster.host_gauges), in_use(cluster.shared_gauges), *instances)
        )

    def observe(self) -> Observation:
        seen = (
            self.round,
            self.time,
            self.decisions,
            self.reconstructed,
            self.usage(),
            self.changes,
            self.errors,
            self.cluster.names(),
        )
        return quickly(Observation, seen)

    def snapshot(self) -> Snapshot:
        cluster = self.cluster
        jobs = sorted(self.table.jobs.items())
        return unchecked(Snapshot)(
            tuple(cluster.hosts),
            tuple(cluster.queues.values()),
            cluster.limits,
            tuple(cluster.shared.items()),
            tuple(JobSnapshot(name, j.spec, j.state, j.attempt, j.allocation) for name, j in jobs),
            self.table.submitted.ranges(),
            self.round,
            self.time,
            tuple(indexes_of(cluster.removed)),
            cluster.tuning,
        )

    def _demand_of(self, job_class: JobClass) -> Demand | None:
        """A class has none while its queue is closed."""
        if not self.cluster.queues[job_class.queue].closed:
            job_class.demand = self.demands.of(job_class, job_class.matches)
            if job_class.fares_by_demand():
                job_class.cache_key = job_class.demand.cache_key
        return job_class.demand

    def _make_backlog(self) -> Backlog:
        return Backlog(self.cluster, self.limits, self.demands, self.placer)

    def _reconfigure(self) -> None:
        self.cluster.changed = False
        self.unsatisfiable.clear()
        self.demands.forget()
        self.preemptor.forget()
        for job_class in self.table.classes.values():
            job_class.demand = job_class.cache_key = None
        for plugin in self.hooks.configured:
            try:
                if plugin.configure(self.cluster):
                    self.hooks.refresh()
                    for job in self.table.jobs.values():
                        if job.allocation:
                            plugin.charge(job.job_class, job.allocation, 1)
            except Exception as error:
                self._report("reconfiguration", error)

    def _call(self, hooks: list[Callable[..., Any]], phase: str, *arguments: object) -> bool:
        try:
            for hook in hooks:
                hook(*arguments)
        except Exception as error:
            self._report(phase, error)
            return False
        return True

    def _report(self, subject: str, error: Exception) -> str:
        if isinstance(error, MemoryError):  # no plugin is to blame for that
            raise error
        message = f"{subject}: plugin error: {type(error).__name__}: {error}"
        self.table.errors.append(message)
        return message


def _closed(queue: str) -> NoFit:
    return NoFit(Reason((Cause(CauseKind.QUEUE_CLOSED, queue),)), 1, True)


CoreFactory: TypeAlias = Callable[[Snapshot], Core]


def standard_plugins() -> list[Plugin]:
    return [FcfsPicker(), SequentialAllocator(), ParallelAllocator(), Limits(), Exclusivity()]


def make_core(snapshot: Snapshot) -> Core:
    return Core(snapshot, standard_plugins())
