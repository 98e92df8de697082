"""Task counts and resource requests. Most fit on an idle site, and a few of them fill it."""

from strategies.draw.cluster import Site
from strategies.draw.expressions import draw_select, only_host
from strategies.features import Feature
from xce.model.resources import SLOTS, Host
from xce.model.resreq import (
    Alternative,
    Compound,
    Member,
    Per,
    Primary,
    Request,
    Rusage,
    Span,
    SpanKind,
)


def draw_tasks(site: Site) -> int:
    dice = site.dice
    if not site.uses(Feature.PARALLEL, 0.65):
        return 1
    tasks = dice.pick((2, 2, 2, 3, 3, 4, 5, 6, dice.pick(site.slots), site.slots[0] + 1))
    return tasks if dice.chance(0.04) else max(1, min(tasks, site.most_tasks))


def draw_request(site: Site, tasks: int) -> Request:
    if not site.uses(Feature.ALTERNATIVE, 0.2):
        return draw_choice(site, tasks)
    return Alternative(tuple(draw_choice(site, tasks) for _ in range(site.dice.pick((2, 2, 3)))))


def draw_choice(site: Site, tasks: int) -> Primary | Compound:
    dice = site.dice
    if not site.uses(Feature.COMPOUND, 0.35 if tasks > 1 else 0.03):
        return draw_primary(site, tasks)
    cuts = sorted(dice.some(range(1, tasks), dice.pick((1, 1, 1, 2))))
    counts = [end - start for start, end in zip([0, *cuts], [*cuts, tasks], strict=True)]
    rivals = len(counts) > 1 and site.uses(Feature.SELECT, 0.4) and rival_members(site, counts)
    return Compound(
        rivals or tuple(Member(count, draw_primary(site, count, len(counts))) for count in counts)
    )


def rival_members(site: Site, counts: list[int]) -> tuple[Member, ...]:
    """Members in each other's way: the first fills the top host if it can, and the rest need it.

    There are none unless another host is as large in something.
    """
    if not site.hosts:
        return ()
    top, (slots, *other_slots) = site.hosts[0], site.slots
    totals = [
        (name, total)
        for name, total in consumables(site, top)
        if 1 < total <= max(site.totals[name][1:], default=0)
        and total < site.ceilings.get(name, total + 1)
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


def draw_primary(site: Site, tasks: int, members: int = 1) -> Primary:
    """A request that is written with one host in mind, so that its parts seldom rule all out."""
    host = site.dice.pick(site.hosts or (Host("n1", ()),))
    select = draw_select(site, host) if site.uses(Feature.SELECT, 0.3 / members) else None
    return Primary(select, draw_rusage(site, host, tasks, members), draw_span(site, tasks))


def consumables(site: Site, host: Host) -> list[tuple[str, int]]:
    return [
        (name, total)
        for name, total in host.attributes
        if name in site.resources and type(total) is int
    ]


def draw_rusage(site: Site, host: Host, tasks: int, members: int) -> tuple[Rusage, ...]:
    dice = site.dice

    def draw(name: str, total: int, ways: tuple[Per, ...]) -> Rusage:
        per = dice.pick(ways) if site.uses(Feature.RUSAGE_PER, 0.4) else Per.DEFAULT
        if total < tasks and per is Per.TASK and not dice.chance(0.1):
            per = Per.DEFAULT
        amount = site.portion(min(total, site.ceilings.get(name, total)) // members)
        return Rusage(name, max(amount // tasks, 1) if amount and per is Per.TASK else amount, per)

    rusage = {}
    if site.uses(Feature.RUSAGE, 0.012):
        name = dice.pick(("absent", "ssd", "load"))  # nowhere, or a fact
        rusage[name] = Rusage(name, dice.pick((1, 0)))
    for name, total in consumables(site, host):
        if dice.chance(0.7 if name in site.ceilings else 0.4) and total:
            rusage[name] = draw(name, total, (Per.TASK, Per.JOB, Per.TASK, Per.JOB, Per.HOST))
    if dice.chance(0.45 / members):
        for name, total in site.shared:
            if not dice.chance(0.2):
                rusage[name] = draw(name, total, (Per.TASK, Per.TASK, Per.JOB))
    return tuple(sorted(rusage.values()))


def draw_span(site: Site, tasks: int) -> Span | None:
    dice = site.dice
    if not dice.chance(0.6 if tasks > 1 else 0.1):
        return None
    widest = tasks if dice.chance(0.1) else min(max(site.slots), site.ceilings.get(SLOTS, tasks))
    narrowest = -(-tasks // len(site.slots))
    match dice.below(5):
        case 0 if Feature.SPAN_HOSTS in site.features and tasks <= widest:
            return Span(SpanKind.HOSTS, 1)
        case 1 | 2 if Feature.SPAN_PTILE in site.features:
            size = dice.pick((narrowest, narrowest, min(narrowest + 1, widest), min(2, widest)))
            return Span(SpanKind.PTILE, max(size, 1))
        case 3 | 4 if Feature.SPAN_BLOCK in site.features:
            sizes = [size for size in (2, 3) if tasks % size == 0 and size <= widest]
            return Span(SpanKind.BLOCK, dice.pick((1, *sizes)))
    return None
