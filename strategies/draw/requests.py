"""Task counts and resource requests. Most fit on an idle cluster, and a few of them fill it."""

from strategies.draw.cluster import Context
from strategies.draw.expressions import draw_select, only_host
from strategies.features import Feature
from xce.model.checks import MAX_INTEGER, MAX_NESTING
from xce.model.resources import SLOTS, Host
from xce.model.resreq import (
    Alternative,
    Compound,
    Expr,
    Member,
    Op,
    Per,
    Primary,
    Request,
    Rusage,
    Span,
    SpanKind,
)


def draw_tasks(context: Context) -> int:
    source = context.source
    if not context.uses(Feature.PARALLEL, 0.65):
        return 1
    tasks = source.pick(
        (2, 2, 2, 3, 3, 4, 4, 5, 6, source.pick(context.slots), context.slots[0] + 1)
    )
    if context.most_tasks > 12 and source.chance(0.5):
        tasks = source.between(2, context.most_tasks // 2)
    if context.scale.breadth > 1 and source.chance(0.7):
        most, hosts = context.most_tasks, len(context.slots)
        tasks = source.pick((most, most - 1, most // 2, most // 2 + 1, hosts, hosts + 1, 2 * hosts))
    is_too_many = source.chance(0.25 if context.is_quiet else 0.03)
    return max(1, tasks if is_too_many else min(tasks, context.most_tasks))


def draw_long_request(context: Context) -> tuple[int, Request]:
    """Tasks, and a request of many choices, members, resources or terms. The last one matters."""
    source, features, count = context.source, context.features, context.scale.terms
    host = context.some_host()
    nowhere = [only_host(Host(f"none{number}", ())) for number in range(count)]
    match source.below(5):
        case 0 | 1 if {Feature.ALTERNATIVE, Feature.SELECT} <= features:
            return 1, Alternative((*map(Primary, nowhere), draw_primary(context, 1)))
        case 1 | 2 if {Feature.COMPOUND, Feature.PARALLEL} <= features:
            last = Member(1, draw_primary(context, 1))
            return count + 1, Compound((*[Member(1, Primary())] * count, last))
        case 3 if context.shared[8:]:
            return 1, Primary(None, tuple(Rusage(name, 1) for name, _ in context.shared))
        case 3 if Feature.SELECT in features:
            nested: Expr = only_host(host)
            for _ in range(min(count, MAX_NESTING - 2) // 2):
                nested = Op("!", (Op("!", (nested,)),))
            return 1, Primary(nested)
        case _ if Feature.SELECT in features:
            return 1, Primary(Op("||", (*nowhere, only_host(host))))
    return 1, Primary()


def draw_request(context: Context, tasks: int) -> Request:
    if not context.uses(Feature.ALTERNATIVE, 0.2):
        return draw_choice(context, tasks)
    return Alternative(
        tuple(draw_choice(context, tasks) for _ in range(context.source.pick((2, 2, 3))))
    )


def draw_choice(context: Context, tasks: int) -> Primary | Compound:
    source = context.source
    if not context.uses(Feature.COMPOUND, 0.35 if tasks > 1 else 0.03):
        return draw_primary(context, tasks)
    cuts = sorted(source.some(range(1, tasks), source.pick((1, 1, 1, 2))))
    if source.chance(0.3):  # a leader, and the rest of the job
        cuts = [1][: tasks - 1]
    counts = [end - start for start, end in zip([0, *cuts], [*cuts, tasks], strict=True)]
    rivals = (
        len(counts) > 1 and context.uses(Feature.SELECT, 0.18) and rival_members(context, counts)
    )
    return Compound(
        rivals
        or tuple(Member(count, draw_primary(context, count, len(counts))) for count in counts)
    )


def rival_members(context: Context, counts: list[int]) -> tuple[Member, ...]:
    """Members in each other's way: the first fills the top host if it can, and the rest need it.

    There are none unless another host is as large in something.
    """
    if not context.hosts:
        return ()
    top, (slots, *other_slots) = context.hosts[0], context.slots
    totals = [
        (name, total)
        for name, total in consumables(context, top)
        if 1 < total <= max(context.totals[name][1:], default=0)
        and total < context.ceilings.get(name, total + 1)
    ]
    if slots < sum(counts) < 2 * slots <= 2 * max(other_slots, default=0):
        first, others, totals = slots, [sum(counts) - slots], []
    elif totals:
        first, *others = sorted(counts, reverse=True)
    else:
        return ()
    filling = Primary(None, tuple(Rusage(name, total) for name, total in totals))
    modest = Primary(only_host(top), tuple(Rusage(name, 1) for name, _ in totals))
    return Member(first, filling), *(Member(count, modest) for count in others)


def draw_primary(context: Context, tasks: int, members: int = 1) -> Primary:
    """A request that is written with one host in mind, so that its parts seldom rule all out."""
    host = context.some_host()
    select = draw_select(context, host) if context.uses(Feature.SELECT, 0.3 / members) else None
    return Primary(select, draw_rusage(context, host, tasks, members), draw_span(context, tasks))


def consumables(context: Context, host: Host) -> list[tuple[str, int]]:
    return [
        (name, total)
        for name, total in host.attributes
        if name in context.resources and type(total) is int
    ]


def draw_rusage(context: Context, host: Host, tasks: int, members: int) -> tuple[Rusage, ...]:
    source = context.source

    def draw(name: str, total: int, ways: tuple[Per, ...]) -> Rusage:
        per = source.pick(ways) if context.uses(Feature.RUSAGE_PER, 0.5) else Per.DEFAULT
        if total < tasks and per is Per.TASK and not source.chance(0.1):
            per = Per.DEFAULT
        amount = context.portion(min(total, context.ceilings.get(name, total)) // members)
        if per is Per.JOB and Per.HOST in ways and source.chance(0.5):  # it must be spread out
            amount = min(amount * source.between(2, max(2, tasks)), MAX_INTEGER)
        return Rusage(name, max(amount // tasks, 1) if amount and per is Per.TASK else amount, per)

    rusage = {}
    if context.uses(Feature.RUSAGE, 0.012) and context.any_resource:
        name = source.pick(("absent", context.flags[0], "load"))  # nowhere, or a fact
        rusage[name] = Rusage(name, source.pick((1, 0)))
    for name, total in consumables(context, host):
        if context.uses(Feature.RUSAGE, 0.7 if name in context.ceilings else 0.4) and total:
            rusage[name] = draw(name, total, (Per.TASK, Per.JOB, Per.TASK, Per.JOB, Per.HOST))
    if context.uses(Feature.SHARED, 0.55 / members):
        for name, total in context.shared[-3:]:
            if not source.chance(0.2):
                rusage[name] = draw(name, total, (Per.TASK, Per.TASK, Per.JOB))
    return tuple(sorted(rusage.values()))


def draw_span(context: Context, tasks: int) -> Span | None:
    source = context.source
    if not source.chance(0.7 if tasks > 1 else 0.1):
        return None
    widest = (
        tasks if source.chance(0.1) else min(max(context.slots), context.ceilings.get(SLOTS, tasks))
    )
    narrowest = -(-tasks // len(context.slots))
    match 4 if context.uses(Feature.SPAN_BLOCK, 0.35) else source.below(3):
        case 0 if Feature.SPAN_HOSTS in context.features and tasks <= widest:
            return Span(SpanKind.HOSTS, 1)
        case 1 | 2 if Feature.SPAN_PTILE in context.features:
            uneven = [size for size in range(2, min(widest, tasks, 9) + 1) if tasks % size]
            size = source.pick((narrowest, source.between(1, widest), *source.some(uneven, 2)))
            return Span(SpanKind.PTILE, max(size, 1))
        case 4:
            sizes = [
                size
                for size in (2, 3, 4, context.scale.depth)
                if tasks % size == 0 and 1 < size <= widest
            ]
            return Span(SpanKind.BLOCK, source.pick((1, *sizes, *sizes)))
    return None
