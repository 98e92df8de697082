"""The `xce` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import gc
import sys
from collections.abc import Sequence
from importlib import import_module

from xce.command import run_command

COMMANDS = {
    "check": "check generated workloads, or the given workloads, recordings and logs",
    "shrink": "reduce a failing workload or recording to a minimal one",
    "run": "schedule a workload or log and say what happened",
    "import": "turn a log or capture into a workload or a recording",
    "faults": "measure how soon each planted fault is found, and how small it shrinks",
    "corpus": "list, add to, check, accept or minimize a corpus",
    "report": "draw a workload or recording as one HTML page",
    "debug": "replay a recording in the debugger, with a planted fault if one is named",
    "play": "play a workload against a scheduler daemon",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv` it has the process to itself."""
    if argv is not None:
        return run_command("xce", lambda: _run(argv))
    # Imports make no garbage, and none matters at exit. Looking for it slows a short run.
    gc.set_threshold(50_000)
    status = main(sys.argv[1:])
    gc.freeze()
    return status


def _run(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="xce",
        description="Check that a scheduler's replay equals its live run.",
        epilog="exit status: 0 all agree, 1 a finding, 2 bad input or usage, 3 inconclusive",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in words[:1]:
            module = import_module(f"harness.commands.{name}_command")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    args = parser.parse_args(words)
    status: int = args.run(args)
    return status
