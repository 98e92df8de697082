"""How many planted faults the corpus catches, and how many its captures do without help.

python -m benchmarks.corpus_faults [--corpus DIR] [--variations N] [--seed S]
"""

import argparse
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness.corpus.checking import EntryCheck
from harness.corpus.editing import save
from harness.corpus.index import Corpus, read_corpus
from harness.corpus.minimizing import catchers, checker_with, is_catch, replay_catches
from harness.corpus.variations import varied_workload
from harness.faults.catalogue import all_faults
from harness.faults.planting import Fault
from strategies.decoder import seeded_block

_COLUMNS = "corpus", "replayed", "captures", "variations"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path)
    parser.add_argument("--variations", type=int, default=1000, help="at most, for each fault")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    corpus = read_corpus(args.corpus)
    checks = [EntryCheck(corpus, entry) for entry in corpus.entries]
    captures = [check for check in checks if check.entry.is_recording]
    totals: Counter[str] = Counter()
    tries = []
    faults = all_faults()
    print(f"{'fault':36}", *(f"{name:>10}" for name in _COLUMNS))
    with TemporaryDirectory() as scratch:
        only_captures = Corpus(Path(scratch), tuple(check.entry for check in captures))
        save(only_captures, {check.entry.file: check.path for check in captures})
        for fault in faults:
            with checker_with(fault) as checker:
                replayed = any(replay_catches(checker, check) for check in captures)
            alone = bool(catchers(fault, captures, first_only=True))
            whole = alone or bool(catchers(fault, checks, first_only=True))
            needed = _variations_needed(fault, only_captures.folder, args.seed, args.variations)
            tries += [needed] if needed else []
            caught = whole, replayed, alone, alone or needed
            totals.update(name for name, hit in zip(_COLUMNS, caught, strict=True) if hit)
            cells = [*("yes" if hit else "-" for hit in caught[:3]), needed or "-"]
            print(f"{fault.name:36}", *(f"{cell:>10}" for cell in cells), flush=True)
    print(f"\nof {len(faults)} faults:")
    print(f"{totals['corpus']:4} are caught by the whole corpus")
    print(f"{totals['replayed']:4} by replaying the captures against their recorded decisions")
    print(f"{totals['captures']:4} by that, or by running the captures as workloads")
    print(f"{totals['variations']:4} by those, or by up to {args.variations:,} variations of them")
    if tries:
        print(f"{len(tries):4} by variations alone, after a median of {median(tries):g}")


def _variations_needed(fault: Fault, folder: Path, seed: int, most: int) -> int | None:
    with checker_with(fault) as checker:
        for index in range(most):
            varied = varied_workload(seeded_block(seed, index), seed, index, folder=folder)
            if varied and is_catch(checker.check(varied[1], fault.properties).finding):
                return index + 1
    return None


if __name__ == "__main__":
    main()
