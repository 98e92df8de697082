"""Time to a shrunk counterexample: ours beside an ordinary Hypothesis state machine's.

`python -m benchmarks.baseline [FAULT ...] [--seeds N] [--timeout SECONDS]`

Both sides check the same property with the same fault planted, without the corpus. Times are CPU
seconds. "Whole process" adds start-up: ours is `xce check`, with its report, files and page, and
the peer's is a bare script, without pytest.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.contestant import SEARCHING, SHRINKING, SHRUNK, Go
from benchmarks.processes import XCE, cost_of
from harness.faults.catalogue import all_faults, fault_named
from harness.faults.planting import Fault


class Match(NamedTuple):
    fault: str
    seed: int
    ours: Go
    peer: Go
    our_process_s: float
    peer_process_s: float

    @property
    def ratio(self) -> float:
        return self.peer.cpu_s / self.ours.cpu_s

    @property
    def process_ratio(self) -> float:
        return self.peer_process_s / self.our_process_s

    def row(self) -> str:
        over = "" if self.peer.stage == SHRUNK else ">"
        cells = (
            self.fault,
            self.seed,
            f"{self.ours.cpu_s:.2f}",
            f"{over}{self.peer.cpu_s:.2f}" + f" ({self.peer.stage})" * bool(over),
            f"{over}{self.ratio:.1f}",
            f"{self.our_process_s:.2f}",
            f"{over}{self.peer_process_s:.2f}",
            f"{over}{self.process_ratio:.1f}",
            f"{self.ours.jobs} / {'-' if self.peer.jobs is None else self.peer.jobs}",
        )
        return f"| {' | '.join(map(str, cells))} |"


def play(fault: Fault, seed: int, timeout: float) -> Match:
    contestant = sys.executable, "-m", "benchmarks.contestant"
    costs = [cost_of(*contestant, side, fault.name, seed, timeout) for side in ("ours", "peer")]
    ours, peer = (Go(*json.loads(cost.output.splitlines()[-1])) for cost in costs)
    if ours.stage != SHRUNK:
        raise SystemExit(f"we missed {fault.name} on seed {seed}")
    with tempfile.TemporaryDirectory() as out:
        subject = "--fault", fault.name, "--property", fault.caught_by
        search = "--seed", seed, "--no-variations", "--workers", 1, "--out", out
        command = cost_of(*XCE, "check", *subject, *search, expect=(1,))
    return Match(fault.name, seed, ours, peer, command.cpu_s, costs[1].cpu_s)


def summary(matches: Sequence[Match]) -> list[str]:
    finished = [match for match in matches if match.peer.stage == SHRUNK]
    lines = _means(f"Where the peer finished ({len(finished)} of {len(matches)})", finished)
    if len(finished) < len(matches):
        for stage in SEARCHING, SHRINKING:
            if late := [f"{m.fault} ({m.seed})" for m in matches if m.peer.stage == stage]:
                lines.append(f"The peer timed out while {stage} ({len(late)}): {', '.join(late)}")
        lines += _means("With each time-out counted as a finish, so at least", matches)
    return lines


def _means(title: str, matches: Sequence[Match]) -> list[str]:
    lines = [f"{title}:"]
    for label, ratios in (
        ("without start-up", [(match.ratio, match.fault) for match in matches]),
        ("whole process", [(match.process_ratio, match.fault) for match in matches]),
    ):
        if ratios:
            mean, (least, fault) = geometric_mean(ratio for ratio, _ in ratios), min(ratios)
            lines.append(f"  {label}: geometric mean {mean:.1f}, least {least:.1f} ({fault})")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT")
    parser.add_argument("--seeds", type=int, default=1, metavar="N")
    parser.add_argument("--timeout", type=float, default=20, metavar="SECONDS")
    args = parser.parse_args()
    print("| Fault | Seed | Ours | Peer | Ratio | Whole process | Peer | Ratio | Jobs |")
    print("|---" * 9 + "|")
    matches = []
    for fault in list(map(fault_named, args.faults)) or all_faults():
        for seed in range(1, args.seeds + 1):
            matches.append(play(fault, seed, args.timeout))
            print(matches[-1].row(), flush=True)
    print("", *summary(matches), sep="\n")


if __name__ == "__main__":
    main()
