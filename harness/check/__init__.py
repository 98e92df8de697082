"""Checking one workload, many generated ones, and the files that users give.

`checker` plays one workload through both drivers and holds it to the properties; a large one goes
through `streaming`. `files` feeds it a user's file, after
`recordings` has audited and replayed what that file recorded. `investigation` confirms a finding
and shrinks it to a `Failure`. All of them answer with a `Result`, whose `status` is the verdict.
`identity` tells failures apart, and `known` passes over those that the user has marked.

`search` feeds the checker generated workloads. A `plan` says which, and `drawing` has Hypothesis
draw them, here or in `workers`; a slow target's runs go `side_by_side`.
`tracking` reads the `marks` off each run, and `coverage` adds
them up.
"""
