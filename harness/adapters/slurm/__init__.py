"""The installed Slurm as a target, on a private cluster for each run. See docs/slurm.md.

`adapter` speaks the protocol. It has `requests` put jobs into Slurm's terms, and `jobs` submit,
end and follow them. `cluster` runs the daemons and steps the scheduler, from the files that
`configuration` writes and inside what `isolation` sets up. `installation` finds the programs, and
`status` reads their answers.
"""
