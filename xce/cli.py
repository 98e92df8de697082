"""The `xce_scheduler` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from xce.command import run_command
from xce.files import add_force_option


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="xce_scheduler",
        description="The XCE scheduler, live or replaying a recording.",
        epilog="exit status: 0 all agree, 1 a mismatch, 2 bad input or usage, 3 inconclusive",
    )
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument(
        "--controller", type=Path, metavar="SOCKET", help="normal mode: listen on this Unix socket"
    )
    mode.add_argument("-s", "--sim", type=Path, metavar="FILE", help="sim mode: replay this file")
    parser.add_argument("--record", type=Path, metavar="OUT.replay", help="record normal mode")
    parser.add_argument(
        "--sim-verify", action="store_true", help="report and fail on a mismatch with the recording"
    )
    parser.add_argument(
        "--sim-output", type=Path, metavar="FILE", help="write the sim's own recording"
    )
    add_force_option(parser.add_argument)
    parser.add_argument("-i", "--interactive", action="store_true", help="replay in the debugger")
    add_debugger_options(parser)
    parser.add_argument(
        "--decisions", action="store_true", help="print each decision that sim mode makes"
    )
    args = parser.parse_args(argv)
    if (args.goto is not None or args.execute) and not args.interactive:
        parser.error(f"{'-x' if args.execute else '--goto'} goes with -i")
    if args.decisions and (args.controller or args.interactive):
        parser.error("--decisions goes with --sim; in the debugger use `step`")
    if args.sim and args.record:
        parser.error("--record goes with --controller; in sim mode use --sim-output")
    if args.controller and (args.sim_verify or args.sim_output or args.interactive or args.force):
        parser.error("-i, --sim-verify, --sim-output and --force go with --sim")
    return run_command("xce_scheduler", lambda: _run(args))


def add_debugger_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--goto", type=int, metavar="ROUND", help="open the debugger just before this round"
    )
    parser.add_argument(
        "-x",
        "--execute",
        metavar="COMMAND",
        action="append",
        default=[],
        help="a command for the debugger to obey first; it may be given again",
    )


def _run(args: argparse.Namespace) -> int:
    if args.controller:
        from xce.normal.daemon import serve

        return serve(args.controller, args.record)
    if args.interactive:
        from xce.repl.main import debug

        return debug(
            args.sim, args.sim_verify, args.sim_output, args.goto, args.force, args.execute
        )
    from xce.sim.batch import simulate

    return simulate(args.sim, args.sim_verify, args.sim_output, args.force, args.decisions)


if __name__ == "__main__":
    sys.exit(main())
