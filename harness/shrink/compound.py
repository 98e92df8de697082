"""Compound passes, for a local minimum: each removes one thing and makes up for it elsewhere."""

from collections.abc import Iterator
from itertools import combinations, islice, permutations

from attrs import evolve

from harness.shrink.bulk import pooled
from harness.shrink.editable import (
    HOST,
    JOB,
    NUMBERS,
    PRIORITY,
    Role,
    editable_fields,
    edited,
    renamed,
)
from harness.shrink.order import ARRAY_ENTRIES
from harness.shrink.reduction import Reduction
from harness.shrink.removal import job_ids, without_events, without_hosts, without_jobs
from harness.shrink.substitutes import plainer_features
from harness.shrink.tidying import numbered_by
from xce.model import events
from xce.model.fields import amended
from xce.model.jobs import JobId, JobSpec, job_id, number_of
from xce.model.resources import DEFAULT_QUEUE, JOBS, SLOTS, Queue
from xce.model.resreq import Per, choices_of, members_of
from xce.workload.values import Action, Job, Timed, Workload

# Some of them grow with the square of the workload, which is rarely large when they begin.
_MOST_OF_A_KIND = 150
_MOST_WHILE_LARGE, _FEWEST = 16, 3
_ITEMS_OF_A_KIND = 3000  # summed over its checks


def combine(reduction: Reduction) -> None:
    """Run each compound pass for as long as it works."""
    for kind in (
        _fold_events,
        plainer_features,
        _regroup_arrays,
        _drop_and_probe_elsewhere,
        _drop_job_and_capacity,
        _merge_jobs,
        _merge_hosts,
        _tick_instead,
        _rank_by_number,
        _merge_names,
        _least_demand_and_no_capacity,
        _lower_pairs,
    ):
        most = _MOST_OF_A_KIND
        if reduction.is_large:
            most = min(_MOST_WHILE_LARGE, max(_FEWEST, _ITEMS_OF_A_KIND // reduction.weight))
        while any(map(reduction.improves, islice(kind(reduction.best), most))):
            pass


def _fold_events(workload: Workload) -> Iterator[Workload]:
    """An event becomes part of the initial state."""
    for at, event in enumerate(workload.events):
        rest = without_events(workload, [at])
        if (folded := _folded(rest, event)) != rest:
            yield folded


def _folded(workload: Workload, event: Timed) -> Workload:
    hosts, jobs = workload.hosts, workload.jobs
    match event.action:
        case events.AddHost(host):
            hosts = (*hosts, host)
        case events.UpdateHost(name, attributes):
            hosts = tuple(
                amended(host, attributes=tuple(sorted(dict(host.attributes + attributes).items())))
                if host.name == name
                else host
                for host in hosts
            )
        case events.RemoveHost(name):
            return without_hosts(workload, [name])
        case events.SetHostClosed(name, closed):
            hosts = tuple(amended(h, closed=closed) if h.name == name else h for h in hosts)
        case events.SetQueueClosed(name, closed):
            queues = {DEFAULT_QUEUE: Queue(DEFAULT_QUEUE)} | {q.name: q for q in workload.queues}
            queues[name] = amended(queues[name], closed=closed)
            kept = (queue for queue in queues.values() if queue != Queue(DEFAULT_QUEUE))
            return amended(workload, queues=tuple(kept))
        case events.Reconfigure(limits, shared):
            return amended(
                workload,
                limits=workload.limits if limits is None else limits,
                shared=workload.shared if shared is None else shared,
            )
        case events.Modify() | events.Kill() | events.Finish() | events.Requeue() as action:
            number = number_of(action.job)
            jobs = tuple(_after(job, event) if job.spec.number == number else job for job in jobs)
    return amended(workload, hosts=hosts, jobs=jobs)


def _after(job: Job, event: Timed) -> Job:
    if isinstance(event.action, events.Modify):
        return amended(job, spec=event.action.applied_to(job.spec))
    return amended(job, runtime=max(0, event.at - job.spec.submit))


def _regroup_arrays(workload: Workload) -> Iterator[Workload]:
    """A short array becomes plain jobs, and a long run of like jobs an array."""
    if any(job.spec.array and _is_short(job.spec) for job in workload.jobs):
        yield _without_short_arrays(workload)
    alike: dict[Job, list[Job]] = {}
    for job in workload.jobs:
        alike.setdefault(amended(job, spec=amended(job.spec, number=0, array=())), []).append(job)
    for group in alike.values():
        if len(group) > 1:
            names = [name for job in group for name in job.spec.ids()]
            rest, first = without_jobs(workload, names), group[0]
            array = amended(first, spec=amended(first.spec, array=tuple(range(1, len(names) + 1))))
            yield amended(rest, jobs=(*rest.jobs, array))


def _is_short(spec: JobSpec) -> bool:
    return len(spec.array) < ARRAY_ENTRIES and not spec.throttle


def _without_short_arrays(workload: Workload) -> Workload:
    """Jobs are numbered afresh in their old order, and what named an array names each element."""
    jobs: list[Job] = []
    targets: dict[JobId, list[JobId]] = {}
    for job in sorted(workload.jobs, key=lambda job: job.spec.number):
        spec, short = job.spec, _is_short(job.spec)
        whole = targets[job_id(spec.number)] = []
        for name in spec.ids() if short else [job_id(spec.number)]:
            new = amended(spec, number=len(jobs) + 1, array=() if short else spec.array)
            jobs.append(amended(job, spec=new))
            whole.append(job_id(new.number))
            for old, element in zip([name] if short else spec.ids(), new.ids(), strict=True):
                targets.setdefault(old, [element])
    for at, job in enumerate(jobs):
        after = (number_of(name) for old in job.spec.after for name in targets[job_id(old)])
        jobs[at] = amended(job, spec=amended(job.spec, after=tuple(after)))
    unknown = [job_id(len(jobs) + 1)]
    sent = [
        amended(event, action=action)
        for event in workload.events
        for action in _retargeted(event.action, targets, unknown)
    ]
    return amended(workload, jobs=tuple(jobs), events=tuple(sent))


def _retargeted(
    action: Action, targets: dict[JobId, list[JobId]], unknown: list[JobId]
) -> list[Action]:
    if isinstance(action, events.ClusterEvent):
        return [action]
    return [evolve(action, job=name) for name in targets.get(action.job, unknown)]


def _drop_and_probe_elsewhere(workload: Workload) -> Iterator[Workload]:
    """Probes count rounds and decisions, so they must move when an earlier one goes."""
    probes = workload.probes
    moved = [
        amended(probes, snapshots=tuple(range(1, max(probes.snapshots, default=0) + 1))),
        amended(probes, alter_decision=max(0, probes.alter_decision - 1)),
        amended(probes, alter_decision=0),
        amended(probes, restarts=tuple(after - 1 for after in probes.restarts if after > 1)),
        amended(probes, restarts=tuple(after - 2 for after in probes.restarts if after > 2)),
    ]
    for other in dict.fromkeys(moved):
        if other != probes:
            changed = amended(workload, probes=other)
            yield from (without_jobs(changed, [name]) for name in job_ids(workload))
            yield from (without_events(changed, [at]) for at in range(len(workload.events)))


def _drop_job_and_capacity(workload: Workload) -> Iterator[Workload]:
    """A job that only filled something goes, and so does what it filled."""
    for job in workload.jobs:
        rest = without_jobs(workload, job.spec.ids()[-1:])
        wanted = _wanted(job.spec)
        lowered = {
            at: max(0, field.value - wanted[field.topic])
            for at, field in enumerate(editable_fields(rest))
            if field.role is Role.CAPACITY and field.topic in wanted
        }
        yield edited(rest, lowered)
        yield from (edited(rest, {at: value}) for at, value in lowered.items())
        yield from (without_hosts(rest, [host.name]) for host in workload.hosts)


def _wanted(spec: JobSpec) -> dict[str, int]:
    """Roughly what the job's first choice takes."""
    wanted = {SLOTS: spec.tasks, JOBS: 1}
    for tasks, primary in members_of(choices_of(spec.request)[0], spec.tasks):
        for name, amount, per in primary.rusage:
            wanted[name] = wanted.get(name, 0) + amount * (tasks if per is Per.TASK else 1)
    return wanted


def _merge_jobs(workload: Workload) -> Iterator[Workload]:
    """One job takes over another's tasks or its events."""
    for gone, heir in permutations(workload.jobs, 2):
        name = gone.spec.ids()[-1]
        rest = without_jobs(workload, [name])
        larger = amended(heir, spec=amended(heir.spec, tasks=heir.spec.tasks + gone.spec.tasks))
        yield amended(rest, jobs=tuple(larger if job == heir else job for job in rest.jobs))
        if workload.events:
            fields = enumerate(editable_fields(rest))
            naming = (at for at, s in fields if s[:3] == (Role.ID, JOB, gone.spec.number))
            yield edited(rest, dict.fromkeys(naming, heir.spec.number))


def _merge_hosts(workload: Workload) -> Iterator[Workload]:
    """One host stands in for two: as it is, with their sum, or for jobs with fewer tasks."""
    for heir, gone in permutations(workload.hosts, 2):
        others = tuple(host for host in workload.hosts if host != gone)
        rest = renamed(amended(workload, hosts=others), HOST, {gone.name: heir.name})
        yield rest
        yield amended(rest, hosts=tuple(pooled([h, gone]) if h == heir else h for h in rest.hosts))
        slots = int(dict(gone.attributes).get(SLOTS, 0))
        fields = enumerate(editable_fields(rest))
        tasks = {at: s.value for at, s in fields if s.role is Role.DEMAND and s.topic == SLOTS}
        yield edited(rest, {at: count - slots for at, count in tasks.items() if count > slots})


def _tick_instead(workload: Workload) -> Iterator[Workload]:
    """A job or an event that only starts a round gives way to a tick, which does nothing else."""
    for job in workload.jobs:
        rest = without_jobs(workload, job.spec.ids()[-1:])
        if rest.jobs and job.spec.submit:
            tick = Timed(job.spec.submit, events.Tick(rest.jobs[0].spec.ids()[0]))
            yield amended(rest, events=(*rest.events, tick))
    ticked = events.Tick(next(iter(job_ids(workload)), job_id(1)))
    for at, event in enumerate(workload.events):
        before, after = workload.events[:at], workload.events[at + 1 :]
        yield amended(workload, events=(*before, amended(event, action=ticked), *after))


def _rank_by_number(workload: Workload) -> Iterator[Workload]:
    """Priorities give way to job numbers that put the jobs in the same order."""
    queues = {queue.name: queue.priority for queue in workload.queues}
    ranked = numbered_by(workload, lambda s: (-queues.get(s.queue, 0), -s.priority, s.submit))
    fields = enumerate(editable_fields(ranked))
    yield edited(ranked, {at: 0 for at, field in fields if field[:2] == (Role.NUMBER, PRIORITY)})


def _merge_names(workload: Workload) -> Iterator[Workload]:
    """One user, queue or project becomes the default one everywhere."""
    fields = editable_fields(workload)
    for _, topic, name, plainest in dict.fromkeys(s for s in fields if s.role is Role.NAME):
        if name != plainest:
            yield renamed(workload, topic, {name: plainest})
            yield renamed(workload, topic, {name: plainest, plainest: name})


def _least_demand_and_no_capacity(workload: Workload) -> Iterator[Workload]:
    """With none of something, the plainest request is already too much."""
    fields = list(enumerate(editable_fields(workload)))
    plain = {at: 1 for at, field in fields if field.role is Role.DEMAND}
    plain |= {
        at: False for at, field in fields if field.role is Role.PART and field.topic[0] == "/"
    }
    if edited(workload, plain) != workload:
        for at, field in fields:
            if field.role is Role.CAPACITY:
                yield edited(workload, plain | {at: 0})


def _lower_pairs(workload: Workload) -> Iterator[Workload]:
    """Two numbers of one topic go down together, such as a capacity and a demand."""
    numbers = [
        (at, field)
        for at, field in enumerate(editable_fields(workload))
        if field.role in NUMBERS and field.value > field.plainest
    ]
    for (one, first), (other, second) in combinations(numbers, 2):
        if first.topic == second.topic:
            for step in _steps_below(min(first.value, second.value)):
                yield edited(workload, {one: first.value - step, other: second.value - step})


def _steps_below(value: int) -> list[int]:
    """What to take from it, so that a bound far from any small number is reached in few steps."""
    return [1 << bits for bits in reversed(range(3, value.bit_length() - 1, 3))] + [1]
