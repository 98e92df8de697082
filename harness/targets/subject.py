"""What is under test, as a value that can be sent to a worker and printed as options."""

import argparse
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from harness.properties.registry import PROPERTIES


class Subject(NamedTuple):
    fault: str | None = None
    live: str | None = None  # an outside target in place of the normal driver
    replay: str | None = None  # and in place of the sim driver
    properties: tuple[str, ...] = ()  # none: those that suit the targets
    repeat: int = 1
    timeout: float | None = None  # seconds that one round may take
    thorough: bool = False

    def words(self, with_properties: bool = True) -> list[str]:
        """The options that describe it."""
        options: list[tuple[str, object]] = [("--fault", self.fault)]
        if self.live == self.replay:
            options.append(("--target", self.live))
        else:
            options += [("--live", self.live), ("--replay", self.replay)]
        if with_properties:
            options += [("--property", name) for name in self.properties]
        options += [("--repeat", self.repeat > 1 and self.repeat), ("--timeout", self.timeout)]
        words = [word for option, value in options if value for word in (option, str(value))]
        return words + ["--thorough"] * self.thorough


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
    add(f"--{prefix}target", metavar="TARGET", help="your own class or program as both drivers")
    add(f"--{prefix}live", metavar="TARGET", help="your own class or program as the normal driver")
    add(f"--{prefix}replay", metavar="TARGET", help="your own class or program as the sim driver")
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
    add(f"--{prefix}thorough", action="store_true", help="sample nothing, however large the input")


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
    )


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
