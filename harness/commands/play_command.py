"""`xce play`: be the controller of a scheduler daemon."""

import argparse
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

from attrs import evolve

from harness.options import add_source_arguments, source_from
from xce.command import Exit
from xce.controller.controller import Controller, play
from xce.controller.remote import RemoteScheduler
from xce.model.formatting import count_text, printable
from xce.wire.messages import check_speed
from xce.workload.notes import cuts_in

_STARTUP_SECONDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a workload, log or recording")
    add_source_arguments(parser)
    parser.add_argument(
        "--socket",
        type=Path,
        required=True,
        metavar="PATH",
        help="where `xce_scheduler --controller PATH` listens",
    )
    parser.add_argument(
        "--speed",
        type=float,
        default=1.0,
        metavar="N",
        help="seconds of the workload for each second of the wall clock (default 1)",
    )


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    check_speed(args.speed)
    workload, notes = source_from(args).load()
    for note in notes:
        print(printable(note), file=sys.stderr)
    states: Counter[str] = Counter()
    controller = Controller(workload, lambda run: states.update([str(run.ending)]))
    # Nothing happens before the first event, so the clock starts there.
    initial = evolve(controller.initial, time=controller.next_time() or 0)
    with closing(RemoteScheduler(args.socket, _STARTUP_SECONDS)) as scheduler:
        scheduler.hello(initial, args.speed)
        progress = tqdm(play(controller, scheduler), unit=" rounds", leave=False, disable=None)
        rounds = sum(1 for _ in progress)
    states.update("running" if run.running else "pending" for run in controller.runs.values())
    counts = (f"{count:,} {state}" for state, count in sorted(states.items()))
    print(count_text(rounds, "round"), count_text(states.total(), "job"), *counts, sep=", ")
    return Exit.INCONCLUSIVE if cuts_in(notes) else Exit.AGREE
