"""`xce run`: schedule a workload in normal mode."""

import argparse
import gc
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from harness.options import add_source_arguments, source_from
from xce.command import Exit
from xce.files import Content, add_force_option, check_outputs, replacing
from xce.model.formatting import printable
from xce.normal.schedule import Schedule
from xce.workload.notes import cuts_in
from xce.workload.textfiles import collector_paused
from xce.workload.values import Workload

# Smaller runs are over sooner than a progress bar is imported.
_JOBS_WITH_PROGRESS = 20_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a workload, log or recording")
    add_source_arguments(parser)
    parser.add_argument("--record", type=Path, metavar="OUT.replay", help="write a recording")
    parser.add_argument("--jobs-csv", type=Path, metavar="OUT.csv", help="write a row for each job")
    add_force_option(parser.add_argument)


def run(args: argparse.Namespace) -> int:
    check_outputs([args.record, args.jobs_csv], source_from(args).files)
    with collector_paused(), ExitStack() as outputs:
        workload, notes = source_from(args).load()
        for note in notes:
            print(printable(note), file=sys.stderr)
        recording, table = (
            outputs.enter_context(replacing(path, content, args.force)) if path else None
            for path, content in [
                (args.record, Content.RECORDING),
                (args.jobs_csv, Content.JOB_TABLE),
            ]
        )
        schedule = schedule_of(workload, recording, keep_jobs=table is not None)
        if table:
            schedule.write_csv(table)
        gc.freeze()  # or the collector would walk all that the run made, now and again at exit
    print(*schedule.summary(), sep="\n")
    if schedule.errors:
        return Exit.FINDING
    return Exit.INCONCLUSIVE if cuts_in(notes) else Exit.AGREE


def schedule_of(workload: Workload, recording: BinaryIO | None, keep_jobs: bool) -> Schedule:
    schedule = Schedule(keep_jobs)
    rounds = schedule.rounds(workload, recording)
    if len(workload.jobs) >= _JOBS_WITH_PROGRESS and sys.stderr.isatty():
        from tqdm import tqdm

        rounds = iter(tqdm(rounds, unit=" rounds", leave=False))
    for core in rounds:
        for error in core.errors:
            schedule.errors += 1
            print(f"round {core.round}: {printable(error)}", file=sys.stderr)
    return schedule
