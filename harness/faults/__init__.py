"""Bugs planted from outside the scheduler, to measure what the harness can find.

A fault is a subclass of one of the scheduler's classes. `planting` turns it into a `Build`: the
cores and drivers that the built-in targets run. A fault may also be one of the `edits` to the
scheduler's source, which are data in `batches/`. `catalogue` finds faults by name. Each other
module holds the faults of one part of the scheduler.
"""
