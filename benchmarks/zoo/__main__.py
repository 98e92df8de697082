"""What `xce check --target` finds in schedulers that are not ours, and whom it wrongly accuses.

python -m benchmarks.zoo [--seeds N] [--first-seed S] [--shrink N] [NAME ...]    faults
python -m benchmarks.zoo --correct WORKLOADS [NAME ...]                          correct policies
"""

import argparse
import json
import sys
import tomllib
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from attrs import frozen

from benchmarks.zoo import forgetful, illegal, stuck
from benchmarks.zoo.correct import CORRECT
from harness import cli
from harness.check import search
from harness.check.checker import Checker
from harness.check.drawing import use_cache_folder
from harness.check.failure import Failure, Standing
from harness.options import add_search_options, plan_from
from harness.targets.subject import Subject
from xce.command import set_up_process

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
    jobs: int | None = None  # once shrunk; an array counts as one


def _name(target: type) -> str:
    return f"{target.__module__}:{target.__name__}"


def check(target: type, seed: int, *options: str, keep: Path | None = None) -> dict[str, Any]:
    """The JSON result of the command. Its folder is new, as saved failures would be tried first."""
    name = _name(target)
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


def unshrunk_catches(fault: type, seeds: range) -> Iterator[Catch | None]:
    """The command's own search, ended before it shrinks, which is most of its cost."""

    def as_found(checker: Checker, workload: Any, result: Any, origin: str, *_: Any) -> Failure:
        return Failure(workload, result.finding, b"", origin, Standing.FATAL)

    parser = argparse.ArgumentParser()
    add_search_options(parser.add_argument)
    use_cache_folder()
    subject = Subject(live=_name(fault), replay=_name(fault))
    with (
        set_up_process(),
        Checker(subject) as checker,
        patch.object(search, "investigate", as_found),
    ):
        for seed in seeds:
            plan = plan_from(parser.parse_args(["--seed", str(seed)]), is_outside=True)
            result = search.search(checker, plan)
            if result.interrupted:
                raise KeyboardInterrupt
            yield next((Catch(f.finding.kind, f.examples or 0) for f in result.failures), None)


def hunt(faults: list[type], seeds: range, shrink: int, keep: Path | None) -> bool:
    """Print a row for each fault. True if each was found on every seed."""
    print(f"{'fault':30} found  workloads  jobs  by (workloads: median, most; jobs: median)")
    everything: list[Catch] = []
    always = 0
    for fault in faults:
        tries = [catch(fault, seed, keep) for seed in seeds[:shrink]]
        tries += unshrunk_catches(fault, seeds[shrink:]) if seeds[shrink:] else ()
        by_seed = dict(zip(seeds, tries, strict=True))
        catches = [one for one in by_seed.values() if one]
        everything += catches
        always += len(catches) == len(seeds)
        row = f"{fault.__name__:30} {len(catches):2}/{len(seeds):<2}"
        if catches:
            counts = [one.workloads for one in catches]
            sizes = [one.jobs for one in catches if one.jobs is not None]
            row += f" {median(counts):5.0f} {max(counts):4} {median(sizes) if sizes else '-':>5}  "
            row += "; ".join(sorted({one.kind for one in catches}))
        if missed := [str(seed) for seed, one in by_seed.items() if not one]:
            row += f"  MISSED on seed {', '.join(missed)}"
        print(row, flush=True)
    print(f"\n{always} of {len(faults)} faults are found on all {len(seeds)} seeds")
    if counts := [one.workloads for one in everything]:
        print(f"workloads to the first failure: median {median(counts):g}, at most {max(counts)}")
    if jobs := [one.jobs for one in everything if one.jobs is not None]:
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
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="on the first N seeds")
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
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    return not hunt(targets, seeds, args.shrink, args.keep)


if __name__ == "__main__":
    sys.exit(main())
