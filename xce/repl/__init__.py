"""The debugger: `xce_scheduler -i` replays a recording and explains its decisions.

`main` reads commands, from a pipe or from `terminal`, and `commands` hands each to its module:

- `running` moves through the recording. `rounds` runs and tells one round, and `breakpoints` says
  where to stop.
- `info`, `why` and `trace_commands` look at the state, and change nothing in the replay.

All of them share one `Debugger`. Its `Timeline` owns the replays of the recording, which run the
real sim driver. Nothing about the past is kept: `history`, `info trace` and the stops of `inside`
run a side replay from a snapshot, and throw it away.

`job_decisions` expands the core's one PEND for a class into a decision for each job. `style`,
`trace_text` and `search_text` turn values into lines, and `outputs` owns the files it writes.
"""
