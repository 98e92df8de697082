"""An independent account of what a scheduler has handed out, cheap enough for every round.

`ledger.Ledger` follows the controller's events, with the reference model's job states and its own
`cluster`, and charges whatever the scheduler dispatches, so it assumes no order and no placement.
It hands each decision to `rules`, which say whether it was allowed, and which leave it to
`requests` whether a job got what it asked for. For the drain, `fitting` says whether a job could
start, and `filling` plans jobs that take all there is.

`amounts` keeps what is held on each host as bit planes, so that a job on thousands of hosts costs
little more than a job on one. The package shares no logic with `xce.core`.
"""
