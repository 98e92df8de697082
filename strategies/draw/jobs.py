"""Jobs. Most are copies of a few kinds, so that classes form, and near copies of them."""

from collections.abc import Sequence
from math import lcm

from attrs import evolve

from strategies.draw.cluster import Context
from strategies.draw.crowds import draw_crowd, draw_procession
from strategies.draw.expressions import draw_select, only_host
from strategies.draw.requests import draw_long_request, draw_request, draw_tasks, rival_members
from strategies.draw.scale import COSTLY
from strategies.features import Feature
from xce.model.jobs import MAX_INDEX, MAX_NUMBER, JobSpec
from xce.model.resreq import NO_REQUEST, Compound, Primary, SpanKind, choices_of, counted_tasks
from xce.workload.values import PROMPT, Job, Quirks

MOST_TASKS = 10  # in a cluster of the usual size


def draw_jobs(context: Context) -> tuple[Job, ...]:
    source, scale = context.source, context.scale
    kinds = [draw_kind(context) for _ in source.each(source.pick((2, 3, 3, 4)), least=1)]
    if context.uses(Feature.COMPOUND, 0.25):
        kinds[0] = with_rivals(context, kinds[0])
    if context.preempts:
        kinds = preemptible(context, kinds)
    count = source.between(1, 3) if context.is_quiet else source.between(6, 12)
    if scale.size > COSTLY:
        count //= 2
    numbers = draw_numbers(context, count + scale.jobs + scale.rounds)
    jobs: list[Job] = []
    if scale.size and source.chance(0.5):  # the few come after the many, in the policy's order
        few, many = numbers[-count:], numbers[:-count]
    else:
        few, many = numbers[:count], numbers[count:]
    if scale.jobs:
        jobs += draw_crowd(context, source.pick(kinds), many[: scale.jobs])
    if scale.rounds:
        jobs += draw_procession(context, source.pick(kinds), many[scale.jobs :])
    add_few(context, kinds, few, jobs)
    if scale.terms:
        tasks, request = draw_long_request(context)
        spec = evolve(jobs[-1].spec, tasks=tasks, min_tasks=None, request=request)
        jobs[-1] = evolve(jobs[-1], spec=spec)
    return tuple(jobs)


def add_few(context: Context, kinds: list[JobSpec], numbers: list[int], jobs: list[Job]) -> None:
    """The jobs that every workload has, each drawn for itself."""
    source, count = context.source, len(numbers)
    limited = context.share(Feature.RUN_LIMIT, 0.2)
    dependent = context.share(Feature.DEPENDENCIES, 0.25)
    throttling = Feature.ARRAYS in context.features and context.favours(Feature.THROTTLE, 0.25)
    imperfection = source.pick((0.0, 0.1, 0.2, 0.2, 0.4))
    last_submit = source.between(1, 4)
    start = source.pick_far(range(context.scale.rounds + 1))  # anywhere in a long run
    sizes = source.pick((0.0, 0.0, 0.1, 0.6))  # as in real logs, one request comes in many sizes
    # A burst has the kinds take turns, so that dispatches fall between the jobs of a class.
    burst = min(count, 2 * len(kinds)) if source.chance(0.5) else 0
    if context.preempts:
        burst = min(max(burst, count // 2), max(1, count - 2))

    for position in source.each(count, least=1):
        spec = draw_kind(context) if source.chance(0.2) else source.pick(kinds)
        submit = max(0, source.between(-1, last_submit))
        if position < burst:
            spec, submit = evolve(kinds[position % len(kinds)], queue=kinds[0].queue), 0
        elif source.chance(0.3):
            spec = near_copy(context, spec)
        if source.chance(sizes):
            spec = resized(context, spec)
        if context.preempts and position >= burst and source.chance(0.7):
            spec = urgent(context, spec)
            submit = source.pick((1, 1, 1, 2, 2, 0))  # mostly once its victims are running
        is_array = context.uses(Feature.ARRAYS, 0.3 if throttling else 0.12)
        prioritised = context.uses(Feature.PRIORITIES, 0.03 if position < burst else 0.3)
        spec = evolve(
            spec,
            number=numbers[position],
            submit=context.time(start + submit),
            priority=context.priority() if prioritised else 0,
            array=draw_indexes(context) if is_array else (),
        )
        if is_array and throttling:
            spec = throttled(context, spec, jobs[len(jobs) - position :])
        if jobs and context.sometimes(dependent):
            spec = evolve(spec, after=draw_after(context, jobs))
        if context.sometimes(limited):
            spec = evolve(spec, run_limit=context.step * source.pick((1, 1, 2, 3)))
        jobs.append(Job(spec, draw_runtime(context), draw_quirks(context, imperfection)))


def draw_numbers(context: Context, count: int) -> list[int]:
    """Distinct job numbers, sometimes with gaps or against the order of the file."""
    source = context.source
    gap, first = source.pick((1, 1, 1, 2)), context.round_number(source.pick((1, 1, 1, 7)))
    if context.large:
        first = MAX_NUMBER - gap * count
    numbers = list(range(first, first + gap * count, gap))
    return numbers[::-1] if source.chance(0.2) else numbers


def draw_kind(context: Context) -> JobSpec:
    source = context.source
    user = source.pick(context.users)  # first, so that deleting a host leaves it as it is
    tasks = draw_tasks(context)
    ranged = tasks > 1 and context.uses(Feature.TASK_RANGE, 0.1)
    return JobSpec(
        0,
        tasks=tasks,
        request=draw_request(context, tasks),
        user=user,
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
    """It asks for what its victims hold, and often for so much that there are several.

    Or it is kept to some hosts, so that what it lacks may be held elsewhere.
    """
    spec = evolve(spec, queue=context.source.pick(list(context.preempts)))
    if (
        context.hosts
        and isinstance(old := spec.request, Primary)
        and context.uses(Feature.SELECT, 0.3)
    ):
        host = context.source.pick((context.hosts[-1], context.source.pick_far(context.hosts)))
        select = only_host(host) if context.source.chance(0.7) else draw_select(context, host)
        return evolve(spec, request=Primary(select, old.rusage, old.span))
    if Feature.PARALLEL in context.features and spec.request == NO_REQUEST:
        most = min(context.most_tasks, MOST_TASKS * context.scale.breadth)
        tasks = context.source.pick((spec.tasks, most, most, most - 1, max(context.slots)))
        return evolve(spec, tasks=max(tasks, 1), min_tasks=None)
    return spec


def with_rivals(context: Context, kind: JobSpec) -> JobSpec:
    """Its members are in each other's way, so whether it fits turns on what else runs where."""
    beyond_one_host = context.slots[0] + 1
    tasks = context.source.pick((beyond_one_host, beyond_one_host, max(kind.tasks, 2)))
    if not {Feature.PARALLEL, Feature.SELECT} <= context.features or tasks >= context.most_tasks:
        return kind
    members = rival_members(context, [tasks - 1, 1])
    return evolve(kind, tasks=tasks, min_tasks=None, request=Compound(members)) if members else kind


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
    most = min(context.most_tasks, MOST_TASKS * context.scale.breadth)
    blocks = context.source.between(1, most // block + 1)
    return evolve(spec, tasks=blocks * block, min_tasks=None)


def draw_indexes(context: Context) -> tuple[int, ...]:
    source = context.source
    first, gap = context.round_number(source.pick((1, 1, 0, 5))), source.pick((1, 1, 2))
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
    others = source.pick((0, 0, 1, 2, context.scale.jobs))
    chosen = [source.pick_far(pool or specs), *source.some(specs, others)]
    return tuple(sorted({spec.number for spec in chosen}))


def draw_runtime(context: Context) -> int | None:
    if context.uses(Feature.NO_RUNTIME, 0.3 if context.is_quiet else 0.04):
        return None
    if context.uses(Feature.ZERO_RUNTIME, 0.06):
        return 0
    # Victims must still be running.
    steps = (2, 1, 2, 3, 3) if context.preempts else (1, 1, 2, 2, 3)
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
