"""Which workloads a search checks. Each depends on nothing but the seed and its number."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

from harness.options import new_seed
from strategies.decoder import seeded_workload
from strategies.features import Features
from xce.workload.values import Workload

DEFAULT_EXAMPLES = 1000

_PER_VARIATION = 11  # a prime, so that no usual number of shards leaves them all to one


class Drawn(NamedTuple):
    workload: Workload
    origin: str
    is_variation: bool = False


class Plan(NamedTuple):
    seed: int
    examples: int | None = DEFAULT_EXAMPLES  # of all shards together
    seconds: float | None = None
    shard: tuple[int, int] = (1, 1)
    workers: int = 1
    variations: bool = True  # of corpus entries, as a share of the workloads
    corpus: Path | None = None
    keep_going: bool = False  # after a failure, to look for other kinds

    def indexes(self) -> range:
        number, shards = self.shard
        return range(number - 1, min(self.examples or sys.maxsize, sys.maxsize), shards)

    def part(self, number: int, parts: int) -> "Plan":
        """One of several plans that share this one's workloads out among them."""
        own, shards = self.shard
        return self._replace(shard=(own + shards * (number - 1), shards * parts))

    def draw(self, index: int, features: Features) -> Drawn:
        origin = f"workload {index + 1} of seed {self.seed}"
        if self.variations and (index + 1) % _PER_VARIATION == 0:
            from harness.corpus.variations import varied_workload

            if varied := varied_workload(self.seed, index, features, self.corpus):
                return Drawn(varied[1], f"{origin}, a variation of {varied[0]}", True)
        return Drawn(seeded_workload(self.seed, index, features), origin)


def plan_from(options: Namespace, prefix: str = "", examples: int = DEFAULT_EXAMPLES) -> Plan:
    """From the options of `add_search_options`. A budget that was asked for is spent in full."""

    def value(name: str) -> Any:
        return getattr(options, prefix.replace("-", "_") + name)

    corpus = None if value("corpus") is None else Path(value("corpus"))
    if corpus:
        from harness.corpus.index import read_corpus

        read_corpus(corpus)  # so that a mistake shows at once
    has_budget = bool(value("examples") or value("time"))
    return Plan(
        seed=new_seed() if value("seed") is None else value("seed"),
        examples=value("examples") if has_budget else examples,
        seconds=value("time"),
        shard=value("shard") or (1, 1),
        variations=not value("no_variations"),
        corpus=corpus,
        keep_going=has_budget,
    )
