"""`xce debug`: the scheduler's debugger, on a scheduler that may have a planted fault."""

import argparse
import math
from functools import partial
from pathlib import Path

from harness.faults.catalogue import fault_named
from xce.cli import add_debugger_options
from xce.repl.main import debug
from xce.repl.timeline import Timeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a recording")
    parser.add_argument("--fault", metavar="NAME", help="plant a fault from `xce faults --list`")
    add_debugger_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.fault:
        return debug(args.file, goto=args.goto, commands=args.execute)
    build = fault_named(args.fault).build()
    # A fault's damage may be in state that no snapshot holds, so every replay is from the start.
    faulty = partial(
        Timeline, make_core=build.sim_core, driver=build.sim_driver, least_saving=math.inf
    )
    with build.planted:
        return debug(args.file, goto=args.goto, commands=args.execute, make_timeline=faulty)
