"""A workload's jobs: their numbers, rules, runtimes and quirks. `arrivals` gives the rest."""

from collections.abc import Sequence

from attrs import evolve

from strategies.draw.arrivals import Arrivals, draw_kind
from strategies.draw.cluster import Context
from strategies.draw.crowds import draw_crowd, draw_gangs, draw_procession, draw_urgent_gang
from strategies.draw.requests import draw_long_request, rival_members
from strategies.draw.scale import COSTLY
from strategies.features import Feature
from xce.model.jobs import MAX_INDEX, MAX_NUMBER, JobSpec
from xce.model.resreq import Compound
from xce.workload.values import PROMPT, Job, Quirks

_GANGS = 3


def draw_jobs(context: Context) -> tuple[Job, ...]:
    source, scale, mix = context.source, context.scale, context.mix
    plain = source.pick(mix.plain)
    kinds = [draw_kind(context, plain) for _ in source.each(source.pick(mix.kinds), least=1)]
    if kinds[1:] and context.uses(Feature.COMPOUND, 0.2 * (1 - plain)):
        kinds[0] = with_rivals(context, kinds[0])
    count = context.few
    gangs = _GANGS * (scale.hosts == scale.size > 0 and Feature.PARALLEL in context.features)
    numbers = draw_numbers(context, gangs + count + scale.jobs + scale.rounds)
    jobs = draw_gangs(context, kinds[0], numbers[:gangs]) if gangs else []
    numbers, context.epoch = numbers[gangs:], context.time(gangs)
    if scale.size and source.chance(0.5):  # the few come after the many, in the policy's order
        few, many = numbers[-count:], numbers[:-count]
    else:
        few, many = numbers[:count], numbers[count:]
    if scale.jobs:
        jobs += draw_crowd(context, source.pick(kinds), many[: scale.jobs])
    if scale.rounds:
        jobs += draw_procession(context, source.pick(kinds), many[scale.jobs :])
    add_few(context, kinds, few, jobs, plain)
    if 0 < scale.jobs < 3 * COSTLY and context.preempts and Feature.PARALLEL in context.features:
        jobs[-1] = draw_urgent_gang(context, jobs[-1].spec)
    if scale.terms:
        tasks, request = draw_long_request(context)
        spec = evolve(jobs[-1].spec, tasks=tasks, min_tasks=None, request=request)
        jobs[-1] = evolve(jobs[-1], spec=spec)
    return tuple(jobs)


def add_few(
    context: Context, kinds: list[JobSpec], numbers: list[int], jobs: list[Job], plain: float
) -> None:
    """The jobs that every workload has. Any of them may have any of the rules."""
    source, mix, count = context.source, context.mix, len(numbers)
    limited = context.share(Feature.RUN_LIMIT, 0.2)
    dependent = context.share(Feature.DEPENDENCIES, 0.22)
    throttling = Feature.ARRAYS in context.features and context.favours(Feature.THROTTLE, 0.32)
    arrays = source.pick((1, 2.5, 3.5) if context.is_dense else (0.6, 1.5)) / max(count, 6)
    endless, imperfection = source.pick(mix.endless), source.pick(mix.quirks)
    arrivals = Arrivals(context, kinds, count, plain)

    for position in source.each(count, least=1):
        spec = arrivals.draw(position)
        is_array = context.uses(Feature.ARRAYS, arrays)
        spec = evolve(
            spec, number=numbers[position], array=draw_indexes(context) if is_array else ()
        )
        if is_array and throttling and source.chance(0.7):
            spec = throttled(context, spec, jobs[len(jobs) - position :])
        # If too many wait, too few are left to contend.
        waits = dependent * (1.5 if is_array else 0.2 if position < arrivals.first else 0.7)
        if jobs and context.sometimes(waits):
            spec = evolve(spec, after=draw_after(context, jobs))
        if context.sometimes(limited):
            spec = evolve(spec, run_limit=context.step * source.pick((1, 1, 2, 3)))
        is_victim = position < arrivals.first and bool(context.preempts)
        runtime = draw_runtime(context, endless, is_victim)
        jobs.append(Job(spec, runtime, draw_quirks(context, imperfection)))


def draw_numbers(context: Context, count: int) -> list[int]:
    """Distinct job numbers, sometimes with gaps or against the order of the file."""
    source = context.source
    gap, first = source.pick((1, 1, 1, 2)), context.round_number(source.pick((1, 1, 1, 7)))
    if context.large:
        first = MAX_NUMBER - gap * count
    numbers = list(range(first, first + gap * count, gap))
    if source.chance(0.12) and not context.scale.size:
        return source.some(numbers, count)
    return numbers[::-1] if source.chance(0.15) else numbers


def with_rivals(context: Context, kind: JobSpec) -> JobSpec:
    """Its members are in each other's way, so whether it fits turns on what else runs where."""
    beyond_one_host = context.slots[0] + 1
    tasks = context.source.pick((beyond_one_host, beyond_one_host, max(kind.tasks, 2)))
    if not {Feature.PARALLEL, Feature.SELECT} <= context.features or tasks >= context.most_tasks:
        return kind
    members = rival_members(context, [tasks - 1, 1])
    return evolve(kind, tasks=tasks, min_tasks=None, request=Compound(members)) if members else kind


def draw_indexes(context: Context) -> tuple[int, ...]:
    source = context.source
    first, gap = context.round_number(source.pick((1, 1, 0, 5))), source.pick((1, 1, 2))
    indexes = tuple(range(first, first + gap * source.pick((2, 1, 2, 3, 3, 4)), gap))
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


def draw_runtime(context: Context, endless: float, is_victim: bool) -> int | None:
    if context.uses(Feature.NO_RUNTIME, endless):
        return None
    if context.uses(Feature.ZERO_RUNTIME, 0.06):
        return 0
    return context.step * (context.source.pick(context.mix.runtimes) + 3 * is_victim)


def draw_quirks(context: Context, probability: float) -> Quirks:
    source, step = context.source, context.step
    if not source.chance(probability):
        return PROMPT
    delay = step * source.pick(context.mix.runtimes)
    return Quirks(
        ack_delay=delay if context.uses(Feature.LATE_ACKS, 0.55) else 0,
        refusals=source.pick((1, 1, 2)) if context.uses(Feature.REFUSALS, 0.45) else 0,
        tick=step * source.between(1, 2) if context.uses(Feature.TICKS, 0.2) else 0,
        repeat=context.repeat_delay(0.4),
        mid_round=context.uses(Feature.MID_ROUND, 0.2),
    )
