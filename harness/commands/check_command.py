"""`xce check`: generated workloads, or the given workloads, recordings and logs."""

import argparse
from pathlib import Path

from harness.importers.loading import add_source_arguments
from harness.options import add_search_options
from harness.targets.subject import add_subject_options, positive_count
from xce.model.errors import InputError

_ONLY_GENERATED = "examples", "time", "seed", "workers", "corpus", "no_variations"
_ONLY_FILES = "hosts", "scontrol", "columns"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE|DIR",
        help="workloads, recordings, captures and logs; without any, workloads are generated",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    search = parser.add_argument_group(
        "the search",
        "By default it ends at the first failure, or after 1,000 workloads. With --examples or"
        " --time it goes on after a failure, and reports each kind once.",
    )
    add_search_options(search.add_argument)
    search.add_argument(
        "--workers", type=positive_count, metavar="N", help="processes (default: one for each CPU)"
    )
    add_subject_options(parser.add_argument_group("what is checked").add_argument)
    add_source_arguments(parser)


def run(args: argparse.Namespace) -> int:
    for name in _ONLY_GENERATED if args.files else _ONLY_FILES:
        if (value := getattr(args, name)) is not False and value not in (None, []):
            cause = (
                "generated workloads, not to files" if args.files else "files, and none is given"
            )
            raise InputError(f"this applies to {cause}", f"--{name.replace('_', '-')}")

    from harness.commands.check_run import run_check  # --help need not load the scheduler

    return run_check(args)
