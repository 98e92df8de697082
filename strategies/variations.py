"""Variations of workloads that really happened: small windows of them, with something changed.

Only `variations` needs Hypothesis, and loads it when called.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from attrs import evolve

from strategies.draw.source import ByteSource
from strategies.features import ALL_FEATURES, Feature, Features, features_of
from xce.model.checks import MAX_TIME
from xce.model.events import AddHost, Kill, Modify, Reconfigure, RemoveHost, Requeue
from xce.model.fields import amended
from xce.model.jobs import JOB_FIELDS, job_id, number_of
from xce.model.resources import DEFAULT_QUEUE, JOBS, SLOTS, Host, Limit, Queue, Value
from xce.model.resreq import Primary, SpanKind
from xce.workload.pruning import without_unknown_names
from xce.workload.values import PROMPT, Job, Probes, Timed, Workload

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

BLOCK_SIZE = 256
MAX_JOBS = 24
MAX_HOSTS = 6
MAX_ELEMENTS = 4
MAX_EVENTS = 16
MAX_BACKLOG = 28
_MAX_TICKS = 3  # of a job
_MAX_REFUSALS = 3


def variations(
    originals: Sequence[Workload], features: Features = ALL_FEATURES
) -> SearchStrategy[Workload]:
    """A window of one of the originals, with its capacity, rules or events changed."""
    from hypothesis import strategies as st

    sources = st.sampled_from([Original(workload) for workload in originals])
    blocks = st.binary(min_size=BLOCK_SIZE, max_size=BLOCK_SIZE)
    varied = st.builds(Original.varied, sources, blocks, st.just(features))
    return varied.filter(lambda workload: bool(workload.jobs))


class Original:
    """A workload of any size, sorted once so that a variation costs only as much as its window."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._jobs = sorted(workload.jobs, key=lambda job: job.spec.submit)
        self._events: dict[int | None, list[Timed]] = {}  # by job number
        for event in sorted(workload.events, key=lambda event: event.at):
            job = getattr(event.action, "job", None)
            self._events.setdefault(None if job is None else number_of(job), []).append(event)

    def varied(self, block: bytes, features: Features = ALL_FEATURES) -> Workload:
        """Always valid. It has no jobs if none in the window keeps to the features."""
        source = ByteSource(block)
        workload = self._window(source)
        for change in _less_capacity, _new_limit, _other_events:
            if source.chance(0.55):
                workload = change(source, workload)
        if source.chance(0.15):
            workload = _more_of_one(source, workload)
        for change in _constrained, _urgent_queue, _host_lost:
            if workload.jobs and source.chance(0.2):
                workload = change(source, workload)
        snapshots = tuple(sorted(source.some(range(1, 13), source.between(1, 2))))
        script = workload.probes.script
        workload = evolve(
            workload,
            probes=Probes.unpacking(
                snapshots=snapshots,
                alter_decision=source.byte(),
                alter_how=source.byte(),
                script=script,
            ),
        )
        if features != ALL_FEATURES:
            return within(workload, features)
        return without_unknown_names(workload)

    def _window(self, source: ByteSource) -> Workload:
        whole = self._workload
        count = source.pick((12, 6, 8, 10, 12, 16, MAX_JOBS))
        first = source.below(max(1, len(self._jobs) - count + 1))
        hosts = whole.hosts
        if len(hosts) > MAX_HOSTS:
            spread = {source.below(len(hosts)) for _ in range(MAX_HOSTS)}
            hosts = tuple(hosts[index] for index in sorted(spread))
        slots = max(1, sum(_amount(host, SLOTS) for host in hosts))
        jobs = [_modest(job, slots) for job in self._jobs[first : first + count]]
        start, end = (jobs[0].spec.submit, jobs[-1].spec.submit) if jobs else (0, 0)
        end += max((job.runtime or 0 for job in jobs), default=0)
        if first + count >= len(self._jobs):
            end = max((events[-1].at for events in self._events.values()), default=end)
        events = [event for event in self._events.get(None, ()) if event.at <= end][-MAX_EVENTS:]
        for job in jobs:
            events += self._events.get(job.spec.number, ())[-MAX_ELEMENTS:]
        if len(events) > MAX_EVENTS:
            events = [events[i] for i in sorted(source.some(range(len(events)), MAX_EVENTS))]
        return evolve(
            whole,
            hosts=hosts,
            jobs=tuple(_submitted_at(job, job.spec.submit - start) for job in jobs),
            events=_in_order([evolve(event, at=max(0, event.at - start)) for event in events]),
        )


def _amount(host: Host, resource: str) -> int:
    value = dict(host.attributes).get(resource)
    return value if type(value) is int else 0


def _submitted_at(job: Job, time: int) -> Job:
    return evolve(job, spec=evolve(job.spec, submit=time))


def _in_order(events: list[Timed]) -> tuple[Timed, ...]:
    return tuple(sorted(events, key=lambda event: event.at))


def _modest(job: Job, slots: int) -> Job:
    """With few elements and ticks, and no more tasks than the hosts that are left can run."""
    spec, runtime, quirks = job.spec, job.runtime, job.quirks
    spec = evolve(spec, array=spec.array[:MAX_ELEMENTS])
    if spec.tasks > slots and isinstance(spec.request, Primary):
        span = spec.request.span
        step = span.size if span and span.kind is SpanKind.BLOCK else 1
        tasks = step * (1 + (spec.tasks // step - 1) % max(1, slots // step))
        spec = evolve(spec, tasks=tasks, min_tasks=None)
    tick = quirks.tick and runtime and max(quirks.tick, runtime // _MAX_TICKS)
    quirks = evolve(quirks, tick=tick or 0, refusals=min(quirks.refusals, _MAX_REFUSALS))
    return Job(spec, runtime, quirks)


def _less_capacity(source: ByteSource, workload: Workload) -> Workload:
    def less(value: Value) -> Value:
        return (
            max(min(value, 1), value * source.pick((3, 2, 4)) // 4) if type(value) is int else value
        )

    hosts = [host for host in workload.hosts if not source.chance(0.3)] or workload.hosts[:1]
    return evolve(
        workload,
        hosts=tuple(
            evolve(host, attributes=tuple((name, less(value)) for name, value in host.attributes))
            for host in hosts
        ),
        shared=tuple(
            (name, total - source.below(total // 2 + 1)) for name, total in workload.shared
        ),
    )


def _new_limit(source: ByteSource, workload: Workload) -> Workload:
    """From the start, or by a reconfiguration while jobs run."""
    per_host = ("all",) * source.chance(0.45)
    names = {name for host in workload.hosts for name, v in host.attributes if type(v) is int}
    resource = source.pick([SLOTS, JOBS, *sorted(names)])
    totals = [_amount(host, resource) for host in workload.hosts] or [0]
    maximum = (max(totals) if per_host else sum(totals)) * source.pick((2, 3, 1)) // 4
    who = source.pick(("per_user", "users", "per_project", "per_queue"))
    taken = {limit.name for limit in workload.limits}
    name = next(f"new{n}" for n in range(len(taken) + 1) if f"new{n}" not in taken)
    maxima = ((resource, maximum or source.between(1, 2)),)
    limits = (*workload.limits, Limit(name, maxima, per_host=per_host, **{who: ("all",)}))
    if not workload.jobs or source.chance(0.5):
        return evolve(workload, limits=limits)
    event = Timed(min(source.pick(workload.jobs).spec.submit + 1, MAX_TIME), Reconfigure(limits))
    return evolve(workload, events=_in_order([*workload.events, event]))


def _other_events(source: ByteSource, workload: Workload) -> Workload:
    """Drop some events, give some to another job, and move some to where something happens."""
    instants = [0, *(event.at for event in workload.events)]
    for job in workload.jobs:
        instants += job.spec.submit, min(job.spec.submit + (job.runtime or 0), MAX_TIME)
    events = [
        evolve(event, at=source.pick(instants)) if source.chance(0.35) else event
        for event in workload.events
        if not source.chance(0.2)
    ]
    for position, event in enumerate(events):
        if (
            isinstance(event.action, Kill | Requeue | Modify)
            and workload.jobs
            and source.chance(0.25)
        ):
            other = job_id(source.pick(workload.jobs).spec.number)
            events[position] = evolve(event, action=evolve(event.action, job=other))
    burst = source.pick((0.1, 0.1, 0.3, 1.0))
    early = instants[: source.pick((len(instants), 2))]
    jobs = [
        _submitted_at(j, source.pick(early)) if source.chance(burst) else j for j in workload.jobs
    ]
    return evolve(workload, jobs=tuple(jobs), events=_in_order(events))


def _more_of_one(source: ByteSource, workload: Workload) -> Workload:
    """One job becomes an array, which makes a backlog of its class."""
    jobs = list(workload.jobs)
    if jobs:
        position = source.below(len(jobs))
        spec = jobs[position].spec
        array = tuple(sorted({*spec.array, *range(1, source.pick((4, 8, MAX_BACKLOG)) + 1)}))
        jobs[position] = evolve(jobs[position], spec=evolve(spec, array=array))
    return evolve(workload, jobs=tuple(jobs))


def _constrained(source: ByteSource, workload: Workload) -> Workload:
    """Some jobs become exclusive, or get a run limit, a throttle or an earlier job to wait for."""
    # Real jobs may wait for later ones, and then more waiting could make a cycle.
    may_wait = not any(job.spec.after for job in workload.jobs)
    jobs = list(workload.jobs)
    for position in source.some(range(len(jobs)), source.between(1, 5)):
        job = jobs[position]
        changes: list[dict[str, Any]] = [
            {"exclusive": True},
            {"run_limit": max(1, (job.runtime or 0) // source.between(1, 2))},
            {"throttle": source.between(1, 2), "array": job.spec.array or (1, 2, 3)},
        ]
        if position and may_wait:
            changes.append({"after": (source.pick(jobs[:position]).spec.number,)})
        jobs[position] = evolve(job, spec=evolve(job.spec, **source.pick(changes)))
    return evolve(workload, jobs=tuple(jobs))


def _urgent_queue(source: ByteSource, workload: Workload) -> Workload:
    """Some jobs move to a new queue, which preempts all the others."""
    priorities = {DEFAULT_QUEUE: 0} | {queue.name: queue.priority for queue in workload.queues}
    name = next(f"urgent{n}" for n in range(len(priorities)) if f"urgent{n}" not in priorities)
    top = min(max(priorities.values()) + 1, MAX_TIME)
    urgent = Queue(name, top, preempts=tuple(q for q in priorities if priorities[q] < top))
    jobs = tuple(
        evolve(job, spec=evolve(job.spec, queue=name)) if source.chance(0.3) else job
        for job in workload.jobs
    )
    return evolve(workload, queues=(*workload.queues, urgent), jobs=jobs)


def _host_lost(source: ByteSource, workload: Workload) -> Workload:
    """A host is removed just after a job has arrived, and usually comes back."""
    if not workload.hosts:
        return workload
    host, job = source.pick(workload.hosts), source.pick(workload.jobs)
    at = min(job.spec.submit + 1, MAX_TIME)
    events = [*workload.events, Timed(at, RemoveHost(host.name))]
    if source.chance(0.7):
        events.append(
            Timed(min(at + source.below((job.runtime or 0) + 1), MAX_TIME), AddHost(host))
        )
    return evolve(workload, events=_in_order(events))


def within(workload: Workload, features: Features) -> Workload:
    """Without each part that needs another feature."""
    shared = workload.shared if Feature.SHARED in features else ()
    bare = Workload(shared=shared)
    lacking = {
        field.name: field.default
        for field in JOB_FIELDS
        if field.feature and field.feature not in features and field.name != "tasks"
    }
    if Feature.ARRAYS not in features:
        lacking["throttle"] = None

    def suits(**part: Any) -> bool:
        return features_of(evolve(bare, **part)) <= features

    def jobs() -> Iterator[Job]:
        for job in workload.jobs:
            spec = amended(job.spec, **lacking)
            plain = evolve(spec, request=Primary(), priority=0)
            for option in (
                evolve(job, spec=spec),
                Job(spec, job.runtime, PROMPT),
                Job(plain, job.runtime, PROMPT),
            ):
                if suits(jobs=(option,)):
                    yield option
                    break

    if Feature.QUEUES not in features:
        moved = (evolve(job, spec=evolve(job.spec, queue=DEFAULT_QUEUE)) for job in workload.jobs)
        workload = evolve(workload, jobs=tuple(moved), queues=())
    if Feature.PREEMPTION not in features:
        queues = tuple(evolve(queue, preempts=()) for queue in workload.queues)
        workload = evolve(workload, queues=queues)
    kept = evolve(
        workload,
        hosts=tuple(host for host in workload.hosts if suits(hosts=(host,))),
        jobs=tuple(jobs()),
        limits=tuple(limit for limit in workload.limits if suits(limits=(limit,))),
        shared=shared,
        events=tuple(event for event in workload.events if suits(events=(event,))),
        probes=evolve(
            workload.probes if Feature.SNAPSHOTS in features else Probes(),
            restarts=workload.probes.restarts if Feature.RESTART in features else (),
        ),
    )
    kept = without_unknown_names(kept)
    return kept if features_of(kept) <= features else Workload()
