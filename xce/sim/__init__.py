"""Sim mode: replay a recording, reconcile and verify.

`driver` runs one recorded round on a core, and `verification` compares its decisions with the
recorded ones. `unknown_losses` follows the jobs that a host's removal may have stopped.
`replay` feeds it a whole recording, and has `snapshot_check` compare each later
snapshot with the core's state. `batch` is the command `xce_scheduler --sim FILE`.
"""
