"""What `xce check --target` finds in schedulers that are not ours, and whom it wrongly accuses.

python -m benchmarks.zoo [--seeds N] [--first-seed S] [NAME ...]    the faults
python -m benchmarks.zoo --correct WORKLOADS [NAME ...]             the correct policies
"""

import argparse
import json
import sys
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from attrs import frozen

from benchmarks.zoo import forgetful, illegal, stuck
from benchmarks.zoo.correct import CORRECT
from harness import cli

FAULTS = tuple(
    target
    for module in (illegal, stuck, forgetful)
    for name, target in vars(module).items()
    if isinstance(target, type) and target.__module__ == module.__name__ and name[0] != "_"
)


@frozen
class Catch:
    kind: str  # the property and its rule
    workloads: int
    jobs: int  # once shrunk; an array counts as one


def check(target: type, seed: int, *options: str, keep: Path | None = None) -> dict[str, Any]:
    """The JSON result of the command. Its folder is new, as saved failures would be tried first."""
    name = f"{target.__module__}:{target.__name__}"
    with TemporaryDirectory() as scratch:
        out = keep / f"{target.__name__}-{seed}" if keep else scratch
        words = ["--target", name, "--seed", str(seed), "--out", str(out), "--workers", "1"]
        with redirect_stdout(StringIO()) as output, redirect_stderr(StringIO()) as errors:
            status = cli.main(["check", "--json", *words, *options])
    if status not in (0, 1, 3):
        raise SystemExit(f"{name}: exit {status}: {errors.getvalue()}")
    result: dict[str, Any] = json.loads(output.getvalue())
    return result


def catch(fault: type, seed: int, keep: Path | None = None) -> Catch | None:
    for failure in check(fault, seed, keep=keep)["failures"]:
        jobs = tomllib.loads(failure["workload"]).get("jobs", ())
        return Catch(failure["kind"], failure["examples"], len(jobs))
    return None


def hunt(faults: list[type], seeds: range, keep: Path | None) -> bool:
    """Print a row for each fault. True if each was found on every seed."""
    print(f"{'fault':30} found  workloads  jobs  by (workloads: median, most; jobs: median)")
    everything: list[Catch] = []
    always = 0
    for fault in faults:
        by_seed = {seed: catch(fault, seed, keep) for seed in seeds}
        catches = [one for one in by_seed.values() if one]
        everything += catches
        always += len(catches) == len(seeds)
        row = f"{fault.__name__:30} {len(catches):2}/{len(seeds):<2}"
        if catches:
            counts = [one.workloads for one in catches]
            row += f" {median(counts):5.0f} {max(counts):4} {median(c.jobs for c in catches):5g}  "
            row += "; ".join(sorted({one.kind for one in catches}))
        if missed := [str(seed) for seed, one in by_seed.items() if not one]:
            row += f"  MISSED on seed {', '.join(missed)}"
        print(row, flush=True)
    print(f"\n{always} of {len(faults)} faults are found on all {len(seeds)} seeds")
    if everything:
        counts, jobs = [c.workloads for c in everything], [c.jobs for c in everything]
        print(f"workloads to the first failure: median {median(counts):g}, at most {max(counts)}")
        print(f"jobs once shrunk: median {median(jobs):g}, at most {max(jobs)}")
    return always == len(faults)


def acquit(targets: list[type], seed: int, workloads: int, keep: Path | None) -> bool:
    """Print a row for each correct policy, and each false alarm. True if all of them passed."""
    passed = True
    for target in targets:
        result = check(target, seed, "--examples", str(workloads), keep=keep)
        passed &= result["status"] == 0
        counts = ", ".join(f"{result[key]:,} {key}" for key in ("workloads", "rounds", "jobs"))
        print(f"{target.__name__}: {result['verdict']}: {counts}", *result["doubts"], flush=True)
        for failure in result["failures"]:
            print(f"  {failure['kind']}: {failure['summary']}\n{failure['workload']}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a class (default: all)")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--correct", type=int, metavar="WORKLOADS")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="save the failures in a new folder"
    )
    args = parser.parse_args()
    known = {target.__name__: target for target in (CORRECT if args.correct else FAULTS)}
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"no such class: {', '.join(unknown)}")
    targets = [known[name] for name in args.names or known]
    if args.correct:
        return not acquit(targets, args.first_seed, args.correct, args.keep)
    return not hunt(targets, range(args.first_seed, args.first_seed + args.seeds), args.keep)


if __name__ == "__main__":
    sys.exit(main())
