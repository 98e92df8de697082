"""Hypothesis strategies for contended workloads.

They load on first use, so that `strategies.decoder` and `strategies.features` need no Hypothesis.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["clusters", "events", "hosts", "jobs", "limits", "requests", "workloads"]

if TYPE_CHECKING:
    from strategies.parts import clusters, events, hosts, jobs, limits, requests, workloads
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("strategies.parts"), name)
