"""The JSON Lines vocabulary of captures and outside targets, as docs/captures.md describes it.

`writing` turns our values into lines. To read one, `fields` parses it and checks each key as it is
taken; `reading` then makes events of it, `outcomes` decisions and observations, and `snapshots`
gathers a snapshot from several lines. `following` tracks the other scheduler's jobs, to fill in
what its lines leave unstated. `serving` runs a Python class as a program that speaks these lines.
"""

FORMAT = 1
"""Of the protocol, where features are declared. A capture's is in `xce.workload.formats`."""
