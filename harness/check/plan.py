"""Which workloads a search checks, and how shards share them out.

Workloads are numbered from 0 and drawn in chunks of `CHUNK`. Each depends on nothing but the seed
and its number, so whoever checks it finds the same.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any, TypeAlias

from attrs import Factory, evolve, frozen

from harness.check.budget import left_out
from harness.check.checker import Checker
from harness.check.known import KnownFailures
from harness.check.result import Result
from strategies.features import Features
from xce.workload.values import Workload

DEFAULT_EXAMPLES = 1100
OUTSIDE_EXAMPLES = 1000  # for a scheduler that is not ours, where each costs more
CHUNK = 20  # workloads in one run of Hypothesis; a change alters what every seed gives

# The heavy tail: each size, the first workload that has it, and how far apart the others are.
# None comes before the search has spent about as much as it will cost.
_SIZES = (1024, 299, 400), (256, 89, 170), (64, 13, 60), (16, 6, 40)

Variations: TypeAlias = Callable[[bytes, int, int, Features], tuple[str, Workload] | None]
"""From a block, the seed and a workload's number: a corpus entry's name and a variation of it."""


def size_at(number: int, below: int | None = None) -> tuple[int, int]:
    """What this workload is to have more than, of hosts, jobs or the like, and its turn among
    those of that size. For most the size is 0.
    """
    for size, first, period in _SIZES:
        if number % period == first and (below is None or size < below):
            return size, number // period
    return 0, 0


@frozen
class Drawn:
    workload: Workload
    origin: str
    is_variation: bool = False
    number: int | None = None  # of one that we generated


@frozen
class SearchPlan:
    seed: int
    examples: int | None = DEFAULT_EXAMPLES  # of all shards together
    seconds: float | None = None
    shard: tuple[int, int] = (1, 1)
    workers: int = 1
    variations: Variations | None = None
    keep_going: bool = False  # after a failure, to look for other kinds
    shrinks: bool = True
    saved: Mapping[str, bytes] = Factory(dict)  # earlier failures' TOML by path, to try first
    known: KnownFailures = Factory(KnownFailures)  # as learnt with the checker that will search
    observability: Any = None  # Hypothesis's setting, in place of the profile's

    @property
    def size(self) -> int | None:
        """How many workloads this shard has, if they are counted."""
        return self.examples and len(self._numbers(self.examples))

    def chunks(self) -> Iterator[range]:
        """This shard's workload numbers. The first and last chunk may be parts of one."""
        if self.examples:
            own = self._numbers(self.examples)
            starts = range(own.start - own.start % CHUNK, own.stop, CHUNK) if own else ()
            return (range(max(n, own.start), min(n + CHUNK, own.stop)) for n in starts)
        number, shards = self.shard
        return (range(n, n + CHUNK) for n in count((number - 1) * CHUNK, shards * CHUNK))

    def check(
        self, checker: Checker, drawn: Drawn, hurry: float, *, may_wait: bool = True
    ) -> Result:
        """By the properties whose turn it is. The others count as having seen none of it."""
        spared = left_out(checker.subject, drawn.number, size_at(drawn.number or 0)[0])
        names = [name for name in checker.properties if name not in spared] if spared else ()
        result = self.known.check(checker, drawn.workload, names, may_wait=may_wait, hurry=hurry)
        result.sampled |= dict.fromkeys(spared, 0)
        return result

    def part(self, number: int, parts: int) -> "SearchPlan":
        """One of several plans that share this one's workloads out among them."""
        own, shards = self.shard
        index = (own - 1) * parts + number if self.examples else own + shards * (number - 1)
        return evolve(self, shard=(index, shards * parts))

    def _numbers(self, examples: int) -> range:
        number, shards = self.shard
        examples = min(examples, 1 << 62)  # so that the range has a length
        return range(-(-examples * (number - 1) // shards), -(-examples * number // shards))
