"""How large a workload is, and how small the scheduler's own thresholds are beside it."""

from attrs import frozen

from strategies.draw.source import ByteSource
from xce.model.tuning import Tuning

COSTLY = 140  # past this many of one thing, whatever multiplies their cost is kept down
_DIMENSIONS = (
    *(("hosts", "jobs"), ("jobs", "classes"), ("rounds",), ("hosts",), ("rules",)),
    *(("jobs",), ("terms",), ("hosts", "jobs", "classes")),
)
_MOST = {"rules": 300, "terms": 300}
_BESIDE = "hosts", "jobs", "rules", "terms"
_FEW, _MOST_BESIDE = 9, 1200


@frozen
class Scale:
    """How many a workload has of each thing, besides the usual few. Most have none besides."""

    hosts: int = 0
    jobs: int = 0
    rounds: int = 0
    rules: int = 0  # limits, queues or shared resources
    terms: int = 0  # of one request
    depth: int = 1  # each host is as large as this many usual ones
    has_classes: bool = False  # each of the many jobs is a class of its own

    @property
    def size(self) -> int:
        return max(self.hosts, self.jobs, self.rounds, self.rules, self.terms)

    @property
    def breadth(self) -> int:
        """The whole cluster is as large as this many usual ones."""
        return max(1, self.hosts // 3) * self.depth


def draw_scale(source: ByteSource, size: int, turn: int | None = None) -> Scale:
    """One or two dimensions pass `size`, and others may grow a little beside them.

    Workloads whose `turn`s follow each other have different ones, so that a few cover them all.
    """
    if not size:
        return Scale()
    count = size + 3 + source.below(min(size, 40))
    drawn = source.below(len(_DIMENSIONS))
    large = _DIMENSIONS[drawn if turn is None else turn % len(_DIMENSIONS)]
    # Each host, rule and term is looked at for each job and round, so their costs multiply.
    beside = min(count, max(_FEW, _MOST_BESIDE // count))
    counts = {name: beside for name in _BESIDE if source.chance(0.15) and size < COSTLY}
    counts |= {name: min(count, _MOST.get(name, count)) for name in large if name != "classes"}
    is_deep = "hosts" not in large and source.chance(0.8 if "jobs" in large else 0.3)
    depth = count // source.pick((2, 2, 4, 12)) + 1 if is_deep else 1
    return Scale(**counts, depth=depth, has_classes="classes" in large)


def draw_tuning(source: ByteSource, scale: Scale) -> Tuning:
    """Thresholds so low that a few jobs pass them."""
    share = source.pick((0.3, 0.5, 0.9))
    small = {
        name: source.pick((1, 0, 1, 2, 2, 3, 4))
        for name in Tuning.__match_args__
        # An index of the classes is another way to run every round.
        if source.chance(max(share, 0.75) if name == "many_classes" else share)
    }
    if "many_classes" in small:
        small["many_classes"] //= 2
    if "host_block" in small:
        small["host_block"] += 1
    if "bitmap_bytes" in small:
        small["bitmap_bytes"] //= 3
    if "kept_part_bytes" in small:
        small["kept_part_bytes"] *= 250
    # Each snapshot costs the properties a replay.
    if small.pop("snapshot_rounds", 0) > 1:
        small["snapshot_rounds"] = source.between(1, 9) + scale.size // 2
    return Tuning(**small)
