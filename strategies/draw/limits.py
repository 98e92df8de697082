"""Limits of both scopes, tight enough to bind."""

from collections.abc import Sequence
from itertools import cycle

from attrs import evolve

from strategies.draw.cluster import Context, amounts
from strategies.features import Feature
from xce.model.resources import JOBS, MEM, SLOTS, Limit


def draw_limits(context: Context) -> tuple[Limit, ...]:
    pool, fair, node, edge = context.limit_names
    wanted = (
        (pool, Feature.LIMITS, 0.75),
        (node, Feature.HOST_LIMITS, 0.75),
        (fair, Feature.LIMITS, 0.3),
        (edge, Feature.HOST_LIMITS, 0.25),
    )
    tight = tuple(
        draw_limit(context, name, host_scoped=feature is Feature.HOST_LIMITS)
        for name, feature, probability in map(wanted.__getitem__, context.source.each(len(wanted)))
        if context.uses(feature, probability / (1 + context.scale.size.bit_length() ** 2 / 25))
    )
    return (*draw_loose_limits(context), *tight) if context.scale.rules else tight


def draw_loose_limits(context: Context) -> list[Limit]:
    """Many that count usage, of which only the last may bind: together they would stop all work."""
    source, count = context.source, context.scale.rules
    scopes = [each for each in (Feature.LIMITS, Feature.HOST_LIMITS) if each in context.features]
    if not scopes or source.chance(0.3):
        return []
    kinds = [
        draw_limit(context, "many", host_scoped=source.pick(scopes) is Feature.HOST_LIMITS)
        for _ in range(2)
    ]
    return [
        evolve(
            kind,
            name=f"cap{at}",
            max=amounts((name, n * min(count - at, 9)) for name, n in kind.max),
        )
        for at, kind in zip(range(count), cycle(kinds))
    ]


def draw_limit(context: Context, name: str, *, host_scoped: bool) -> Limit:
    source = context.source
    names = [SLOTS, SLOTS, JOBS, JOBS, *context.resources, *[MEM] * (MEM in context.resources)]
    lists = {}
    if host_scoped:
        names.append(JOBS)
        lists["per_host"] = draw_list(context, [host.name for host in context.hosts])
    else:
        names += [*context.resources, *(name for name, _ in context.shared[-2:])]
    limited = dict.fromkeys(source.some(names, source.pick((1, 1, 2, 2, 3))))
    for field, members, probability in (
        ("user", context.users, 0.55),
        ("queue", context.queue_names, 0.3),
        ("project", context.projects, 0.3),
    ):
        if source.chance(probability):
            lists[f"per_{field}" if source.chance(0.65) else f"{field}s"] = draw_list(
                context, members
            )
    maxima = amounts(
        (each, draw_maximum(context, each, host_scoped=host_scoped)) for each in limited
    )
    return Limit(name, maxima, **lists)


def draw_maximum(context: Context, resource: str, *, host_scoped: bool) -> int:
    source, scale = context.source, context.scale
    unit = scale.depth if host_scoped else scale.breadth
    if source.chance(0.015):
        return 0
    if resource == JOBS:
        return source.pick((1, 1, 2) if host_scoped else (2, 1, 2, 3, 4)) * unit
    totals = context.slots if resource == SLOTS else context.totals.get(resource)
    if totals is None:
        return source.between(1, 3) * unit
    total = (
        max(totals) if host_scoped or (resource != SLOTS and source.chance(0.5)) else sum(totals)
    )
    return max(1, total * source.pick((2, 2, 3, 3, 4)) // 4)


def draw_list(context: Context, names: Sequence[str]) -> tuple[str, ...]:
    source = context.source
    names = [name for name in names if name != "all" and name[0] != "~"]  # a list's own words
    if not names or not source.chance(0.5):
        return ("all",)
    many = len(names) > 12 and source.chance(0.5)
    if len(names) > 1 and source.chance(0.45):
        left_out = names[1::2] if many else [source.pick_far(names)]
        return "all", *(f"~{name}" for name in left_out)
    return tuple(names[source.below(3) :] if many else source.some(names, source.between(1, 2)))


def tightened(context: Context, limit: Limit) -> Limit:
    """The same instances with other maxima, most often lower than what is in use."""
    pick = context.source.pick
    maxima = (
        (name, pick((maximum // 2, max(maximum - 1, 0), min(maximum, 1), maximum + 1)))
        for name, maximum in limit.max
    )
    return evolve(limit, max=amounts(maxima))
