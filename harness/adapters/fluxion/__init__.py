"""Flux's scheduler Fluxion as a target, through its `resource-query`. See docs/fluxion.md.

`adapter` speaks the protocol, and keeps the queue of jobs. `module` does to the resource graph what
Fluxion's own module would, with commands that `query` runs. `formats` has Flux's documents.
"""
