"""The many jobs of a large workload. They are alike, so they cost little to draw and to check."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from attrs import evolve

from strategies.draw.cluster import Context
from strategies.draw.scale import COSTLY
from strategies.features import Feature
from xce.model.fields import amended
from xce.model.jobs import JobSpec
from xce.model.resources import MEM
from xce.model.resreq import NO_REQUEST, Primary, Rusage, Span, SpanKind
from xce.workload.values import Job, Quirks


def draw_crowd(context: Context, kind: JobSpec, numbers: Sequence[int]) -> list[Job]:
    """Jobs that come at once: one array, one class, or a class each."""
    source, step = context.source, context.step
    is_costly = len(numbers) > COSTLY
    if source.chance(0.7) or is_costly:
        kind = _modest(context, kind)
    if victims := [name for names in context.preempts.values() for name in names]:
        kind = evolve(kind, queue=source.pick(victims))
    kind = evolve(kind, submit=context.time(source.pick((0, 0, 0, 1))))
    runtimes = source.pick(
        ((9,), (9,), (2,), (3,), (1, 2), (2, 9, 2, 1))[: 2 if is_costly else None]
    )
    quirks = Quirks(ack_delay=step) if context.uses(Feature.LATE_ACKS, 0.1) else Quirks()
    if not context.scale.has_classes and context.uses(Feature.ARRAYS, 1 if is_costly else 0.7):
        count = len(numbers)
        throttles = (count - 1, count - 1, count // 2, count // 3 + 1)[: 2 if is_costly else None]
        throttle = source.pick(throttles) if context.uses(Feature.THROTTLE, 0.3) else None
        first, gap = source.pick((1, 1, 0)), source.pick((1, 1, 1, 2))
        array = tuple(range(first, first + gap * count, gap))
        spec = evolve(kind, number=numbers[0], array=array, throttle=throttle or None)
        return [Job(spec, step * runtimes[0], quirks)]
    own = _differences(context, kind, all_differ=context.scale.has_classes)
    return [
        Job(amended(kind, number=number, **own(at)), step * runtimes[at % len(runtimes)], quirks)
        for at, number in enumerate(numbers)
    ]


def draw_gangs(context: Context, kind: JobSpec, numbers: Sequence[int]) -> list[Job]:
    """Jobs that each have the idle cluster to themselves for a step, and need nearly every host."""
    source, features = context.source, context.features
    slots = sorted(context.slots)[len(context.slots) // 8]  # which nearly every host has
    hosts = sum(count >= slots for count in context.slots)
    spans = [None, Span(SpanKind.PTILE, source.between(1, slots)), Span(SpanKind.BLOCK, 1)]
    gangs = []
    for at, (number, span) in enumerate(zip(numbers, spans, strict=False)):
        span = span if span and Feature(f"span-{span.kind}") in features else None
        each = span.size if span and span.kind is SpanKind.PTILE else slots
        tasks = each * (hosts - source.pick((0, 1, 2))) - source.pick((0, 1))
        spec = JobSpec(number, context.time(at), max(1, tasks), Primary(None, (), span), kind.user)
        gangs.append(Job(spec, context.step))
    return gangs


def draw_urgent_gang(context: Context, like: JobSpec) -> Job:
    """It comes while the crowd runs, and may preempt nearly all of it."""
    source = context.source
    tasks = max(1, context.most_tasks - context.scale.jobs * source.pick((0, 1, 3)) // 10)
    queue = max(context.preempts, key=lambda name: len(context.preempts[name]))
    request = Primary(
        span=Span(SpanKind.BLOCK, 1) if context.uses(Feature.SPAN_BLOCK, 0.8) else None
    )
    spec = JobSpec(like.number, context.time(1), tasks, request, like.user, queue)
    return Job(spec, context.step)


def draw_procession(context: Context, kind: JobSpec, numbers: Sequence[int]) -> list[Job]:
    """Jobs that take at least a round for each number, with few pending at a time."""
    source, step, count = context.source, context.step, len(numbers)
    kind = evolve(_modest(context, kind), number=numbers[0], submit=context.time(0))
    lead = 1 if count > COSTLY else source.pick((1, 1, count))  # of submissions

    def one_by_one(chained: bool) -> Iterator[Job]:
        own = _differences(context, kind)
        for at, number in enumerate(numbers):
            submit = context.time(max(0, at - lead) if chained else at)
            after = (numbers[at - 1],) if chained and at else ()
            yield Job(amended(kind, number=number, submit=submit, after=after, **own(at)), step)

    match source.below(6):
        case 0 if Feature.REFUSALS in context.features:
            return [Job(kind, step, Quirks(refusals=count))]
        case 1 if Feature.TICKS in context.features:
            return [Job(kind, step * count, Quirks(tick=step))]
        case 2 if {Feature.ARRAYS, Feature.THROTTLE} <= context.features and lead > 1:
            return [Job(evolve(kind, array=tuple(range(1, count + 1)), throttle=1), step)]
        case 2 | 3 if Feature.DEPENDENCIES in context.features:
            return list(one_by_one(chained=True))
    return list(one_by_one(chained=False))


def _modest(context: Context, kind: JobSpec) -> JobSpec:
    """So small that many run at once."""
    names = [*context.resources, *(name for name, _ in context.shared)]
    wanted = context.source.some(names, context.source.pick((0, 0, 1, 2)))
    request = Primary(None, tuple(Rusage(name, 1) for name in sorted(wanted)))
    return evolve(kind, tasks=1, min_tasks=None, request=request if wanted else NO_REQUEST)


def _differences(
    context: Context, kind: JobSpec, all_differ: bool = False
) -> Callable[[int], dict[str, Any]]:
    """What the job at each position has of its own."""
    source, queues = context.source, context.queue_names
    # Each pending class has a reason in each round, which speaks of every host.
    most = COSTLY**3 // (context.scale.hosts + 1) ** 2 + 7
    period = most if all_differ else source.pick((most, 2, 7))
    ways: dict[str, Callable[[int], Any]] = {
        "user": lambda at: f"{kind.user}{at % period}",
        "project": lambda at: f"{kind.project}{at % period}",
    }
    if Feature.PRIORITIES in context.features and not all_differ:
        ways["priority"] = lambda at: at % period
    if context.scale.rules and not all_differ:
        ways["queue"] = lambda at: queues[at % len(queues)]
    if MEM in context.resources and isinstance(request := kind.request, Primary):
        others = [use for use in request.rusage if use.name != MEM]
        ways["request"] = lambda at: Primary(
            request.select, tuple(sorted([*others, Rusage(MEM, 1 + at % period)])), request.span
        )
    count = source.pick((1, 1, 2) if all_differ else (0, 1, 1, 2))
    names = source.some([*ways, *["request"] * 2 * ("request" in ways)], count)
    return lambda at: {name: ways[name](at) for name in names}
