"""`xce shrink`: reduce a failing workload, log or recording to a minimal one."""

import argparse
from pathlib import Path

from harness.importers.loading import add_source_arguments
from harness.targets.subject import add_subject_options
from xce.files import Content, add_force_option, check_outputs, check_writable
from xce.model.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a workload, log, capture or recording that fails"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="SMALL.toml",
        help="the result; a mismatch that only a recording shows goes to SMALL.replay",
    )
    add_force_option(parser.add_argument)
    add_subject_options(parser.add_argument_group("what is checked").add_argument)
    add_source_arguments(parser)


def run(args: argparse.Namespace) -> int:
    output: Path = args.output
    check_outputs([output], [args.file, *args.scontrol])
    check_writable(output, Content.WORKLOAD, Content.RECORDING, force=args.force)
    if output.is_dir():
        raise InputError("-o needs a file, and this is a folder", str(output))
    if not output.parent.is_dir():
        raise InputError("there is no such folder", str(output.parent))

    from harness.commands.shrink_run import run_shrink  # --help need not load the scheduler

    return run_shrink(args)
