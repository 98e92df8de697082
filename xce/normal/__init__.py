"""Normal mode: take a controller's messages, decide, record and publish.

`driver` runs a round, given a transport and a clock. `memory` supplies both inside the controller's
process. `daemon` supplies a socket and the wall clock: bytes come through a `connection`, wait as
events in the `inbox`, and each round is made `durable` on disk before it is published.
`schedule` plays a whole workload in memory, and says what became of each job.
"""
