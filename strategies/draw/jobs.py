"""Jobs. Most are copies of a few kinds, so that classes form, and near copies of them."""

from collections.abc import Sequence
from math import lcm

from attrs import evolve

from strategies.draw.cluster import Context
from strategies.draw.requests import draw_request, draw_tasks, rival_members
from strategies.features import Feature
from xce.model.jobs import MAX_INDEX, MAX_NUMBER, JobSpec
from xce.model.resreq import NO_REQUEST, Compound, Primary, SpanKind, choices_of, counted_tasks
from xce.workload.values import PROMPT, Job, Quirks

BACKLOG = 22
MOST_TASKS = 10


def draw_jobs(context: Context) -> tuple[Job, ...]:
    source = context.source
    kinds = [draw_kind(context) for _ in source.each(source.pick((2, 3, 3, 4)), least=1)]
    if context.uses(Feature.COMPOUND, 0.15) and (rival := self_defeating_kind(context)):
        kinds[0] = rival
    if context.preempts:
        kinds = preemptible(context, kinds)
    limited = context.share(Feature.RUN_LIMIT, 0.2)
    dependent = context.share(Feature.DEPENDENCIES, 0.25)
    throttling = Feature.ARRAYS in context.features and context.uses(Feature.THROTTLE, 0.25)
    count = source.between(6, 12)
    backlog = source.between(BACKLOG, BACKLOG + 10) if source.chance(0.15) else 0
    in_array = bool(backlog) and context.uses(Feature.ARRAYS, 0.4)
    numbers = draw_numbers(context, count + (1 if in_array else backlog))
    imperfection = source.pick((0.0, 0.1, 0.2, 0.2, 0.4))
    last_submit = source.between(1, 4)
    flood = source.below(2)
    sizes = source.pick((0.0, 0.0, 0.1, 0.6))  # as in real logs, one request comes in many sizes
    # A burst has the kinds take turns, so that dispatches fall between the jobs of a class.
    burst = min(count, 2 * len(kinds)) if source.chance(0.5) else 0
    if context.preempts:
        burst = min(max(burst, count // 2), count - 2)

    jobs: list[Job] = []
    for position in source.each(len(numbers), least=1):
        flooding = position >= count
        spec = draw_kind(context) if not flooding and source.chance(0.2) else source.pick(kinds)
        submit = flood if flooding else max(0, source.between(-1, last_submit))
        if position < burst:
            spec, submit = evolve(kinds[position % len(kinds)], queue=kinds[0].queue), 0
        elif source.chance(0.1 if flooding else 0.3):
            spec = near_copy(context, spec)
        if source.chance(sizes):
            spec = resized(context, spec)
        if context.preempts and position >= burst and source.chance(0.15 if flooding else 0.7):
            spec = urgent(context, spec)
            submit = source.pick((1, 1, 1, 2, 2, 0))  # mostly once its victims are running
        array: tuple[int, ...] = ()
        if flooding and in_array:
            array = tuple(range(1, backlog + 1))
        elif not flooding and context.uses(Feature.ARRAYS, 0.3 if throttling else 0.12):
            array = draw_indexes(context)
        prioritised = context.uses(Feature.PRIORITIES, 0.03 if position < burst else 0.3)
        spec = evolve(
            spec,
            number=numbers[position],
            submit=context.time(submit),
            priority=context.priority() if prioritised else 0,
            array=array,
        )
        if array and throttling:
            spec = throttled(context, spec, jobs)
        if jobs and context.sometimes(dependent / 4 if flooding else dependent):
            spec = evolve(spec, after=draw_after(context, jobs))
        if context.sometimes(limited):
            spec = evolve(spec, run_limit=context.step * source.pick((1, 1, 2, 3)))
        if flooding:
            jobs.append(Job(spec, context.step))
        else:
            jobs.append(Job(spec, draw_runtime(context), draw_quirks(context, imperfection)))
    return tuple(jobs)


def draw_numbers(context: Context, count: int) -> list[int]:
    """Distinct job numbers, sometimes with gaps or against the order of the file."""
    source = context.source
    gap = source.pick((1, 1, 1, 2))
    first = MAX_NUMBER - gap * count if context.large else source.pick((1, 1, 1, 7))
    numbers = list(range(first, first + gap * count, gap))
    return numbers[::-1] if source.chance(0.2) else numbers


def draw_kind(context: Context) -> JobSpec:
    source = context.source
    tasks = draw_tasks(context)
    ranged = tasks > 1 and context.uses(Feature.TASK_RANGE, 0.1)
    return JobSpec(
        0,
        tasks=tasks,
        request=draw_request(context, tasks),
        user=source.pick(context.users),
        queue=source.pick(context.queue_names),
        project=source.pick(context.projects),
        min_tasks=source.between(1, tasks - 1) if ranged else None,
        exclusive=context.sometimes(context.exclusive_share),
    )


def preemptible(context: Context, kinds: list[JobSpec]) -> list[JobSpec]:
    """The kinds in queues that are preempted, often with small jobs that fill what is left."""
    source = context.source
    below = [name for names in context.preempts.values() for name in names]
    if source.chance(0.7):
        small = JobSpec(0, user=kinds[0].user, exclusive=context.sometimes(context.exclusive_share))
        kinds = [*kinds[:2], small, small]
    return [evolve(kind, queue=source.pick(below)) for kind in kinds]


def urgent(context: Context, spec: JobSpec) -> JobSpec:
    """It asks for what its victims hold, and often for so much that there are several."""
    spec = evolve(spec, queue=context.source.pick(list(context.preempts)))
    if Feature.PARALLEL in context.features and spec.request == NO_REQUEST:
        most = min(context.most_tasks, MOST_TASKS)
        tasks = context.source.pick((spec.tasks, most, most, most - 1, max(context.slots)))
        return evolve(spec, tasks=max(tasks, 1), min_tasks=None)
    return spec


def self_defeating_kind(context: Context) -> JobSpec | None:
    """A compound that cannot start on an idle cluster, but can once other jobs are in its way."""
    tasks = context.slots[0] + 1
    if not {Feature.PARALLEL, Feature.SELECT} <= context.features or tasks >= context.most_tasks:
        return None
    members = rival_members(context, [tasks - 1, 1])
    return JobSpec(0, 0, tasks, Compound(members), context.users[0]) if members else None


def near_copy(context: Context, spec: JobSpec) -> JobSpec:
    """The job with one part of its class drawn again."""
    source = context.source
    if context.sometimes(context.exclusive_share):
        return evolve(spec, exclusive=not spec.exclusive)
    match source.below(6):
        case 0 | 1:
            return evolve(spec, user=source.pick(context.users))
        case 2:
            return evolve(spec, queue=source.pick(context.queue_names))
        case 3:
            return evolve(spec, project=source.pick(context.projects))
        case 4:
            return resized(context, spec)
    return evolve(spec, request=draw_request(context, spec.tasks))


def resized(context: Context, spec: JobSpec) -> JobSpec:
    """The same request for another task count, where it allows one."""
    if Feature.PARALLEL not in context.features or counted_tasks(spec.request):
        return spec
    spans = [each.span for each in choices_of(spec.request) if isinstance(each, Primary)]
    block = lcm(*(span.size for span in spans if span and span.kind is SpanKind.BLOCK))
    blocks = context.source.between(1, min(context.most_tasks, MOST_TASKS) // block + 1)
    return evolve(spec, tasks=blocks * block, min_tasks=None)


def draw_indexes(context: Context) -> tuple[int, ...]:
    source = context.source
    first, gap = source.pick((1, 1, 0, 5)), source.pick((1, 1, 2))
    indexes = tuple(range(first, first + gap * source.between(1, 4), gap))
    return (*indexes, MAX_INDEX) if context.large else indexes


def throttled(context: Context, spec: JobSpec, earlier: Sequence[Job]) -> JobSpec:
    """The array with a throttle, or a twin of an earlier array with or without one."""
    source = context.source
    arrays = [job.spec for job in earlier if job.spec.array]
    if arrays and source.chance(0.4):
        twin = evolve(source.pick(arrays), number=spec.number)
        return evolve(twin, throttle=source.pick((twin.throttle, twin.throttle, None, 1)))
    array = spec.array if spec.array[1:] else (spec.array[0], spec.array[0] + 1)
    return evolve(spec, array=array, throttle=source.pick((1, 1, 2, 2, 3)))


def draw_after(context: Context, earlier: Sequence[Job]) -> tuple[int, ...]:
    """Jobs that come earlier in the file, so there is no cycle. They may be submitted later."""
    source = context.source
    specs = [job.spec for job in earlier]
    pool = source.pick(
        (specs, [spec for spec in specs if spec.after], [spec for spec in specs if spec.array])
    )
    chosen = source.some(pool or specs, 1) + source.some(specs, source.pick((0, 0, 1, 2)))
    return tuple(sorted({spec.number for spec in chosen}))


def draw_runtime(context: Context) -> int | None:
    if context.uses(Feature.NO_RUNTIME, 0.04):
        return None
    if context.uses(Feature.ZERO_RUNTIME, 0.06):
        return 0
    steps = (
        (2, 1, 2, 3, 3) if context.preempts else (1, 1, 2, 2, 3)
    )  # victims must still be running
    return context.step * context.source.pick(steps)


def draw_quirks(context: Context, probability: float) -> Quirks:
    source, step = context.source, context.step
    if not source.chance(probability):
        return PROMPT
    return Quirks(
        ack_delay=step * source.between(1, 3) if context.uses(Feature.LATE_ACKS, 0.45) else 0,
        refusals=source.pick((1, 1, 2)) if context.uses(Feature.REFUSALS, 0.3) else 0,
        tick=step * source.between(1, 2) if context.uses(Feature.TICKS, 0.25) else 0,
        repeat=context.repeat_delay(0.5),
        mid_round=context.uses(Feature.MID_ROUND, 0.3),
    )
