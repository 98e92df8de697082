"""The cluster that a workload is drawn for, which its requests, limits and events are sized to."""

from collections.abc import Iterable, Sequence

from strategies.draw.source import Dice
from strategies.features import Feature, Features
from xce.model.resources import DEFAULT_QUEUE, MEM, SLOTS, Amounts, Host, Limit, Queue, Value
from xce.workload.values import Workload

USERS = ("ann", "bob", "cat")
PROJECTS = ("default", "chip")
HOST_TYPES = ("x86", "arm", "")
LOADS = (0.5, 1.5, 0.1, 2.25, -1.5, 2.0)
LICENCES = ("lic", "tok", "vcs")
HUGE = (1 << 53) + 1  # past what 32 bits and a double can hold


class Site:
    """Names and sizes to draw from. Small pools make jobs, limits and events meet."""

    def __init__(
        self,
        dice: Dice,
        features: Features,
        hosts: Sequence[Host] | None = None,
        queues: Sequence[Queue] | None = None,
        shared: Amounts | None = None,
    ) -> None:
        self.dice = dice
        self.features = features
        self.large = self.uses(Feature.LARGE_NUMBERS, 0.1)
        self.mem_unit = HUGE if self.large else dice.pick((1, 1, 1024, 1000))
        self.epoch = HUGE if self.large else dice.pick((0, 0, 0, 7, 1_700_000_000))
        self.step = dice.pick((1, 1, 10, 3600))  # all times are on this grid, so that they meet
        self.users: Sequence[str] = USERS[: dice.pick((1, 2, 2, 2, 3))]
        self.projects: Sequence[str] = PROJECTS[: dice.between(1, 2)]
        self.hosts = tuple(draw_hosts(self) if hosts is None else hosts)
        self.queues = tuple(draw_queues(self) if queues is None else queues)
        self.queue_names = list(dict.fromkeys([DEFAULT_QUEUE, *(q.name for q in self.queues)]))

        self.totals: dict[str, list[int]] = {}  # each consumable, on the hosts that have it
        for host in self.hosts:
            for name, value in host.attributes:
                if type(value) is int:
                    self.totals.setdefault(name, []).append(value)
        self.slots = self.totals.pop(SLOTS, [1])
        self.resources = list(self.totals) if Feature.RUSAGE in features else []
        self.shared = draw_shared(self) if shared is None else shared
        self.ceilings: dict[str, int] = {}  # the lowest cap on each resource
        self.most_tasks = sum(self.slots)

    @classmethod
    def around(cls, workload: Workload, dice: Dice, features: Features) -> "Site":
        """The site of a workload that was made elsewhere, with its own names and scales."""
        site = cls(dice, features, workload.hosts, workload.queues, workload.shared)
        site.keep_within(workload.limits)
        site.mem_unit = max(1, min(site.totals.get(MEM, [0])) // 4)
        if specs := [job.spec for job in workload.jobs]:
            site.users = tuple(dict.fromkeys(spec.user for spec in specs))
            site.projects = tuple(dict.fromkeys(spec.project for spec in specs))
            site.epoch = min(spec.submit for spec in specs)
            site.step = min([job.runtime for job in workload.jobs if job.runtime] or [1])
        return site

    def keep_within(self, limits: Iterable[Limit]) -> None:
        """From now on, size requests so that these limits let most of them run alone."""
        for limit in limits:
            for name, cap in limit.max:
                if cap:
                    self.ceilings[name] = min(cap, self.ceilings.get(name, cap))
                if cap and name == SLOTS:
                    most = sum(min(cap, slots) for slots in self.slots) if limit.per_host else cap
                    self.most_tasks = min(most, self.most_tasks)

    def uses(self, feature: Feature, probability: float) -> bool:
        return self.dice.chance(probability) and feature in self.features

    def time(self, steps: int) -> int:
        return self.epoch + steps * self.step

    def repeat_delay(self, probability: float) -> int | None:
        """When a message comes again: at once, while it still matters, or long after."""
        if self.uses(Feature.REPEATS, probability):
            return self.step * self.dice.pick((0, 1, 2, 3, 5))
        return None

    def priority(self) -> int:
        return self.dice.pick((1, 2, -1, 0)) * (HUGE if self.large else 1)

    def portion(self, total: int) -> int:
        """An amount of which a few fit in `total`: often exactly, and sometimes by one too few."""
        dice = self.dice
        amount = total // dice.pick((2, 2, 1, 3, 4, 4)) or 1
        return dice.pick((amount,) * 16 + (amount + 1, amount - 1, 0))


def amounts(pairs: Iterable[tuple[str, int]]) -> Amounts:
    return tuple(sorted(pairs))


def draw_attributes(site: Site) -> dict[str, Value]:
    dice = site.dice
    attributes: dict[str, Value] = {SLOTS: dice.pick((2, 4, 1, 2, 3, 3, 4, 4, 4, 6))}
    if Feature.RUSAGE in site.features:
        if not dice.chance(0.05):
            attributes[MEM] = dice.pick((4, 8, 6, 12, 16, 7)) * site.mem_unit
        if dice.chance(0.6):
            attributes["gpu"] = dice.pick((1, 2, 2, 4, 3, 0))
    if Feature.SELECT in site.features:
        if dice.chance(0.7):
            attributes["ssd"] = dice.chance(0.7)
        if dice.chance(0.7):
            attributes["type"] = dice.pick(HOST_TYPES)
        if dice.chance(0.5):
            attributes["load"] = dice.pick(LOADS)
    return attributes


def draw_host(site: Site, name: str, attributes: dict[str, Value]) -> Host:
    return Host(name, tuple(sorted(attributes.items())), site.uses(Feature.CLOSE_HOST, 0.02))


def draw_hosts(site: Site) -> list[Host]:
    dice = site.dice
    count = dice.pick((1, 2, 2, 2, 3, 3, 3, 4, 4, 5))
    if dice.chance(0.07):
        count = dice.pick((6, 7, 0, 8, 9, 12))
    numbers = list(range(1, count + 1))
    if dice.chance(0.3):
        numbers = dice.some(numbers, count)  # the configured order is not the order of names
    hosts = []
    attributes: dict[str, Value] = {}
    for number in numbers:
        if not attributes or dice.chance(0.7):
            attributes = draw_attributes(site)
        hosts.append(draw_host(site, f"n{number}", attributes))
    return hosts


def draw_queues(site: Site) -> list[Queue]:
    if not site.uses(Feature.QUEUES, 0.75):
        return []
    dice = site.dice
    names = dice.pick((["fast"], ["fast"], ["fast", "slow"], [DEFAULT_QUEUE, "slow"]))
    return [Queue(name, site.priority(), site.uses(Feature.CLOSE_QUEUE, 0.03)) for name in names]


def draw_shared(site: Site) -> Amounts:
    if not site.uses(Feature.SHARED, 0.85):
        return ()
    dice = site.dice
    reported = {name for host in site.hosts for name, _ in host.attributes}
    names = [name for name in LICENCES if name not in reported][: dice.pick((1, 1, 2, 2, 2, 3))]
    return amounts((name, dice.pick((2, 1, 2, 3, 4, 6))) for name in names)
