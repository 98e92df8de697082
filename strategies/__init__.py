"""Hypothesis strategies for contended workloads.

A workload is decoded from bytes. `draw/` has one module for each part, which reads its choices from
a `ByteSource` and takes names and sizes from the `Context`. `mixes` says how much there is of each,
and `forecast` guesses what runs, so that events can be aimed. `scale` and `crowds` make some
workloads large, and `names` and `twins` make things confusable. `decoder` puts the parts together,
`variations` changes real workloads in the same way, and `features` says what a scheduler must
support. `public` has Hypothesis draw the bytes. It loads on first use, as checking a file needs
only `features`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["clusters", "events", "hosts", "jobs", "limits", "requests", "workloads"]

if TYPE_CHECKING:
    from strategies.public import clusters, events, hosts, jobs, limits, requests, workloads
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("strategies.public"), name)
