"""An independent account of what a scheduler has handed out, cheap enough for every round.

`ledger.Ledger` follows the controller's events, with the reference model's job states, and charges
whatever the scheduler dispatches, so it assumes no order and no placement. It hands each dispatch
to `rules`, which say whether it was allowed. `amounts` keeps what is held on each host as bit
planes, so that a job on thousands of hosts costs little more than a job on one.

It shares no logic with `xce.core`.
"""
