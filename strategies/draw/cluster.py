"""The cluster that a workload is drawn for, which its requests, limits and events are sized to."""

import re
from collections.abc import Iterable, Sequence
from itertools import cycle

from attrs import evolve

from strategies.draw.mixes import QUIET, draw_mix
from strategies.draw.names import Names
from strategies.draw.scale import COSTLY, draw_scale
from strategies.draw.source import ByteSource
from strategies.features import Feature, Features
from xce.model.checks import MAX_INTEGER, MAX_TIME
from xce.model.fields import unchecked
from xce.model.resources import DEFAULT_QUEUE, MEM, SLOTS, Amounts, Host, Limit, Queue, Value
from xce.workload.request_text import RESOURCE, RUSAGE_KEYWORDS
from xce.workload.values import Workload

LOADS = (0.5, 1.5, 0.1, -3.0, 2.25, -1.5, 2.0, 0.0)
_OTHER_VALUES: tuple[Value, ...] = ("x86", "2", "", "arm", True, False)
HUGE = (1 << 53) + 1  # past what 32 bits and a double can hold
_MOST_STEPS = 100  # that anything is drawn after the epoch, in a workload of the usual size


class Context:
    """Names and sizes to draw from. Small pools make jobs, limits and events meet."""

    def __init__(
        self,
        source: ByteSource,
        features: Features,
        hosts: Sequence[Host] | None = None,
        queues: Sequence[Queue] | None = None,
        shared: Amounts | None = None,
        resources: Iterable[str] | None = None,
        size: int = 0,
        turn: int | None = None,
    ) -> None:
        """With `resources`, hosts have no others besides slots, and jobs ask for no others."""
        self.source = source
        self.features = features
        self.scale = draw_scale(source, size, turn)
        self.mix = draw_mix(source, size > 0)
        self.is_quiet = self.mix is QUIET
        self.few = source.between(*self.mix.jobs) // (2 if size > COSTLY else 1)  # besides a crowd
        self.is_dense = source.chance(0.8 if size else self.mix.dense)
        self.closed_share = 0.3 if self.is_quiet else 0.02
        self.names = names = Names(source, self.uses(Feature.ODD_NAMES, 0.35))
        self.any_resource = resources is None
        devices = names.words("gpu", "gpu")
        self.resource_names = (
            (MEM, *dict.fromkeys(devices)) if resources is None else sorted(resources)
        )
        self.flags = tuple(dict.fromkeys(names.words("ssd", "ssd")))
        self.host_types = (*names.texts("x86", "arm"), "")
        # So few that two facts often have the same values, or each other's.
        self.fact_values: list[Value] = [*source.some(LOADS, source.between(2, 3))]
        if self.uses(Feature.ODD_NAMES, 0.6):
            self.fact_values += source.some(_OTHER_VALUES, source.between(1, 2))
        self.licences = names.words("lic", "tok", "vcs")
        self.limit_names = names.texts("pool", "fair", "node", "edge")
        self.large = self.uses(Feature.LARGE_NUMBERS, 0.1)
        # The whole cluster's memory must still fit 64 bits.
        self.mem_unit = HUGE // (size + 1) if self.large else source.pick((1, 1, 5, 1024, 1000))
        self.priority_unit = HUGE if self.large else self.round_number(1)
        self.epoch = HUGE if self.large else source.pick((0, 0, 0, 0, 7, 1_700_000_000))
        self.step = source.pick((1, 1, 10, 3600))  # all times are on this grid, so that they meet
        self.users: Sequence[str] = names.texts("ann", "bob", "cat")[: source.pick((1, 2, 2, 2, 3))]
        self.projects: Sequence[str] = names.texts("default", "chip")[: source.between(1, 2)]
        self.hosts = tuple(draw_hosts(self) if hosts is None else hosts)
        self.queues = tuple(draw_queues(self) if queues is None else queues)
        self.queue_names = list(dict.fromkeys([DEFAULT_QUEUE, *(q.name for q in self.queues)]))
        self.preempts = {queue.name: queue.preempts for queue in self.queues if queue.preempts}
        self.exclusive_share = self.share(Feature.EXCLUSIVE, 0.25)

        self.totals: dict[str, list[int]] = {}  # each consumable, on the hosts that have it
        for host in self.hosts:
            for name, value in host.attributes:
                if type(value) is int:
                    self.totals.setdefault(name, []).append(value)
        self.slots = self.totals.pop(SLOTS, [1])
        self.resources = (
            [*filter(_can_be_asked_for, self.totals)] if Feature.RUSAGE in features else []
        )
        self.reported = {name for host in self.hosts for name, _ in host.attributes}
        self.shared = draw_shared(self) if shared is None else shared
        self.ceilings: dict[str, int] = {}  # the lowest maximum on each resource
        self.most_tasks = sum(self.slots)

    @classmethod
    def around(cls, workload: Workload, source: ByteSource, features: Features) -> "Context":
        """The context of a workload that was made elsewhere, with its own names and scales."""
        context = cls(source, features, workload.hosts, workload.queues, workload.shared)
        context.keep_within(workload.limits)
        context.mem_unit = max(1, min(context.totals.get(MEM, [0])) // 4)
        if specs := [job.spec for job in workload.jobs]:
            context.users = tuple(dict.fromkeys(spec.user for spec in specs))
            context.projects = tuple(dict.fromkeys(spec.project for spec in specs))
            shortest = min([job.runtime for job in workload.jobs if job.runtime] or [1])
            context.step = min(shortest, MAX_TIME // _MOST_STEPS)
            latest = MAX_TIME - _MOST_STEPS * context.step
            context.epoch = min(latest, *(spec.submit for spec in specs))
        return context

    def keep_within(self, limits: Iterable[Limit]) -> None:
        """From now on, size requests so that these limits let most of them run alone."""
        for limit in limits:
            for name, maximum in limit.max:
                if maximum:
                    self.ceilings[name] = min(maximum, self.ceilings.get(name, maximum))
                if maximum and name == SLOTS:
                    most = (
                        sum(min(maximum, slots) for slots in self.slots)
                        if limit.per_host
                        else maximum
                    )
                    self.most_tasks = min(most, self.most_tasks)

    @property
    def widest(self) -> int:
        """The most tasks that a job is given on purpose."""
        return min(self.most_tasks, max(10 * self.scale.breadth, sum(self.slots) * 2 // 3))

    def some_host(self) -> Host:
        return self.source.pick_far(self.hosts or (Host("n1", ()),))

    def uses(self, feature: Feature, probability: float) -> bool:
        probability *= self.mix.stress.get(feature, 1)
        return self.source.chance(probability) and feature in self.features

    def favours(self, feature: Feature, probability: float) -> bool:
        """Whether the workload as a whole has this feature."""
        return self.uses(feature, probability * (2 if self.is_dense else 0.6))

    def round_number(self, usual: int) -> int:
        """Now and then, one from which counting soon passes a width in bits or digits."""
        if self.uses(Feature.LARGE_NUMBERS, 0.15):
            return self.source.pick((1 << 7, 1 << 8, 1000, 1 << 15, 1 << 16, 10**6)) - 2
        return usual

    def share(self, feature: Feature, probability: float) -> float:
        """The share of jobs with this feature. In most workloads it is none."""
        return self.source.pick((0.2, 0.35, 0.5)) if self.favours(feature, probability) else 0.0

    def sometimes(self, share: float) -> bool:
        return share > 0 and self.source.chance(share)

    def time(self, steps: int) -> int:
        return self.epoch + steps * self.step

    def repeat_delay(self, probability: float) -> int | None:
        """When a message comes again: at once, while it still matters, or long after."""
        if self.uses(Feature.REPEATS, probability):
            return self.step * self.source.pick((0, 1, 2, 3, 5))
        return None

    def priority(self) -> int:
        return self.source.pick((1, 2, -1, 0, 3)) * self.priority_unit

    def portion(self, total: int) -> int:
        """An amount of which a few fit in `total`: often exactly, and sometimes by one too few."""
        source = self.source
        amount = total // source.pick((2, 2, 1, 3, 4, 4)) or 1
        return source.pick((amount,) * 16 + (min(amount + 1, MAX_INTEGER), amount - 1, 0))


def _can_be_asked_for(name: str) -> bool:
    return name not in RUSAGE_KEYWORDS and bool(re.fullmatch(RESOURCE, name))


def amounts(pairs: Iterable[tuple[str, int]]) -> Amounts:
    return tuple(sorted((name, min(amount, MAX_INTEGER)) for name, amount in pairs))


def draw_attributes(context: Context) -> dict[str, Value]:
    source, depth = context.source, context.scale.depth
    attributes: dict[str, Value] = {SLOTS: source.pick(context.mix.slots) * depth}
    if Feature.RUSAGE in context.features:
        for name in context.resource_names:
            if name == MEM and not source.chance(0.05):
                attributes[MEM] = source.pick((4, 8, 6, 12, 16, 7)) * context.mem_unit * depth
            elif name != MEM and source.chance(0.6):
                attributes[name] = source.pick((1, 2, 2, 4, 3, 0)) * depth
    if Feature.SELECT in context.features:
        for name in context.flags:
            if source.chance(0.7):
                attributes[name] = source.chance(0.7)
        if source.chance(0.7):
            attributes["type"] = source.pick(context.host_types)
        for name in "load", "rack":
            if source.chance(0.75):
                attributes[name] = source.pick(context.fact_values)
        for name, probability in ("swp", 0.3), ("swap", 0.15):
            if context.uses(Feature.SELECT_SYNONYMS, probability):
                attributes[name] = source.pick(LOADS)
    return attributes


def lookalike(context: Context, attributes: dict[str, Value]) -> dict[str, Value]:
    """The same, but for the type of a value."""
    names = [name for name in attributes if name not in (SLOTS, MEM)]
    if not (names and context.names.odd and Feature.SELECT in context.features):
        return attributes
    name = context.source.pick(names)
    may_count = context.any_resource and Feature.RUSAGE in context.features
    return attributes | {name: context.names.like_value(attributes[name], may_count)}


def twin_host(context: Context, attributes: dict[str, Value]) -> dict[str, Value]:
    """The same, but for one attribute, or for two that have each other's values."""
    source = context.source
    counts = [name for name, value in attributes.items() if name != MEM and type(value) is int]
    if len(counts) > 1 and source.chance(0.5):
        one, other = source.some(counts, 2)
        return attributes | {one: attributes[other] or 1, other: attributes[one] or 1}
    return attributes | dict(source.some(list(draw_attributes(context).items()), 1))


def draw_host(context: Context, name: str, attributes: dict[str, Value]) -> Host:
    closed = context.uses(Feature.CLOSE_HOST, context.closed_share)
    return Host(name, tuple(sorted(attributes.items())), closed)


def draw_hosts(context: Context) -> list[Host]:
    source = context.source
    count = source.pick(context.mix.hosts)
    if source.chance(0.06) and not context.is_quiet:
        count = source.pick((6, 7, 0, 8, 9, 12))
    names = context.names.hosts(count + context.scale.hosts)
    if source.chance(0.3):
        names = source.some(names, len(names))  # the configured order is not the order of names
    hosts = []
    attributes: dict[str, Value] = {}
    for position in source.each(count, least=1):
        if not attributes or source.chance(0.5):
            attributes = draw_attributes(context)
        else:
            attributes = source.pick((lookalike, lookalike, twin_host))(context, attributes)
        hosts.append(draw_host(context, names[position], attributes))
    return among_many(context, hosts, names[count:]) if context.scale.hosts else hosts


def among_many(context: Context, few: list[Host], names: list[str]) -> list[Host]:
    """Hosts of a few kinds, in runs or stripes. The `few` stand among them, often at the end."""
    source = context.source
    kinds = [
        tuple(sorted(draw_attributes(context).items()))
        for _ in range(source.pick((1, 1, 1, 1, 2, 3)))
    ]
    run = source.pick((len(names) // len(kinds) + 1, len(names) // len(kinds) + 1, 1, 8, 64))
    hosts = [unchecked(Host)(name, kinds[at // run % len(kinds)]) for at, name in enumerate(names)]
    for host in few:
        hosts.insert(source.pick_far(range(len(hosts) + 1)), host)
    return hosts


def draw_queues(context: Context) -> list[Queue]:
    if not context.uses(Feature.QUEUES, 0.85):
        return []
    source = context.source
    twins = [name for name in context.names.texts(*[DEFAULT_QUEUE] * 3) if name != DEFAULT_QUEUE]
    is_preempting = context.favours(Feature.PREEMPTION, 1 if context.scale.jobs else 0.42)
    count = source.pick((1, 2, 3, 3, 4, 4) if is_preempting else (1, 1, 2))
    names = [*twins, "fast", "slow", "idle", "long"][:count]
    if source.chance(0.25):
        names.insert(source.below(count + 1), DEFAULT_QUEUE)
    levels = source.some((1, 2, 3, -1, 4, 0), source.pick((2, 2, 3, 6, 6)))  # or some are equal
    queues = [
        Queue(
            name,
            level * context.priority_unit,
            context.uses(Feature.CLOSE_QUEUE, context.closed_share),
        )
        for name, level in zip(names, cycle(levels))
    ]
    if is_preempting:
        queues = with_preemption(context, queues)
    many = context.scale.rules if source.chance(0.4) else 0
    return [*(Queue(f"q{number}", number - many // 2) for number in range(many)), *queues]


def with_preemption(context: Context, queues: list[Queue]) -> list[Queue]:
    """Some queues preempt all or some of those below them."""
    source = context.source
    if all(queue.name != DEFAULT_QUEUE for queue in queues):
        queues = [*queues, Queue(DEFAULT_QUEUE)]
    if len({queue.priority for queue in queues}) == 1:
        queues[0] = evolve(queues[0], priority=queues[0].priority + 1)
    lowest = min(queue.priority for queue in queues)
    above = [queue for queue in queues if queue.priority > lowest]
    above = source.some(above, source.pick((1, source.between(1, len(above)), len(above))))
    pairs = [(a.name, b.name) for a in above for b in queues if a.priority > b.priority]
    pairs = source.some(pairs, source.between(-(-len(pairs) // 2), len(pairs)))
    preempting = (
        evolve(queue, preempts=tuple(sorted(low for high, low in pairs if high == queue.name)))
        for queue in queues
    )
    return [queue for queue in preempting if queue != Queue(DEFAULT_QUEUE)]


def draw_shared(context: Context) -> Amounts:
    if not context.uses(Feature.SHARED, 0.85):
        return ()
    source = context.source
    names = list(context.licences[: source.pick((1, 1, 2, 2, 2, 3))])
    names += [f"app{number}" for number in range(context.scale.rules if source.chance(0.4) else 0)]
    unit = source.pick((context.scale.breadth, context.scale.breadth, 1))
    return amounts(
        (name, source.pick((2, 1, 2, 3, 4, 6)) * unit)
        for name in names
        if name not in context.reported
    )
