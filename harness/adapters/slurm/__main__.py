"""The options of `--target "slurm ..."`."""

import argparse
import sys
from pathlib import Path

from harness.adapters.slurm.adapter import HELLO, Slurm
from harness.adapters.slurm.configuration import why_refused
from harness.adapters.slurm.installation import find_programs, why_unfit
from harness.adapters.slurm.isolation import Isolation
from harness.jsonl.serving import serve


def main() -> None:
    options = _parser().parse_args()
    if sys.platform != "linux":
        sys.exit("Slurm runs only on Linux")
    try:
        programs = find_programs(options.prefix)
    except LookupError as missing:
        sys.exit(str(missing))
    isolation = Isolation()
    if cause := why_unfit(programs, options.conf):
        sys.exit(cause)
    hello = dict(HELLO)
    hello["features"] = [name for name in hello["features"] if name not in options.without]
    hello["restarts"] = options.restart or hello["restarts"]
    hello["waives"] = options.waive
    if "restart" in options.without:
        del hello["restarts"]
    serve(lambda: Slurm(programs, isolation, options.conf, options.keep), hello)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("slurm", add_help=False, allow_abbrev=False)
    parser.add_argument("--prefix", type=Path, metavar="DIR")
    parser.add_argument("--conf", type=_setting, action="append", default=[], metavar="LINE")
    parser.add_argument("--restart", choices=HELLO["restarts"], action="append")
    parser.add_argument(
        "--without", choices=HELLO["features"], action="append", default=[], metavar="FEATURE"
    )
    parser.add_argument("--waive", action="append", default=[], metavar="RULE")
    parser.add_argument("--keep", type=Path, metavar="DIR")
    return parser


def _setting(line: str) -> str:
    if cause := why_refused(line):
        raise argparse.ArgumentTypeError(cause)
    return line.strip()


main()
