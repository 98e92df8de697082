"""Reducing a failing workload to a minimal one. It takes a predicate, and knows no checker.

`shrinker.shrink` runs passes until none helps. A pass offers candidates to the `Reduction`, which
keeps one only if it is simpler by `order.sort_key`, valid, and still fails. Candidates are built
unchecked, since that gate validates them.

- `removal` takes out whole jobs, events, hosts and limits.
- `bulk` is for large workloads, and changes many things in one step.
- `details` makes plainer what is left, through the flat list of fields that `editable` gives.
- `compound` changes two things at once, where neither change works alone.
- `substitutes` puts a plainer feature in the place of one that cannot simply be dropped.
- `tidying` makes names, ids and order canonical.

`window` is for a mismatch that only a recording shows: it cuts rounds instead.
"""
