"""Our commands beside AccaSim and beside themselves, as whole processes.

`python -m benchmarks.speed [SECTION ...]`; the `peer` section needs the `bench` extra.
"""

import argparse
import gzip
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.processes import SCHEDULER, XCE, Cost, cost_of, logs_folder, median_cost

# Slice, cluster, jobs, and the targets for `run` and `check` in multiples of AccaSim's speed.
SLICES = (
    ("KTH-SP2-10k", "100x1", 10_000, 8, 1.5),
    ("RICC-10k", "1024x8", 10_000, 30, 6),
    ("Curie-5k", "5040x16", 5_000, 65, 12),
)
RELEASE = "7689f1b"  # the first, whose default run sets the budget of ours
RICC_JOBS = 447_794
SCALES = {"hosts": 10_000, "pending jobs": 10_000, "limits": 100, "array elements": 10_000}
CLASS_SCALES = {"classes": 2_000, "varied classes": 2_000, "selects": 1_000}
POLICY_SCALES = {
    "running jobs, with many preemptions": 1_000,
    "running jobs, with one wide preemption": 1_000,
    "hosts, half of them removed": 1_000,
    "dependencies in a chain": 10_000,
    "dependencies on one job": 10_000,
    "dependencies of one job": 10_000,
}
RECORDED_SCALES = {"classes": 200, "varied classes": 200, "hosts in one round": 10_000}
_MEMORY_FIELDS = 6, 9


def peer(scratch: Path, repeats: int) -> None:
    print("| Slice | AccaSim | `xce run` | ratio (target) | `xce check` | ratio (target) |")
    for name, hosts, jobs, run_target, check_target in SLICES:
        log = logs_folder() / "expected" / f"{name}.swf.gz"
        accasim = sys.executable, Path(__file__).with_name("accasim_peer.py")
        prepared = _without_memory(log, scratch)
        theirs, runs, checks = [], [], []
        for _ in range(repeats):
            theirs.append(cost_of(*accasim, prepared, *hosts.split("x"), scratch))
            runs += [cost_of(*XCE, "run", log, "--hosts", hosts) for _ in range(3)]
            checks.append(_check(scratch, log, "--hosts", hosts))
        if f"dispatched {jobs}" not in theirs[0].output:
            raise SystemExit(f"AccaSim did not run all of {name}:\n{theirs[0].output}")
        base, run, check = (median_cost(costs).cpu_s for costs in (theirs, runs, checks))
        print(
            f"| {name} | {base:.2f} s | {run:.2f} s | {base / run:.1f} ({run_target})"
            f" | {check:.2f} s | {base / check:.1f} ({check_target}) |"
        )


def whole_log(scratch: Path, repeats: int) -> None:
    part = logs_folder() / "expected" / "RICC-10k.swf.gz"
    whole = logs_folder() / "logs" / "RICC-2010-2.swf.gz"
    print("| Command | RICC-10k | whole log | share of the per-job rate | peak memory |")
    for command in ("run",), ("check", "--out", scratch):
        arguments = "--hosts", "1024x8"
        small = median_cost([cost_of(*XCE, *command, part, *arguments) for _ in range(repeats)])
        large = cost_of(*XCE, *command, whole, *arguments)
        share = (RICC_JOBS / large.cpu_s) / (10_000 / small.cpu_s)
        print(
            f"| `xce {command[0]}` | {small.cpu_s:.2f} s | {large.cpu_s:.1f} s | {share:.0%}"
            f" | {large.peak_mb:.0f} MB |"
        )


def scaling(scratch: Path, repeats: int) -> None:
    print("| Ten times the | from | command | time | ratio | memory | ratio |")
    for kind, size in SCALES.items():
        files = [_synthetic(kind, count, scratch) for count in (size, 10 * size)]
        for command in ("run",), ("check", "--out", scratch):
            small, large = (cost_of(*XCE, *command, file) for file in files)
            print(
                f"| {kind} | {size:,} | `{command[0]}`"
                f" | {small.cpu_s:.1f} to {large.cpu_s:.1f} s | {large.cpu_s / small.cpu_s:.1f}"
                f" | {small.peak_mb:.0f} to {large.peak_mb:.0f} MB"
                f" | {large.peak_mb / small.peak_mb:.1f} |"
            )


def classes(scratch: Path, repeats: int) -> None:
    _growth(CLASS_SCALES, 15, scratch, repeats)


def policy(scratch: Path, repeats: int) -> None:
    _growth(POLICY_SCALES, 12, scratch, repeats)


def _growth(scales: dict[str, int], target: int, scratch: Path, repeats: int) -> None:
    print(f"| Ten times the | from | `xce run` | ratio (target: {target}) |")
    for kind, size in scales.items():
        files = [_synthetic(kind, count, scratch) for count in (size, 10 * size)]
        small, large = (
            median_cost([cost_of(*XCE, "run", file) for _ in range(repeats)]).cpu_s
            for file in files
        )
        print(f"| {kind} | {size:,} | {small:.2f} to {large:.2f} s | {large / small:.1f} |")


def recordings(scratch: Path, repeats: int) -> None:
    print("| Ten times the | from | `xce run --record` | size | ratio |")
    for kind, size in RECORDED_SCALES.items():
        seconds, sizes = [], []
        for count in size, 10 * size:
            file, out = _synthetic(kind, count, scratch), scratch / f"{kind}-{count}.replay"
            seconds.append(cost_of(*XCE, "run", file, "--record", out).cpu_s)
            sizes.append(out.stat().st_size / 1e6)
        print(
            f"| {kind} | {size:,} | {seconds[0]:.1f} to {seconds[1]:.1f} s"
            f" | {sizes[0]:.2f} to {sizes[1]:.2f} MB | {sizes[1] / sizes[0]:.1f} |"
        )


def default_run(scratch: Path, repeats: int) -> None:
    archive = scratch / "release.tar"
    cost_of("git", "-C", Path(__file__).parents[1], "archive", "-o", archive, RELEASE)
    shutil.unpack_archive(archive, scratch / RELEASE)
    print(f"| Seed | `xce check` at {RELEASE} | now | ratio (target: 1) |")
    for seed in range(1, repeats + 1):
        arguments = "--seed", seed, "--workers", 1
        with chdir(scratch / RELEASE):  # where `python -m` finds the release's packages first
            then = _check(scratch, *arguments).cpu_s
        now = _check(scratch, *arguments).cpu_s
        print(f"| {seed} | {then:.1f} s | {now:.1f} s | {now / then:.2f} |")


def workers(scratch: Path, repeats: int) -> None:
    examples = 4_000
    one, two = (
        examples / _check(scratch, "--examples", examples, "--seed", 1, "--workers", n).wall_s
        for n in (1, 2)
    )
    print(f"workloads a second: {one:.0f} on one worker, {two:.0f} on two, ratio {two / one:.2f}")


def commands(scratch: Path, repeats: int) -> None:
    logs = logs_folder() / "logs"
    kth = logs / "KTH-SP2.swf.gz"
    fault = "--fault", "sim-skips-accounting"

    def show(label: str, *command: object, expect: tuple[int, ...] = (0,)) -> None:
        cost = cost_of(*command, expect=expect)
        print(f"| {label} | {cost.cpu_s:.2f} s | {cost.peak_mb:.0f} MB |")

    print("| Command | time | peak memory |")
    show("`xce --help`", *XCE, "--help")
    show("`xce check --help`", *XCE, "check", "--help")
    show("`xce check --fault`", *XCE, "check", *fault, "--out", scratch, expect=(1,))
    show("`xce corpus check`", *XCE, "corpus", "check")
    for source in logs / "slurm-run" / "sacct_rich.psv", kth:
        for suffix in ".toml", ".replay":
            out = scratch / f"imported{suffix}"
            label = f"`xce import {source.name}` to `{suffix}`"
            show(label, *XCE, "import", source, "--hosts", "100x8", "-o", out)
    for jobs in 100, 10_000:
        file, recording = _synthetic("jobs", jobs, scratch), scratch / "mixed.replay"
        size = f", {jobs:,} mixed jobs"
        show(f"`xce run`{size}", *XCE, "run", file)
        show(f"`xce run --record`{size}", *XCE, "run", file, "--record", recording)
        show(f"`--sim-verify`{size}", *SCHEDULER, "-s", recording, "--sim-verify")
        show(f"`xce check`{size}", *XCE, "check", file, "--out", scratch)
        small = scratch / "small.toml"
        show(f"`xce shrink`{size}", *XCE, "shrink", file, *fault, "-o", small, expect=(0, 1))
        show(f"`xce report`{size}", *XCE, "report", recording, "-o", scratch / "page.html")


def _check(scratch: Path, *arguments: object) -> Cost:
    return cost_of(*XCE, "check", "--out", scratch, *arguments)


def _synthetic(kind: str, size: int, scratch: Path) -> Path:
    # In its own process, because a child's peak memory starts from its parent's.
    file = scratch / f"{kind}-{size}.toml"
    cost_of(sys.executable, "-m", "benchmarks.synthetic", kind, size, file)
    return file


def _without_memory(log: Path, scratch: Path) -> Path:
    """AccaSim would schedule by memory too."""
    with gzip.open(log, "rt") as stream:
        rows = [line.split() for line in stream]
    blanked = (["-1" if at in _MEMORY_FIELDS else f for at, f in enumerate(row)] for row in rows)
    prepared = scratch / log.stem
    prepared.write_text("".join(" ".join(row) + "\n" for row in blanked))
    return prepared


SECTIONS = {
    f.__name__: f
    for f in (peer, whole_log, scaling, classes, policy, recordings, default_run, workers, commands)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--repeats", type=int, default=3, help="runs to take a median of")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    for section in args.sections or SECTIONS:
        print(f"\n## {section}")
        with tempfile.TemporaryDirectory() as folder:
            SECTIONS[section](Path(folder), args.repeats)
        sys.stdout.flush()
