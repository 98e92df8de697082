"""Jobs. Most are copies of a few kinds, so that classes form, and near copies of them."""

from math import lcm

from strategies.draw.cluster import Site
from strategies.draw.requests import draw_request, draw_tasks, rival_members
from strategies.features import Feature
from xce.model.jobs import MAX_INDEX, MAX_NUMBER, JobSpec
from xce.model.resreq import Compound, Primary, SpanKind, choices_of, counted_tasks
from xce.workload.values import PROMPT, Job, Quirks

BACKLOG = 22
MOST_TASKS = 10


def draw_jobs(site: Site) -> tuple[Job, ...]:
    dice = site.dice
    kinds = [draw_kind(site) for _ in range(dice.pick((2, 3, 3, 4)))]
    if site.uses(Feature.COMPOUND, 0.15) and (rival := self_defeating_kind(site)):
        kinds[0] = rival
    count = dice.between(6, 12)
    backlog = dice.between(BACKLOG, BACKLOG + 10) if dice.chance(0.15) else 0
    in_array = bool(backlog) and site.uses(Feature.ARRAYS, 0.4)
    numbers = draw_numbers(site, count + (1 if in_array else backlog))
    imperfection = dice.pick((0.0, 0.1, 0.2, 0.2, 0.4))
    last_submit = dice.between(1, 4)
    flood = dice.below(2)
    sizes = dice.pick((0.0, 0.0, 0.1, 0.6))  # as in real logs, one request comes in many sizes
    # A burst has the kinds take turns, so that dispatches fall between the jobs of a class.
    burst = min(count, 2 * len(kinds)) if dice.chance(0.5) else 0

    jobs = []
    for position, number in enumerate(numbers):
        flooding = position >= count
        spec = draw_kind(site) if not flooding and dice.chance(0.2) else dice.pick(kinds)
        submit = flood if flooding else max(0, dice.between(-1, last_submit))
        if position < burst:
            spec, submit = kinds[position % len(kinds)]._replace(queue=kinds[0].queue), 0
        elif dice.chance(0.1 if flooding else 0.3):
            spec = near_copy(site, spec)
        if dice.chance(sizes):
            spec = resized(site, spec)
        array: tuple[int, ...] = ()
        if flooding and in_array:
            array = tuple(range(1, backlog + 1))
        elif not flooding and site.uses(Feature.ARRAYS, 0.12):
            array = draw_indexes(site)
        prioritised = site.uses(Feature.PRIORITIES, 0.03 if position < burst else 0.3)
        spec = spec._replace(
            number=number,
            submit=site.time(submit),
            priority=site.priority() if prioritised else 0,
            array=array,
        )
        if flooding:
            jobs.append(Job(spec, site.step))
        else:
            jobs.append(Job(spec, draw_runtime(site), draw_quirks(site, imperfection)))
    return tuple(jobs)


def draw_numbers(site: Site, count: int) -> list[int]:
    """Distinct job numbers, sometimes with gaps or against the order of the file."""
    dice = site.dice
    gap = dice.pick((1, 1, 1, 2))
    first = MAX_NUMBER - gap * count if site.large else dice.pick((1, 1, 1, 7))
    numbers = list(range(first, first + gap * count, gap))
    return numbers[::-1] if dice.chance(0.2) else numbers


def draw_kind(site: Site) -> JobSpec:
    dice = site.dice
    tasks = draw_tasks(site)
    ranged = tasks > 1 and site.uses(Feature.TASK_RANGE, 0.1)
    return JobSpec(
        0,
        tasks=tasks,
        request=draw_request(site, tasks),
        user=dice.pick(site.users),
        queue=dice.pick(site.queue_names),
        project=dice.pick(site.projects),
        min_tasks=dice.between(1, tasks - 1) if ranged else None,
    )


def self_defeating_kind(site: Site) -> JobSpec | None:
    """A compound that cannot start on an idle site, but can once other jobs are in its way."""
    tasks = site.slots[0] + 1
    if not {Feature.PARALLEL, Feature.SELECT} <= site.features or tasks >= site.most_tasks:
        return None
    members = rival_members(site, [tasks - 1, 1])
    return JobSpec(0, 0, tasks, Compound(members), site.users[0]) if members else None


def near_copy(site: Site, spec: JobSpec) -> JobSpec:
    """The job with one part of its class drawn again."""
    dice = site.dice
    match dice.below(6):
        case 0 | 1:
            return spec._replace(user=dice.pick(site.users))
        case 2:
            return spec._replace(queue=dice.pick(site.queue_names))
        case 3:
            return spec._replace(project=dice.pick(site.projects))
        case 4:
            return resized(site, spec)
    return spec._replace(request=draw_request(site, spec.tasks))


def resized(site: Site, spec: JobSpec) -> JobSpec:
    """The same request for another task count, where it allows one."""
    if Feature.PARALLEL not in site.features or counted_tasks(spec.request):
        return spec
    spans = [each.span for each in choices_of(spec.request) if isinstance(each, Primary)]
    block = lcm(*(span.size for span in spans if span and span.kind is SpanKind.BLOCK))
    blocks = site.dice.between(1, min(site.most_tasks, MOST_TASKS) // block + 1)
    return spec._replace(tasks=blocks * block, min_tasks=None)


def draw_indexes(site: Site) -> tuple[int, ...]:
    dice = site.dice
    first, gap = dice.pick((1, 1, 0, 5)), dice.pick((1, 1, 2))
    indexes = tuple(range(first, first + gap * dice.between(1, 4), gap))
    return (*indexes, MAX_INDEX) if site.large else indexes


def draw_runtime(site: Site) -> int | None:
    if site.uses(Feature.NO_RUNTIME, 0.04):
        return None
    if site.uses(Feature.ZERO_RUNTIME, 0.06):
        return 0
    return site.step * site.dice.pick((1, 1, 2, 2, 3))


def draw_quirks(site: Site, probability: float) -> Quirks:
    dice, step = site.dice, site.step
    if not dice.chance(probability):
        return PROMPT
    return Quirks(
        ack_delay=step * dice.between(1, 3) if site.uses(Feature.LATE_ACKS, 0.45) else 0,
        refusals=dice.pick((1, 1, 2)) if site.uses(Feature.REFUSALS, 0.3) else 0,
        tick=step * dice.between(1, 2) if site.uses(Feature.TICKS, 0.25) else 0,
        repeat=site.repeat_delay(0.5),
        mid_round=site.uses(Feature.MID_ROUND, 0.3),
    )
