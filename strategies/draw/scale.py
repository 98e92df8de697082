"""How large a workload is, and how small the scheduler's own thresholds are beside it."""

from attrs import frozen

from strategies.draw.source import ByteSource
from xce.model.tuning import Tuning

COSTLY = 140  # past this many of one thing, whatever multiplies their cost is kept down
_FEW_RULES, _MOST_RULES = 9, 300


@frozen
class Scale:
    """How many a workload has of each thing, besides the usual few. Most have none besides."""

    hosts: int = 0
    jobs: int = 0
    rounds: int = 0
    rules: int = 0  # limits, queues or shared resources
    terms: int = 0  # of one request
    depth: int = 1  # each host is as large as this many usual ones

    @property
    def size(self) -> int:
        return max(self.hosts, self.jobs, self.rounds, self.rules, self.terms)

    @property
    def breadth(self) -> int:
        """The whole cluster is as large as this many usual ones."""
        return max(1, self.hosts // 3) * self.depth


def draw_scale(source: ByteSource, size: int) -> Scale:
    """One or more dimensions pass `size`. Hosts and jobs mostly do so together."""
    if not size:
        return Scale()
    count = size + 3 + source.below(min(size, 72))
    is_largest = size > _MOST_RULES  # a search can afford few of these, so each must count
    is_long = source.chance(0.2) and not is_largest
    is_wide, is_crowded = (source.chance(0.2 if is_long else 0.7) for _ in range(2))
    is_wide |= is_largest
    has_rules, has_terms = (source.chance(0.25) and not is_long for _ in range(2))
    if not (is_long or is_wide or has_rules or has_terms):
        is_crowded = True
    fewer = min(count, _MOST_RULES)
    if count > COSTLY and (is_long or is_wide or is_crowded):
        fewer = COSTLY // 2
    # Each rule is looked up for each job and host.
    rules = min(fewer, max(_FEW_RULES, COSTLY**2 // count**2)) if is_crowded or is_wide else fewer
    is_deep = not is_wide and source.chance(0.7 if is_crowded else 0.3)
    return Scale(
        hosts=(fewer if is_long else count) * is_wide,
        jobs=(fewer if is_long else count) * is_crowded,
        rounds=count * is_long,
        rules=rules * has_rules,
        terms=fewer * has_terms,
        depth=count // source.pick((2, 4, 12)) + 1 if is_deep else 1,
    )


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
