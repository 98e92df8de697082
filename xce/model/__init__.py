"""Immutable values that every other layer shares.

A scheduler starts from a `recordings.Snapshot` of `resources` (hosts, queues and limits) and
`jobs`, whose requests are in `resreq`. It is told `events`, and each round gives `decisions` and an
`observations.Observation`. These name hosts by the bitmasks of `hostsets`; `plain` has the same
with names, and `formatting` turns that into text. `traces` say how a decision came about.

The values that users build are attrs classes. Each declares its fields as `fields` describes, and
raises an `errors.InputError` from one of the `checks` if it is built wrongly. What the core makes
in every round is a bare named tuple, for speed.
"""
