"""Limits of both scopes, tight enough to bind."""

from collections.abc import Sequence

from strategies.draw.cluster import Site, amounts
from strategies.features import Feature
from xce.model.resources import JOBS, SLOTS, Limit


def draw_limits(site: Site) -> tuple[Limit, ...]:
    wanted = (
        ("pool", Feature.LIMITS, 0.75),
        ("node", Feature.HOST_LIMITS, 0.65),
        ("fair", Feature.LIMITS, 0.25),
        ("edge", Feature.HOST_LIMITS, 0.2),
    )
    return tuple(
        draw_limit(site, name, host_scoped=feature is Feature.HOST_LIMITS)
        for name, feature, probability in wanted
        if site.uses(feature, probability)
    )


def draw_limit(site: Site, name: str, *, host_scoped: bool) -> Limit:
    dice = site.dice
    names = [SLOTS, SLOTS, JOBS, JOBS, *site.resources]
    lists = {}
    if host_scoped:
        lists["per_host"] = draw_list(site, [host.name for host in site.hosts])
    else:
        names += [*site.resources, *(name for name, _ in site.shared[:1])]
    capped = dict.fromkeys(dice.some(names, dice.pick((1, 1, 2, 2, 3))))
    for field, members, probability in (
        ("user", site.users, 0.55),
        ("queue", site.queue_names, 0.3),
        ("project", site.projects, 0.3),
    ):
        if dice.chance(probability):
            lists[f"per_{field}" if dice.chance(0.65) else f"{field}s"] = draw_list(site, members)
    caps = amounts((each, draw_cap(site, each, host_scoped=host_scoped)) for each in capped)
    return Limit(name, caps, **lists)


def draw_cap(site: Site, resource: str, *, host_scoped: bool) -> int:
    dice = site.dice
    if dice.chance(0.015):
        return 0
    if resource == JOBS:
        return dice.pick((1, 1, 2) if host_scoped else (2, 1, 2, 3, 4))
    totals = site.slots if resource == SLOTS else site.totals.get(resource)
    if totals is None:
        return dice.between(1, 3)
    total = max(totals) if host_scoped or (resource != SLOTS and dice.chance(0.5)) else sum(totals)
    return max(1, total * dice.pick((2, 2, 3, 3, 4)) // 4)


def draw_list(site: Site, names: Sequence[str]) -> tuple[str, ...]:
    dice = site.dice
    if not names or not dice.chance(0.5):
        return ("all",)
    if len(names) > 1 and dice.chance(0.45):
        return "all", f"~{dice.pick(names)}"
    return tuple(dice.some(names, dice.between(1, 2)))


def tightened(site: Site, limit: Limit) -> Limit:
    """The same instances with other caps, most often lower than what is in use."""
    pick = site.dice.pick
    caps = (
        (name, pick((cap // 2, max(cap - 1, 0), min(cap, 1), cap + 1))) for name, cap in limit.max
    )
    return limit._replace(max=amounts(caps))
