"""`python -m benchmarks.mutation`, from the top of the checkout. See docs/mutation.md."""

import argparse
import gc
import json
import sys
import tomllib
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from benchmarks.mutation.judge import SURVIVED, Judge
from benchmarks.mutation.mutants import Mutant, mutants_of, source_files
from harness.options import positive_count
from xce.files import replacing

EQUIVALENT, UNEXPLAINED = "equivalent", "unexplained"
GOAL = 0.95

_EXCLUSIONS = Path(__file__).with_name("exclusions.toml")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="part of a FILE:FUNCTION to keep to")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workloads", type=positive_count, default=600, metavar="N")
    parser.add_argument(
        "--kills", type=Path, metavar="FILE", help="keep kills here, and skip those already in it"
    )
    options = parser.parse_args()
    files = source_files()
    mutants = [each for file in files for each in mutants_of(file) if options.only in each.place]
    if not mutants:
        parser.error(f"no function matches {options.only!r}")
    kills: dict[str, str] = {}
    if options.kills and options.kills.exists():
        kills = json.loads(options.kills.read_text())

    judge = Judge(files, options.seed, options.workloads)
    gc.freeze()  # or each fork copies the heap
    tqdm.monitor_interval = 0  # its thread would not survive a fork
    try:
        for mutant in tqdm([each for each in mutants if _key(each) not in kills], disable=None):
            if (verdict := judge.verdict(mutant)) != SURVIVED:
                kills[_key(mutant)] = verdict
    finally:
        if options.kills:
            with replacing(options.kills) as stream:
                stream.write(json.dumps(kills, indent=0).encode())
    return report(mutants, kills)


def report(mutants: list[Mutant], kills: dict[str, str]) -> int:
    exclusions = tomllib.loads(_EXCLUSIONS.read_text())
    killers = Counter(kills[_key(each)] for each in mutants if _key(each) in kills)
    survivors: Counter[str] = Counter()
    for mutant in mutants:
        if _key(mutant) not in kills:
            kind = _kind_of(mutant, exclusions)
            survivors[kind] += 1
            if kind == UNEXPLAINED:
                print(_key(mutant))
    for title, counts in ("killed by", killers), ("survived:", survivors):
        for name, count in counts.most_common():
            print(f"{count:5} {title} {name}")
    killed = killers.total()
    equivalent = sum(count for kind, count in survivors.items() if kind.startswith(EQUIVALENT))
    for title, total in (
        ("all mutants", len(mutants)),
        ("those that are not equivalent", len(mutants) - equivalent),
        ("those that no exclusion covers", killed + survivors[UNEXPLAINED]),
    ):
        print(f"{killed:,} of {total:,} ({killed / max(total, 1):.1%}) killed of {title}")
    return int(killed < GOAL * (len(mutants) - equivalent))


def _kind_of(mutant: Mutant, exclusions: dict[str, dict[str, list[str]]]) -> str:
    for kind, functions in exclusions.items():
        if mutant.change in functions.get(mutant.place, ()):
            return kind
    return UNEXPLAINED


def _key(mutant: Mutant) -> str:
    return f"{mutant.place}: {mutant.change}"


if __name__ == "__main__":
    sys.exit(main())
