"""Usage as gauges, and the choice of those worth drawing."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from harness.report.html.capacity import HOST_LIMIT, LIMIT, ON_HOSTS, SHARED, Gauge, Levels
from harness.targets.seam import Field, Seen
from xce.model.formatting import printable
from xce.model.hostsets import groups_of
from xce.model.observations import Observation
from xce.model.plain import Held

PENDING = Gauge("", "pending jobs")
UNKNOWN = Gauge("", "unknown")  # 1 while usage is unavailable
MAX_GAUGES = 12
_FIELDS = {
    ON_HOSTS: Field.RES_IN_USE,
    SHARED: Field.SHARED_IN_USE,
    LIMIT: Field.LIMITS,
    HOST_LIMIT: Field.LIMITS,
}


def amounts_in(seen: Seen) -> dict[Gauge, float]:
    found: dict[Gauge, float] = {}
    if isinstance(seen, Observation):
        if seen.usage is None:
            return {UNKNOWN: 1}
        on_hosts, shared, limits, host_limits = seen.usage
        for resource, planes in on_hosts.items():
            total = sum([hosts.bit_count() << bit for bit, hosts in enumerate(planes)])
            found[Gauge(ON_HOSTS, resource)] = total
        for instance, by_resource in host_limits.items():
            for resource, planes in by_resource.items():
                found[Gauge(HOST_LIMIT, resource, instance)] = groups_of(planes)[-1][0]
        return found | _named(shared, limits)
    if seen.res_in_use is None:
        found[UNKNOWN] = 1
    for held in (seen.res_in_use or {}).values():
        for resource, amount in held.items():
            gauge = Gauge(ON_HOSTS, resource)
            found[gauge] = round(found.get(gauge, 0) + amount, 6)
    return found | _named(seen.shared_in_use or {}, seen.limits or {})


def _named(shared: Held, limits: Mapping[str, Held]) -> dict[Gauge, float]:
    found = {Gauge(SHARED, resource): amount for resource, amount in shared.items()}
    for name, held in limits.items():
        instance, per_host, _ = name.partition("/h=")
        for resource, amount in held.items():
            gauge = Gauge(HOST_LIMIT if per_host else LIMIT, resource, instance)
            found[gauge] = max(found.get(gauge, 0), amount)
    return found


def drawn_gauges(
    capacity: Levels, sides: Sequence[Levels], observed: Collection[Field]
) -> tuple[list[dict[str, Any]], int]:
    """The gauges on which the sides differ, then the fullest, and how many others there are."""
    known = [side for side in sides if side.changes.get(UNKNOWN) != {0: 1}]
    ranked = []
    for gauge in {gauge for side in sides for gauge in side.changes} - {UNKNOWN}:
        caps = capacity.changes.get(gauge.configured(), {})
        used = [side.changes.get(gauge, {}) for side in (sides if gauge == PENDING else known)]
        differs = bool(used) and used[0] != used[-1]
        is_observed = gauge == PENDING or _FIELDS[gauge.scope] in observed
        if is_observed and (caps or differs or not gauge.instance):
            peak = max((amount or 0 for each in used for amount in each.values()), default=0)
            fullness = peak / (max((cap or 0 for cap in caps.values()), default=0) or 1)
            ranked.append((not differs, bool(gauge.instance), -fullness if caps else 0, gauge))
    drawn = [
        {
            "name": printable(f"{gauge.instance} {gauge.resource}".strip()),
            "scope": gauge.scope,
            "differs": not agrees,
            "always": gauge == PENDING,
            "capacity": _series(capacity, gauge.configured()),
            "used": [_series(side, gauge) for side in sides],
        }
        for agrees, _, _, gauge in sorted(ranked)[:MAX_GAUGES]
    ]
    return drawn, len(ranked) - len(drawn)


def unknown_series(side: Levels) -> list[list[Any]]:
    return _series(side, UNKNOWN)


def _series(levels: Levels, gauge: Gauge) -> list[list[Any]]:
    changes = levels.changes.get(gauge, {})
    return [list(changes), list(changes.values())]
