"""Every planted fault, by name. The scheduler is not imported until one is asked for."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve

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


def batch_faults(path: Path) -> list[Fault]:
    """Those of a batch that is not in the catalogue. Each is named `FILE:NAME`."""
    from harness.faults.edits import read_batch

    return [evolve(fault, name=f"{path}:{fault.name}") for fault in read_batch(path)]


def fault_named(name: str) -> Fault:
    batch, _, own = name.rpartition(":")
    names = []
    for fault in batch_faults(Path(batch)) if batch else _faults():
        names.append(fault.name.rpartition(":")[2])
        if names[-1] == own:
            return fault
    close = get_close_matches(own, names, n=1)
    advice = f"did you mean {close[0]}?" if close else "`xce faults --list` names them all"
    raise InputError(f"there is no fault {name!r}; {advice}")


def _faults() -> Iterator[Fault]:
    for module in _MODULES:
        yield from import_module(f"harness.faults.{module}").FAULTS
    from harness.faults.edits import read_batch

    for batch in sorted(Path(__file__).with_name("batches").glob("*.toml")):
        yield from read_batch(batch)
