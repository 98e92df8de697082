"""How soon `goto` arrives, and the debugger on large inputs.

`python -m benchmarks.debugger [SECTION ...]`.
"""

import argparse
import io
import re
import sys
import tempfile
import time
from collections import deque
from functools import partial
from pathlib import Path

from benchmarks.processes import SCHEDULER, XCE, cost_of, logs_folder, median_cost
from xce.core.core import Core
from xce.model.jobs import job_label
from xce.repl.commands import execute
from xce.repl.debugger import Debugger
from xce.repl.job_decisions import rank_of
from xce.repl.recording_file import opened_recording
from xce.repl.timeline import Timeline
from xce.wire.reader import RecordingReader

_ROUNDS = 1000


def goto(scratch: Path) -> None:
    """The furthest that `goto` ever replays is to the last round before a snapshot."""
    path = _whole_ricc(scratch)
    full_s = cost_of(*SCHEDULER, "-s", path).cpu_s
    with opened_recording(path) as open_recording:
        snapshots = RecordingReader(open_recording(), str(path)).snapshots()
        timeline = Timeline(open_recording, str(path))
        spent = {}
        for target in [sys.maxsize, *(frame.round for frame in snapshots[:0:-1])]:
            began = time.process_time()
            deque(timeline.travel(target), maxlen=0)
            spent[timeline.core.round + 1] = time.process_time() - began
    ranked = sorted(spent, key=spent.__getitem__)
    print(
        f"A full replay takes {full_s:.1f} s. There are {len(spent)} stretches between snapshots."
    )
    print("| End of | round | in the debugger | share (target: under 2%) | with start-up | share |")
    for name, target in (
        ("the median stretch", ranked[len(ranked) // 2]),
        *(("one of the 3 slowest", target) for target in ranked[-3:]),
    ):
        runs = [cost_of(*SCHEDULER, "-i", "-s", path, "--goto", target) for _ in range(5)]
        cells = (f"{s:.2f} s | {s / full_s:.2%}" for s in (spent[target], median_cost(runs).cpu_s))
        print(f"| {name} | {target:,} | {' | '.join(cells)} |")


def trace(scratch: Path) -> None:
    path = _recorded(_uneven_workload(scratch, 1024, _ROUNDS), scratch)
    print("| Level | traces | longest (at most 200 lines) | store (at most 64 MiB) | CPU | peak |")
    for level in "summary", "full":
        script = f"trace on 1 {level}\nstep {_ROUNDS}\ntrace status\n"
        cost = cost_of(*SCHEDULER, "-i", "-s", path, stdin=script)
        traces = re.findall(r"(?m)(?:^    .*\n)+", cost.output)
        if sum("outcome: PEND" in each for each in traces) != _ROUNDS:
            raise SystemExit(f"job 1 did not pend for {_ROUNDS} rounds")
        longest = max(each.count("\n") for each in traces)
        stored = re.findall(r"stored in (\S+)", cost.output)[-1]
        print(
            f"| {level} | {len(traces):,} | {longest} | {stored} MiB"
            f" | {cost.cpu_s:.2f} s | {cost.peak_mb:.0f} MB |"
        )


def commands(scratch: Path) -> None:
    ricc = _whole_ricc(scratch)
    with ricc.open("rb") as stream:
        snapshots = RecordingReader(stream, str(ricc)).snapshots()
        busiest = max(snapshots, key=lambda frame: len(frame.load().jobs)).round + 1
    wide = _recorded(_uneven_workload(scratch, 100_000, 30), scratch)
    for path, target in (ricc, busiest), (wide, 25):
        timeline = Timeline(partial(io.BytesIO, path.read_bytes()), str(path))
        debugger = Debugger(timeline, None)
        deque(timeline.travel(target), maxlen=0)
        core, job = timeline.core, _last_pending(timeline.core)
        print(
            f"| {len(core.table.jobs):,} jobs on {len(core.cluster.hosts):,} hosts | ms | lines |"
        )
        for command in (
            *("step", f"why {job}", f"info job {job}", "info job", "info worker", "info limit"),
            *("info queue", f"trace on full {job}; step", f"info trace {job}", "trace on; step"),
            f"trace off; break job {job} dispatch; break round {target + 200}; continue",
        ):
            began = time.process_time()
            blocks = (block for each in command.split(";") for block in execute(debugger, each))
            lines = sum(len(list(block)) for block in blocks)
            print(f"| `{command}` | {(time.process_time() - began) * 1000:.0f} | {lines:,} |")


def _last_pending(core: Core) -> str:
    return job_label(max((each.pending[-1] for each in core.picker.classes()), key=rank_of).id)


def _whole_ricc(scratch: Path) -> Path:
    return _recorded(logs_folder() / "logs" / "RICC-2010-2.swf.gz", scratch, "--hosts", "1024x8")


def _recorded(source: Path, scratch: Path, *options: str) -> Path:
    path = scratch / f"{source.name}.replay"
    if not path.exists():
        cost_of(*XCE, "run", source, *options, "--record", path)
    return path


def _uneven_workload(scratch: Path, hosts: int, rounds: int) -> Path:
    """Job 1 never fits, and in each round another job takes an odd amount of uneven hosts."""
    size = hosts // 256
    lines = ["format = 1", "shared = { lic = 900 }"]
    lines += (
        f'[[hosts]]\nname = "n[{group * size + 1}-{(group + 1) * size}]"\n'
        f"slots = {4 + group % 13}\nmem = {8000 + 61 * group}"
        for group in range(256)
    )
    lines += (
        '[[limits]]\nname = "each"\nper_host = ["all"]\nper_user = ["all"]\nmax = { slots = 12 }',
        f'[[jobs]]\nid = 1\ntasks = {hosts * 11}\nresreq = "rusage[mem=900/task]"',
    )
    lines += (
        f'[[jobs]]\nid = {at + 2}\nsubmit = {at}\nruntime = 600\nuser = "u{at % 7}"\n'
        f'tasks = {1 + at % 23}\nresreq = "rusage[mem={500 + at * 37 % 7000},lic=1]"'
        for at in range(rounds)
    )
    path = scratch / f"uneven-{hosts}.toml"
    path.write_text("\n".join(lines))
    return path


def main() -> None:
    sections = {section.__name__: section for section in (goto, trace, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    chosen = parser.parse_args().sections or sections
    if unknown := set(chosen) - set(sections):
        parser.error(f"there is no section {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in chosen:
            sections[name](Path(scratch))
            print(flush=True)


if __name__ == "__main__":
    main()
