"""The usage charts of a page: whatever differs between the sides, then whatever is fullest."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

from attrs import define

from harness.report.html.usage import Capacity, Series, UsageHistory
from harness.targets.seam import Field
from xce.model.formatting import printable
from xce.model.hostsets import Planes, amount_on
from xce.model.plain import by_host
from xce.model.resources import SLOTS

MAX_PLOTS = 12
_MAX_DIFFERING = 60  # of those that differ in the marked round, which may go beyond `MAX_PLOTS`
_PENDING = "pending jobs"

_OnHosts: TypeAlias = Planes | Mapping[str, float] | None


@define
class Plot:
    name: str
    scope: str
    maximum: Series
    used: list[Series]  # by side
    differs_at: int | None = None  # the marked step if it differs there, or else the first

    @property
    def is_limit(self) -> bool:
        return self.name.startswith("limit=")

    def fullness(self) -> float:
        peak = max(filter(None, chain(*(side.values() for side in self.used))), default=0)
        return float(peak / max(filter(None, self.maximum.values()), default=1))


class Plots:
    def __init__(
        self, capacity: Capacity, sides: Sequence[UsageHistory], marked: int | None
    ) -> None:
        self.capacity, self.sides, self.marked = capacity, sides, marked
        self.names = capacity.order.names
        self._places: dict[str, list[int]] = {}  # a host gets a new one each time it is added
        for at, name in enumerate(self.names):
            self._places.setdefault(name, []).append(at)
        self.unavailable = [side.counts.series.get("unavailable", {0: 1}) for side in sides]

    def drawn(self, observed: Collection[Field], named: str) -> tuple[list[dict[str, Any]], int]:
        """The charts, and how many others there are. `named` is the text of the finding."""
        pending = [side.counts.series.get("pending", {}) for side in self.sides]
        found = [Plot(_PENDING, "", {}, pending, self._difference(pending, always_known=True))]
        kinds = {
            Field.RES_IN_USE: self._resources,
            Field.SHARED_IN_USE: self._shared,
            Field.LIMITS: self._limits,
        }
        found += (plot for field, kind in kinds.items() if field in observed for plot in kind())

        def is_evidence(plot: Plot) -> bool:
            in_finding = plot.is_limit and plot.name.split()[0] in named
            return in_finding or (self.marked is not None and plot.differs_at == self.marked)

        def rank(plot: Plot) -> tuple[object, ...]:
            fullness = plot.fullness() if plot.maximum else 0
            agrees = plot.differs_at is None
            group = not is_evidence(plot), agrees, plot.is_limit
            return *group, -fullness * agrees, plot.name == _PENDING, plot.name, plot.scope

        found.sort(key=rank)
        count = max(MAX_PLOTS, min(_MAX_DIFFERING, sum(map(is_evidence, found))))
        return list(map(_row, found[:count])), len(found[count:])

    def _resources(self) -> Iterator[Plot]:
        levels = [side.on_hosts.series for side in self.sides]
        for name in {*chain(*levels), *[SLOTS] * bool(self.names)}:
            raw = [side.get(name, {}) for side in levels]
            scope = "on all hosts" if len(self.names) != 1 else f"on {self.names[0]}"
            yield self._plot(name, scope, self.capacity.totals.series.get(name, {}), raw, _total)
            for host in self._differing_hosts(raw) if len(self.names) > 1 else ():
                at = self.capacity.index.get(host)
                maximum = {} if at is None else self.capacity.hosts[at].get(name, {})
                yield self._plot(name, f"on {host}", maximum, raw, partial(self._on, host))

    def _shared(self) -> Iterator[Plot]:
        levels = [side.shared.series for side in self.sides]
        totals = self.capacity.shared.series
        for name in {*chain(*levels), *totals}:
            raw = [side.get(name, {}) for side in levels]
            yield self._plot(name, "shared", totals.get(name, {}), raw, lambda amount: amount or 0)

    def _limits(self) -> Iterator[Plot]:
        maxima, unused = self.capacity.limits.series, set(self.capacity.limits.series)
        for per_host in False, True:
            levels = [(s.host_limits if per_host else s.limits).series for s in self.sides]
            for instance in set(chain(*levels)):
                limit = instance.partition("/")[0]
                raw = [side.get(instance, {}) for side in levels]
                capped = {resource for name, resource in maxima if name == limit}
                held = {name for side in raw for each in side.values() for name in each or ()}
                for resource in capped | held or {"jobs"}:
                    unused.discard((limit, resource))
                    maximum = maxima.get((limit, resource), {})
                    plots = self._host_limit if per_host else self._limit
                    for plot in plots(instance, resource, maximum, raw):
                        if maximum or plot.differs_at is not None:
                            yield plot
        for key in unused:
            yield Plot(" ".join(key), "never in use", maxima[key], [{0: 0}, {0: 0}])

    def _limit(
        self, instance: str, resource: str, maximum: Series, raw: list[Series]
    ) -> Iterator[Plot]:
        """An instance that is idle differs from one that is not there."""
        name = f"{instance} {resource}"
        yield self._plot(
            name, "cluster-wide", maximum, raw, lambda h: None if h is None else h.get(resource, 0)
        )

    def _host_limit(
        self, instance: str, resource: str, maximum: Series, raw: list[Series]
    ) -> Iterator[Plot]:
        """On the hosts where it differs, or else on the one where it gets fullest."""
        raw = _each(raw, lambda held: held and held.get(resource))
        differing = self._differing_hosts(raw)
        fullest = max(filter(None, chain(*(side.values() for side in raw))), key=_most, default=())
        amounts = self._by_host(fullest)
        for host in differing or sorted(amounts, key=amounts.__getitem__, reverse=True)[:1]:
            scope = f"on {host}" if differing else f"on {host}, where it gets fullest"
            name = f"{instance}/h={host} {resource}"
            yield self._plot(name, scope, maximum, raw, partial(self._on, host))

    def _plot(
        self, name: str, scope: str, maximum: Series, raw: list[Series], read: Callable[[Any], Any]
    ) -> Plot:
        used = _each(raw, read)
        return Plot(name, scope, maximum, used, self._difference(used))

    def _differing_hosts(self, raw: list[Series]) -> list[str]:
        """One host for each way in which they differ."""
        step = self._difference(raw, lambda one, other: self._by_host(one) != self._by_host(other))
        if step is None:
            return []
        one, other = (self._by_host(_value_at(side, step)) for side in raw)
        ways = {(one.get(host), other.get(host)): host for host in sorted({*one, *other})[::-1]}
        return [host for (ours, theirs), host in ways.items() if ours != theirs]

    def _difference(
        self,
        sides: Sequence[Series],
        differ: Callable[[Any, Any], bool] = lambda *_: True,
        always_known: bool = False,
    ) -> int | None:
        """The marked step if both sides know and differ there, or else the first such step."""
        if sides[0] == sides[1] or (not always_known and {0: 1} in self.unavailable):
            return None
        marked, first = self.marked, None
        every = [*sides, *(() if always_known else self.unavailable)]
        now: list[Any] = [None] * len(every)
        for step in sorted({*chain(*every), marked or 0}):
            now = [series.get(step, value) for series, value in zip(every, now, strict=True)]
            if now[0] != now[1] and not any(now[2:]) and differ(now[0], now[1]):
                first = step if first is None or step == marked else first
            if first is not None and step >= (marked or 0):
                break
        return first

    def _by_host(self, amounts: _OnHosts) -> Mapping[str, float]:
        if isinstance(amounts, tuple):
            return {host: held[""] for host, held in by_host({"": amounts}, self.names).items()}
        return {host: round(amount, 6) for host, amount in (amounts or {}).items()}

    def _on(self, host: str, amounts: _OnHosts) -> float:
        if isinstance(amounts, tuple):
            return sum(amount_on(amounts, at) for at in self._places.get(host, ()))
        return self._by_host(amounts).get(host, 0)


def series_row(series: Series) -> list[list[Any]]:
    return [list(series), list(series.values())]


def _row(plot: Plot) -> dict[str, Any]:
    one, other = plot.used
    return {
        "name": printable(plot.name),
        "scope": printable(plot.scope),
        "differsAt": plot.differs_at,
        "alwaysKnown": plot.name == _PENDING,
        "bound": "limit" if plot.is_limit else "capacity",
        "maximum": series_row(plot.maximum),
        "used": [series_row(one)] if one == other else [series_row(one), series_row(other)],
    }


def _each(sides: Sequence[Series], read: Callable[[Any], Any]) -> list[Series]:
    """What `read` makes of each side's values. Equal sides share the work."""
    found: list[Series] = []
    for side in sides[: 1 if sides[0] == sides[1] else 2]:
        series: Series = {}
        last: object = found  # no value equals it
        for step, value in ({0: None} | side).items():
            if (value := read(value)) != last:
                series[step] = last = value
        found.append(series)
    return [found[0], found[-1]]


def _value_at(series: Series, step: int) -> Any:
    return next((value for at, value in reversed(series.items()) if at <= step), None)


def _total(amounts: _OnHosts) -> float:
    if isinstance(amounts, tuple):
        return sum([hosts.bit_count() << bit for bit, hosts in enumerate(amounts)])
    return round(sum((amounts or {}).values()), 6)


def _most(amounts: _OnHosts) -> float:
    """The largest amount on any one host."""
    if not isinstance(amounts, tuple):
        return max((amounts or {}).values(), default=0)
    most, hosts = 0, -1
    for plane in reversed(amounts):
        most = most << 1 | bool(hosts & plane)
        hosts = hosts & plane or hosts
    return most
