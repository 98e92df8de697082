"""Task counts and resource requests, sized so that a few jobs fill the site."""

from strategies.expressions import draw_select
from strategies.features import Feature
from strategies.site import Site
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
    tasks = dice.pick((2, 2, 2, 3, 3, 4, 4, 5, 6, dice.pick(site.slots) + 1))
    return max(1, min(tasks, sum(site.slots) + dice.chance(0.1)))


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
    return Compound(tuple(Member(count, draw_primary(site, count)) for count in counts))


def draw_primary(site: Site, tasks: int) -> Primary:
    select = draw_select(site) if site.uses(Feature.SELECT, 0.3) else None
    return Primary(select, draw_rusage(site, tasks), draw_span(site, tasks))


def draw_rusage(site: Site, tasks: int) -> tuple[Rusage, ...]:
    dice = site.dice
    rusage = {}
    if site.uses(Feature.RUSAGE, 0.02):
        name = dice.pick(("absent", "ssd", "load"))  # nowhere, or a fact
        rusage[name] = Rusage(name, dice.pick((1, 0)))
    for name in site.resources:
        if dice.chance(0.35):
            per = draw_per(site, (Per.TASK, Per.JOB, Per.TASK, Per.JOB, Per.HOST))
            amount = site.portion(dice.pick(site.totals[name]))
            rusage[name] = Rusage(name, spread(amount, per, tasks), per)
    if dice.chance(0.45):
        for name, total in site.shared:
            if not dice.chance(0.25):
                per = draw_per(site, (Per.TASK, Per.JOB))
                rusage[name] = Rusage(name, spread(site.portion(total), per, tasks), per)
    return tuple(sorted(rusage.values()))


def draw_per(site: Site, options: tuple[Per, ...]) -> Per:
    return site.dice.pick(options) if site.uses(Feature.RUSAGE_PER, 0.4) else Per.DEFAULT


def spread(amount: int, per: Per, tasks: int) -> int:
    return max(amount // tasks, min(amount, 1)) if per is Per.TASK else amount


def draw_span(site: Site, tasks: int) -> Span | None:
    dice = site.dice
    if not dice.chance(0.55 if tasks > 1 else 0.1):
        return None
    match dice.below(5):
        case 0 if Feature.SPAN_HOSTS in site.features:
            return Span(SpanKind.HOSTS, 1)
        case 1 | 2 if Feature.SPAN_PTILE in site.features:
            return Span(SpanKind.PTILE, dice.pick((2, 1, 2, 3, tasks // 2 + 1, tasks + 1)))
        case 3 | 4 if Feature.SPAN_BLOCK in site.features:
            return Span(SpanKind.BLOCK, dice.pick([b for b in (1, 2, 3) if tasks % b == 0]))
    return None
