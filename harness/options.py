"""The options that `xce check` and pytest share. Every pytest run imports this, so it is light."""

import argparse
import os
import re
from collections.abc import Callable

from harness.targets.subject import duration, positive_count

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


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected one of 1/N to N/N, such as 2/8, not {text!r}")
    return int(match[1]), int(match[2])


def new_seed() -> int:
    return int.from_bytes(os.urandom(4)) % 10**9
