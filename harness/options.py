"""The options that several commands and pytest share, and the values that they stand for.

Every pytest run imports this, so it is light.
"""

from __future__ import annotations

import argparse
import math
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.properties.registry import PROPERTIES
from harness.targets.subject import OUR_NAME, Subject

if TYPE_CHECKING:
    from harness.check.plan import SearchPlan
    from harness.importers.loading import Source

DEFAULT_OUT = "xce-failures"


def add_search_options(add: Callable[..., object], prefix: str = "") -> None:
    """Their values are plain, because pytest-xdist sends them to its workers."""
    add(f"--{prefix}examples", type=positive_count, metavar="N", help="check this many workloads")
    add(f"--{prefix}time", type=duration, metavar="TIME", help="search for this long: 90s, 5m, 2h")
    add(f"--{prefix}seed", type=int, metavar="S", help="repeat a run (default: a new seed)")
    add(
        f"--{prefix}shard",
        type=shard,
        metavar="I/N",
        help="check the Ith of N parts of the run; give every part the same seed",
    )
    add(f"--{prefix}corpus", metavar="DIR", help="use this corpus in place of the one that we ship")
    add(
        f"--{prefix}no-variations",
        action="store_true",
        help="draw no variations of corpus entries, only generated workloads",
    )
    add(
        f"--{prefix}out",
        default=DEFAULT_OUT,
        metavar="DIR",
        help=f"save failures here (default: {DEFAULT_OUT})",
    )


def add_known_option(add: Callable[..., object], prefix: str = "") -> None:
    add(
        f"--{prefix}known",
        action="append",
        metavar="DIR",
        help="go on past the failures in this folder, or those marked as known in this corpus;"
        " may be given again",
    )


def marked_failures(
    options: argparse.Namespace, prefix: str = "", within: Path = Path()
) -> dict[str, tuple[bytes, str]]:
    """The cases that `--known` names, and those marked in a corpus that `--corpus` names."""
    folders = getattr(options, prefix.replace("-", "_") + "known") or []
    corpus = getattr(options, prefix.replace("-", "_") + "corpus", None)
    if not (folders or corpus):
        return {}
    from harness.corpus.folders import marked_in

    given = [*folders, *filter(None, [corpus])]
    return {name: case for each in given for name, case in marked_in(Path(each), within).items()}


def add_subject_options(add: Callable[..., object], prefix: str = "") -> None:
    """`add` is argparse's `add_argument` or, with the prefix `xce-`, pytest's `addoption`."""
    add(f"--{prefix}fault", metavar="NAME", help="plant a fault from `xce faults --list`")
    add(
        f"--{prefix}property",
        action="append",
        choices=list(PROPERTIES),
        metavar="NAME",
        help=f"check only this, which may be given again: {', '.join(PROPERTIES)}",
    )
    add(f"--{prefix}target", metavar="TARGET", help="check your own class or program")
    add(f"--{prefix}live", metavar="TARGET", help="your own class or program as the normal driver")
    add(f"--{prefix}replay", metavar="TARGET", help="your own class or program as the sim driver")
    add(
        f"--{prefix}against",
        metavar="TARGET",
        help=f"compare the live run with that of another class or program, or of ours: {OUR_NAME}",
    )
    add(
        f"--{prefix}repeat",
        type=positive_count,
        default=1,
        metavar="N",
        help="run each workload N times, to expose intermittent failures",
    )
    add(
        f"--{prefix}timeout",
        type=duration,
        metavar="TIME",
        help="call it a hang when one round takes this long",
    )
    add(f"--{prefix}thorough", action="store_true", help="sample no workloads and no rounds")


def subject_from(options: argparse.Namespace, prefix: str = "") -> Subject:
    def value(name: str) -> Any:
        return getattr(options, prefix.replace("-", "_") + name)

    return Subject(
        value("fault"),
        value("live") or value("target"),
        value("replay") or value("target"),
        tuple(dict.fromkeys(value("property") or ())),
        value("repeat"),
        value("timeout"),
        value("thorough"),
        value("against"),
    )


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `source_from` reads."""
    group = parser.add_argument_group("reading logs")
    group.add_argument(
        "--hosts", metavar="NxSLOTS", help="the cluster: 1024x8 is n1 to n1024 with 8 slots each"
    )
    group.add_argument(
        "--scontrol",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="for sacct: slurm.conf, or what `scontrol show node`, `partition` or `lic` prints;"
        " may be repeated",
    )
    group.add_argument(
        "--columns",
        metavar="NAME,...",
        help="for sacct output without a header: its columns, as given to `sacct --format`",
    )
    group.add_argument(
        "--lsf",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="for LSF: the output of `bhosts -w` or `lshosts -w`, lsb.queues or lsb.resources;"
        " may be repeated",
    )
    group.add_argument(
        "--mem-unit",
        type=str.upper,
        choices=("KB", "MB", "GB", "TB"),
        help="for LSF: the site's LSF_UNIT_FOR_LIMITS (default: MB)",
    )
    group.add_argument(
        "--rusage-per-task",
        action="store_true",
        help="for LSF: rusage is reserved for each task, as with RESOURCE_RESERVE_PER_TASK=Y",
    )


def source_from(options: argparse.Namespace, path: Path | None = None) -> Source:
    """Of `path`, or else of the command's one file."""
    from harness.importers.loading import Source

    slurm, lsf = (options.scontrol, options.columns), (options.lsf, options.mem_unit)
    return Source(path or options.file, options.hosts, *slurm, *lsf, options.rusage_per_task)


def positive_count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def duration(text: str) -> float:
    """Seconds, from `90`, `90s`, `1.5m` or `2h`."""
    unit = {"s": 1, "m": 60, "h": 3600}.get(text[-1:])
    try:
        seconds = float(text[:-1]) * unit if unit else float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < 1e8:
        raise argparse.ArgumentTypeError(f"expected a time such as 60s, 5m or 2h, not {text!r}")
    return seconds


def plan_from(
    options: argparse.Namespace, prefix: str = "", examples: int = 0, *, is_outside: bool = False
) -> SearchPlan:
    """From the options of `add_search_options`. A budget that was asked for is spent in full."""
    from harness.check.drawing import profile_examples
    from harness.check.plan import DEFAULT_EXAMPLES, OUTSIDE_EXAMPLES, SearchPlan
    from harness.corpus.index import read_corpus
    from harness.corpus.variations import varied_workload

    def value(name: str) -> Any:
        return getattr(options, prefix.replace("-", "_") + name)

    corpus = None if value("corpus") is None else Path(value("corpus"))
    if corpus:
        read_corpus(corpus)  # so that a mistake shows at once
    has_budget = bool(value("examples") or value("time"))
    usual = examples or profile_examples() or (OUTSIDE_EXAMPLES if is_outside else DEFAULT_EXAMPLES)
    return SearchPlan(
        seed=new_seed() if value("seed") is None else value("seed"),
        examples=value("examples") if has_budget else usual,
        seconds=value("time"),
        shard=value("shard") or (1, 1),
        variations=None if value("no_variations") else partial(varied_workload, folder=corpus),
        keep_going=has_budget,
    )


def saved_failures(out: Path, within: Path = Path()) -> dict[str, bytes]:
    """The workloads that earlier runs saved in `--out`, by path. The smallest come first."""
    named = (within / out).glob("*-" + "[0-9a-f]" * 8 + "*.toml")
    saved = [(str(out / path.name), path.read_bytes()) for path in named if path.is_file()]
    return dict(sorted(saved, key=lambda pair: (len(pair[1]), pair[0])))


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected one of 1/N to N/N, such as 2/8, not {text!r}")
    return int(match[1]), int(match[2])


def new_seed() -> int:
    return int.from_bytes(os.urandom(4)) % 10**9
