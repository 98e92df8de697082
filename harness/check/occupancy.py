"""The marks that depend on where each job runs and on what holds it back.

They tell of preemption, host loss, run limits, exclusive jobs, throttles and dependencies.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from attrs import frozen

from harness.check.marks import Mark
from harness.targets.seam import Seen
from strategies.features import Feature, features_of
from xce.model.decisions import Allocation, CauseKind, Preemption, Reason
from xce.model.events import AddHost, Event, Finish, Reconfigure, RemoveHost
from xce.model.fields import amended
from xce.model.jobs import JobId, JobSpec, JobState, number_of
from xce.model.observations import Observation
from xce.model.plain import PlainAllocation, PlainReason, plain_outcome
from xce.workload.values import Workload

_FOLLOWED = {
    *(Feature.PREEMPTION, Feature.REMOVE_HOST, Feature.RUN_LIMIT, Feature.EXCLUSIVE),
    *(Feature.THROTTLE, Feature.DEPENDENCIES, Feature.SELECT_SHARED, Feature.SELECT_SYNONYMS),
}


@frozen
class _Attempt:
    spec: JobSpec
    allocation: PlainAllocation
    round: int
    time: int
    forced: bool


class Occupancy:
    """Is shown each round with its states. It does nothing for a workload without the features."""

    def __init__(self, workload: Workload, note: Callable[[Mark, object], None]) -> None:
        self.note = note
        self.features = features_of(workload) & _FOLLOWED
        self.specs = {job.spec.number: job.spec for job in workload.jobs if self.features}
        self.snapshots = set(workload.probes.snapshots)
        self.running: dict[JobId, _Attempt] = {}
        self.victims: set[JobId] = set()
        self.removed: set[str] = set()
        self.added_again: set[str] = set()
        note(Mark.SELECT_SYNONYM, Feature.SELECT_SYNONYMS in self.features)

    def on(self, host: str) -> list[JobId]:
        return [job for job, attempt in self.running.items() if host in attempt.allocation.hosts]

    def round(self, events: Sequence[Event], seen: Seen) -> None:
        if not self.features:
            return
        for event in events:
            self.event(event, seen.time)
        states, decisions = seen.states or {}, seen.decisions or ()
        preemptions = {job: how for job, how in decisions if isinstance(how, Preemption)}
        for job, state in states.items():
            if state is not JobState.RUN and job not in preemptions:
                self.running.pop(job, None)
        causes: set[CauseKind] = set()
        for position, (job, outcome) in enumerate(decisions):
            if isinstance(outcome, Allocation) and isinstance(seen, Observation):
                outcome = plain_outcome(outcome, seen.hosts)
            spec = self.specs.get(number_of(job))
            if spec and isinstance(outcome, PlainAllocation):
                forced = position < seen.reconstructed
                self.start(job, _Attempt(spec, outcome, seen.round, seen.time, forced))
            elif spec and isinstance(outcome, Reason | PlainReason):
                causes.update(cause.kind for cause in outcome.causes)
                self.pend(spec, outcome, seen.time)
            elif isinstance(outcome, Preemption):
                self.preempt(job, seen.round)
        beneficiaries = Counter(how.for_job for how in preemptions.values())
        self.note(Mark.SEVERAL_VICTIMS, max(beneficiaries.values(), default=0) > 1)
        self.note(Mark.SEVERAL_PREEMPTORS, len(beneficiaries) > 1)
        if seen.round in self.snapshots:
            exclusive = any(attempt.spec.exclusive for attempt in self.running.values())
            self.note(Mark.SNAPSHOT_EXCLUSIVE, exclusive)
            self.note(Mark.SNAPSHOT_THROTTLED, CauseKind.THROTTLED in causes)
            self.note(Mark.SNAPSHOT_WAITING, CauseKind.WAITING in causes)
            self.note(Mark.SNAPSHOT_REMOVED_HOST, self.removed)
            self.note(Mark.SNAPSHOT_VICTIM, preemptions)

    def event(self, event: Event, time: int) -> None:
        match event:
            case RemoveHost(name):
                lost = [self.running.pop(job) for job in self.on(name)]
                self.note(Mark.HOST_REMOVED_UNDER_JOB, lost)
                self.note(Mark.HOST_REMOVED_UNDER_SEVERAL, len(lost) > 1)
                self.note(Mark.GANG_LOST_HOST, any(len(each.allocation.hosts) > 1 for each in lost))
                self.removed.add(name)
            case AddHost(host) if host.name in self.removed:
                self.added_again.add(host.name)
            case Finish(job) if attempt := self.running.pop(job, None):
                self.note(Mark.RUN_LIMIT_REACHED, attempt.spec.run_limit == time - attempt.time)
            case Reconfigure(shared=tuple()):
                self.note(Mark.SELECTED_TOTAL_CHANGED, Feature.SELECT_SHARED in self.features)

    def start(self, job: JobId, attempt: _Attempt) -> None:
        spec, hosts = attempt.spec, attempt.allocation.hosts
        self.note(Mark.HOST_USED_AGAIN, not self.added_again.isdisjoint(hosts))
        self.note(Mark.VICTIM_RESTARTED, job in self.victims)
        if attempt.forced:
            beside = [self.running[other].spec for host in hosts for other in self.on(host)]
            exclusive = any(each.exclusive for each in (spec, *beside))
            self.note(Mark.FORCED_BESIDE_EXCLUSIVE, beside and exclusive)
        else:
            awaited = [self.specs[number] for number in spec.after]
            self.note(Mark.EXCLUSIVE_GANG, spec.exclusive and len(hosts) > 1)
            self.note(Mark.STARTED_AFTER_ARRAY, any(each.array for each in awaited))
            self.note(Mark.STARTED_AFTER_CHAIN, any(each.after for each in awaited))
        self.running[job] = attempt

    def pend(self, spec: JobSpec, reason: Reason | PlainReason, time: int) -> None:
        kinds = {cause.kind for cause in reason.causes}
        if CauseKind.WAITING in kinds:
            self.note(
                Mark.AWAITED_UNSUBMITTED, any(self.specs[n].submit > time for n in spec.after)
            )
        if CauseKind.THROTTLED in kinds:
            others = (each.spec for each in self.running.values() if each.spec is not spec)
            alike = (amended(o, number=spec.number, throttle=spec.throttle) == spec for o in others)
            self.note(Mark.THROTTLED_BESIDE_TWIN, any(alike))

    def preempt(self, job: JobId, now: int) -> None:
        self.victims.add(job)
        self.note(Mark.PREEMPTED, True)
        if attempt := self.running.pop(job, None):
            hosts, shared = attempt.allocation
            self.note(Mark.PREEMPTED_GANG, len(hosts) > 1)
            self.note(Mark.PREEMPTED_GANG_WITH_SHARED, len(hosts) > 1 and shared)
            self.note(Mark.PREEMPTED_FORCED, attempt.forced)
            self.note(Mark.PREEMPTED_THROTTLED, attempt.spec.throttle)
            across = any(attempt.round <= after < now for after in self.snapshots)
            self.note(Mark.PREEMPTED_ACROSS_SNAPSHOT, across)
