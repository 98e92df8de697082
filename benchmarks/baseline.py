"""Time to find a fault and time to shrink it: ours beside an ordinary Hypothesis state machine's.

`python -m benchmarks.baseline [FAULT ...] [--seeds N] [--timeout SECONDS] [--batch FILE]`

Both sides check the same property with the same fault planted, without the corpus. Times are CPU
seconds. "With our shrinker" gives the state machine's first failure to our shrinker, which leaves
only the difference between the generators.

"Whole process" adds start-up: ours is `xce check`, with its report, files and page, and
the peer's is a bare script, without pytest.

With `--batch FILE`, both search for each of its bugs with the default properties, and neither
shrinks. A search that finds nothing counts at the time-out, on either side.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

from benchmarks.contestant import SEARCHING, SHRINKING, SHRUNK, Go
from benchmarks.processes import XCE, cost_of
from harness.faults.catalogue import all_faults, batch_faults, fault_named
from harness.faults.planting import Fault
from harness.targets.subject import Subject

SIDES = "ours", "peer"
FIND, SHRINK, BOTH = "find", "shrink", "find and shrink"
OUR_SHRINKER, PROCESS = "both, the peer with our shrinker", "whole process"
MEASURES = FIND, SHRINK, BOTH, OUR_SHRINKER, PROCESS


class Match(NamedTuple):
    fault: str
    seed: int
    ours: Go
    peer: Go
    our_process_s: float
    peer_process_s: float

    def times(self) -> dict[str, tuple[float, float]]:
        """Ours and the peer's. A peer that found nothing had nothing to shrink."""
        ours, peer = self.ours, self.peer
        times = {
            FIND: (ours.find_s, peer.find_s),
            SHRINK: (ours.shrink_s, peer.shrink_s),
            BOTH: (ours.cpu_s, peer.cpu_s),
            OUR_SHRINKER: (ours.cpu_s, peer.find_s + peer.our_shrink_s),
            PROCESS: (self.our_process_s, self.peer_process_s),
        }
        if peer.stage == SEARCHING:
            del times[SHRINK]
        return times

    def row(self) -> str:
        times = self.times()
        pairs = ("{:.3f} / {:.3f}".format(*times[m]) if m in times else "-" for m in MEASURES)
        jobs = f"{self.ours.jobs} / {'-' if self.peer.jobs is None else self.peer.jobs}"
        return _row(self.fault, self.seed, *pairs, jobs, self.peer.stage)


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _heading(*cells: str) -> list[str]:
    return [_row(*cells), "|---" * len(cells) + "|"]


def play(fault: Fault, seed: int, timeout: float) -> Match:
    contestant = sys.executable, "-m", "benchmarks.contestant"
    costs = [cost_of(*contestant, side, fault.name, seed, timeout) for side in SIDES]
    ours, peer = (Go(*json.loads(cost.output.splitlines()[-1])) for cost in costs)
    if ours.stage != SHRUNK:
        raise SystemExit(f"we missed {fault.name} on seed {seed}")
    with tempfile.TemporaryDirectory() as out:
        subject = Subject(fault.name, properties=fault.properties).words()
        search = "--seed", seed, "--no-variations", "--workers", 1, "--out", out
        command = cost_of(*XCE, "check", *subject, *search, expect=(1,))
    return Match(fault.name, seed, ours, peer, command.cpu_s, costs[1].cpu_s - peer.our_shrink_s)


def summary(matches: Sequence[Match]) -> list[str]:
    """A time-out counts at its limit, so where there is one, a ratio is a lower bound."""
    lines = _heading("CPU time", "Our median", "Peer's", "Times as fast: geometric mean", "Least")
    for measure in MEASURES:
        if timed := [(*m.times()[measure], m.fault) for m in matches if measure in m.times()]:
            ratios = [(peer / ours, fault) for ours, peer, fault in timed]
            ours, peer = median(t[0] for t in timed), median(t[1] for t in timed)
            mean, least = geometric_mean(r for r, _ in ratios), "{:.1f} ({})".format(*min(ratios))
            lines.append(_row(measure, f"{ours:.3f} s", f"{peer:.3f} s", f"{mean:.1f}", least))
    for stage in SEARCHING, SHRINKING:
        if late := [f"{m.fault} ({m.seed})" for m in matches if m.peer.stage == stage]:
            count = f"{len(late)} of {len(matches)}"
            lines.append(f"The peer timed out while {stage} ({count}): {', '.join(late)}")
    return lines


def race(faults: Sequence[Fault], seeds: range, timeout: float) -> None:
    print(*_heading("Fault", "Seed", "Ours", "The peer"), sep="\n")
    pairs = []
    for seed, fault in product(seeds, faults):
        command = sys.executable, "-m", "benchmarks.contestant"
        costs = (cost_of(*command, side, fault.name, seed, timeout, FIND) for side in SIDES)
        pairs.append([Go(*json.loads(cost.output.splitlines()[-1])) for cost in costs])
        cells = (f"{go.find_s:.3f} s{' (missed)' * (go.stage == SEARCHING)}" for go in pairs[-1])
        print(_row(fault.name.rpartition(":")[2], seed, *cells), flush=True)
    for side, goes in zip(SIDES, zip(*pairs, strict=True), strict=True):
        found = sum(go.stage != SEARCHING for go in goes)
        print(
            f"{side}: {found} of {len(goes)} found, median {median(g.find_s for g in goes):.2f} s"
        )
    ratio = geometric_mean(peer.find_s / ours.find_s for ours, peer in pairs)
    print(f"Times as fast, as a geometric mean: {ratio:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT")
    parser.add_argument("--seeds", type=int, default=5, metavar="N")
    parser.add_argument("--timeout", type=float, default=20, metavar="SECONDS")
    parser.add_argument("--batch", type=Path, metavar="FILE")
    args = parser.parse_args()
    if args.batch:
        race(batch_faults(args.batch), range(1, args.seeds + 1), args.timeout)
        return
    print(*_heading("Fault", "Seed", *MEASURES, "Jobs", "The peer"), sep="\n")
    matches = []
    for fault in list(map(fault_named, args.faults)) or all_faults():
        for seed in range(1, args.seeds + 1):
            matches.append(play(fault, seed, args.timeout))
            print(matches[-1].row(), flush=True)
    print("", *summary(matches), sep="\n")


if __name__ == "__main__":
    main()
