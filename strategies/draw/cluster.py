"""The cluster that a workload is drawn for, which its requests, limits and events are sized to."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from strategies.draw.source import ByteSource
from strategies.features import Feature, Features
from xce.model.resources import DEFAULT_QUEUE, MEM, SLOTS, Amounts, Host, Limit, Queue, Value
from xce.workload.values import Workload

USERS = ("ann", "bob", "cat")
PROJECTS = ("default", "chip")
HOST_TYPES = ("x86", "arm", "")
LOADS = (0.5, 1.5, 0.1, 2.25, -1.5, 2.0)
LICENCES = ("lic", "tok", "vcs")
HUGE = (1 << 53) + 1  # past what 32 bits and a double can hold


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
    ) -> None:
        """With `resources`, hosts have no others besides slots, and jobs ask for no others."""
        self.any_resource = resources is None
        self.resource_names = (MEM, "gpu") if resources is None else sorted(resources)
        self.source = source
        self.features = features
        self.large = self.uses(Feature.LARGE_NUMBERS, 0.1)
        self.mem_unit = HUGE if self.large else source.pick((1, 1, 1024, 1000))
        self.epoch = HUGE if self.large else source.pick((0, 0, 0, 7, 1_700_000_000))
        self.step = source.pick((1, 1, 10, 3600))  # all times are on this grid, so that they meet
        self.users: Sequence[str] = USERS[: source.pick((1, 2, 2, 2, 3))]
        self.projects: Sequence[str] = PROJECTS[: source.between(1, 2)]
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
        self.resources = list(self.totals) if Feature.RUSAGE in features else []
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
            context.epoch = min(spec.submit for spec in specs)
            context.step = min([job.runtime for job in workload.jobs if job.runtime] or [1])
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

    def uses(self, feature: Feature, probability: float) -> bool:
        return self.source.chance(probability) and feature in self.features

    def share(self, feature: Feature, probability: float) -> float:
        """The share of jobs with this feature. In most workloads it is none."""
        return self.source.pick((0.15, 0.3, 0.5)) if self.uses(feature, probability) else 0.0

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
        return self.source.pick((1, 2, -1, 0)) * (HUGE if self.large else 1)

    def portion(self, total: int) -> int:
        """An amount of which a few fit in `total`: often exactly, and sometimes by one too few."""
        source = self.source
        amount = total // source.pick((2, 2, 1, 3, 4, 4)) or 1
        return source.pick((amount,) * 16 + (amount + 1, amount - 1, 0))


def amounts(pairs: Iterable[tuple[str, int]]) -> Amounts:
    return tuple(sorted(pairs))


def draw_attributes(context: Context) -> dict[str, Value]:
    source = context.source
    attributes: dict[str, Value] = {SLOTS: source.pick((2, 4, 1, 2, 3, 3, 4, 4, 4, 6))}
    if Feature.RUSAGE in context.features:
        for name in context.resource_names:
            if name == MEM and not source.chance(0.05):
                attributes[MEM] = source.pick((4, 8, 6, 12, 16, 7)) * context.mem_unit
            elif name != MEM and source.chance(0.6):
                attributes[name] = source.pick((1, 2, 2, 4, 3, 0))
    if Feature.SELECT in context.features:
        if source.chance(0.7):
            attributes["ssd"] = source.chance(0.7)
        if source.chance(0.7):
            attributes["type"] = source.pick(HOST_TYPES)
        if source.chance(0.5):
            attributes["load"] = source.pick(LOADS)
        if context.uses(Feature.SELECT_SYNONYMS, 0.3):
            attributes["swp"] = source.pick(LOADS)
    return attributes


def draw_host(context: Context, name: str, attributes: dict[str, Value]) -> Host:
    return Host(name, tuple(sorted(attributes.items())), context.uses(Feature.CLOSE_HOST, 0.02))


def draw_hosts(context: Context) -> list[Host]:
    source = context.source
    count = source.pick((1, 2, 2, 2, 3, 3, 3, 4, 4, 5))
    if source.chance(0.07):
        count = source.pick((6, 7, 0, 8, 9, 12))
    numbers = list(range(1, count + 1))
    if source.chance(0.3):
        numbers = source.some(numbers, count)  # the configured order is not the order of names
    hosts = []
    attributes: dict[str, Value] = {}
    for position in source.each(count, least=1):
        if not attributes or source.chance(0.7):
            attributes = draw_attributes(context)
        hosts.append(draw_host(context, f"n{numbers[position]}", attributes))
    return hosts


def draw_queues(context: Context) -> list[Queue]:
    if not context.uses(Feature.QUEUES, 0.75):
        return []
    source = context.source
    names = source.pick((["fast"], ["fast"], ["fast", "slow"], [DEFAULT_QUEUE, "slow"]))
    queues = [
        Queue(name, context.priority(), context.uses(Feature.CLOSE_QUEUE, 0.03)) for name in names
    ]
    return with_preemption(context, queues) if context.uses(Feature.PREEMPTION, 0.4) else queues


def with_preemption(context: Context, queues: list[Queue]) -> list[Queue]:
    """Each queue preempts all those below it, or now and then only some."""
    source = context.source
    if all(queue.name != DEFAULT_QUEUE for queue in queues):
        queues = [*queues, Queue(DEFAULT_QUEUE)]
    if len({queue.priority for queue in queues}) == 1:
        queues[0] = evolve(queues[0], priority=queues[0].priority + 1)
    preempting = []
    for queue in queues:
        below = [other.name for other in queues if other.priority < queue.priority]
        count = source.below(len(below) + 1) if source.chance(0.25) else len(below)
        preempting.append(evolve(queue, preempts=tuple(sorted(source.some(below, count)))))
    return [queue for queue in preempting if queue != Queue(DEFAULT_QUEUE)]


def draw_shared(context: Context) -> Amounts:
    if not context.uses(Feature.SHARED, 0.85):
        return ()
    source = context.source
    reported = {name for host in context.hosts for name, _ in host.attributes}
    names = [name for name in LICENCES if name not in reported][: source.pick((1, 1, 2, 2, 2, 3))]
    return amounts((name, source.pick((2, 1, 2, 3, 4, 6))) for name in names)
