"""The options of `--target "fluxion ..."`, which have the names of the module's own."""

import argparse
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.adapters.fluxion.adapter import FEATURES, Fluxion, hello
from harness.adapters.fluxion.formats import Node
from harness.adapters.fluxion.module import Module, Settings
from harness.adapters.fluxion.query import Complaint
from harness.jsonl.serving import serve

_INSTALL = (
    "It is part of flux-sched, but no package installs it. Build flux-sched 0.54 or later from"
    " https://github.com/flux-framework/flux-sched, and put the build's resource/utilities folder"
    ' on PATH, or give --target "fluxion --program PATH".'
)


def main() -> None:
    parser = _parser()
    given = vars(parser.parse_args())
    without, program = given.pop("without", ()), given.pop("program", "resource-query")
    if not (found := shutil.which(program)):
        sys.exit(f"There is no program {program}. {_INSTALL}")
    settings = Settings(os.path.abspath(found), **given)
    has_graphs = settings.load_format == "jgf" and settings.match_format != "rv1_nosched"
    if settings.rack_size and not has_graphs:
        parser.error("--rack-size needs --load-format jgf and --match-format rv1 or rv1_shorthand")
    _try_out(settings)
    declared = hello(settings)
    declared["features"] = [name for name in declared["features"] if name not in without]
    if "restart" in without:
        del declared["restarts"]
    serve(lambda: Fluxion(settings), declared)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fluxion", add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS
    )
    parser.add_argument("--program", metavar="PATH")
    parser.add_argument("--match-policy", metavar="POLICY")
    parser.add_argument("--match-format", choices=["rv1_nosched", "rv1", "rv1_shorthand"])
    parser.add_argument("--load-format", choices=["rv1exec", "jgf"])
    parser.add_argument("--prune-filters", metavar="FILTERS")
    parser.add_argument("--rack-size", type=count, metavar="N")
    parser.add_argument("--reservation-depth", type=count, metavar="N")
    parser.add_argument("--grow", action="store_true")
    parser.add_argument("--without", choices=FEATURES, action="append", metavar="FEATURE")
    parser.add_argument("--keep", type=Path, metavar="DIR")
    return parser


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def _try_out(settings: Settings) -> None:
    """A setting that it refuses is the user's mistake, and must not become a finding."""
    with TemporaryDirectory(prefix="xce-") as folder:
        module = Module(settings, Path(folder))
        try:
            module.grow(Node(1, cores=1, gpus=1))
            module.allocated()
        except (Complaint, OSError) as refusal:
            cause = str(refusal).removeprefix("load: ")[:300]
            sys.exit(f"{settings.program} does not run with these options: {cause}")
        finally:
            module.query.stop()


main()
