"""Other schedulers' logs and captures, and our recordings, as workloads and recordings.

`loading` tells a file's format and calls its reader. There are three ways in.

- A log. Its reader only parses: `swf`; `sacct`, with its table, rows, `scontrol` and
  `slurm_cluster`; `lsf`, with its records, site and requests. Each gives a `history.Log`, which is
  a cluster and a history for each job. `Log.loaded` makes the workload from that, and
  `log_recording` the recording. `constraints` gives jobs the limits and dependencies that their
  runs bear out. `sizing` works out what a job held, and so the peak use.
- A capture. `capture` writes it as a recording, and `capture_export` goes the other way.
- A recording. `from_recording` turns it back into a workload: `round_fold` follows the jobs through
  the rounds, and `recorded_jobs` finds the runtime and quirks that make each behave so again.

Nothing is dropped in silence. Readers count what they leave out in `omissions`, for the user.
"""
