"""Every planted fault, by name. The scheduler is not imported until one is asked for."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING

from xce.model.errors import InputError

if TYPE_CHECKING:
    from harness.faults.planting import Fault

_MODULES = (
    "sim_driver",
    "reconciliation",
    "caches",
    "allocation",
    "events",
    "any_policy",
    "gating",
    "eviction",
    "recording",
    "tracing",
)


def all_faults() -> list[Fault]:
    return list(_faults())


def fault_named(name: str) -> Fault:
    for fault in _faults():
        if fault.name == name:
            return fault
    close = get_close_matches(name, [fault.name for fault in _faults()], n=1)
    advice = f"did you mean {close[0]}?" if close else "`xce faults --list` names them all"
    raise InputError(f"there is no fault {name!r}; {advice}")


def _faults() -> Iterator[Fault]:
    for module in _MODULES:
        yield from import_module(f"harness.faults.{module}").FAULTS
