"""The scheduling policy, written to be read: host by host and job by job.

`model.ReferenceModel` runs a round. `jobs` applies the events to job states, `cluster` adds up
afresh what running jobs hold, `placement` tries one job, and `selection` evaluates its `select`.
The model itself holds a job back, or chooses its victims.
`effort` counts the steps that this takes, and notes the rare turns that a search took.
`controller` says in the same way which events a workload calls for, and when.

It shares no logic with `xce.core` or `xce.controller`, so that they do not share their mistakes.
"""
