"""Controller messages and recordings as checksummed Cap'n Proto frames.

There are three ways in: `recorder` writes a recording, `reader` reads one or raises one of the
`errors`, and `messages` passes between a controller and the daemon. All cut their bytes into
`frames`. A frame's payload is encoded by `snapshots` or `rounds`, from the codecs for the
`cluster`, `events`, `requests` and `outcomes`. `interning` lets a value that repeats be encoded and
sent once, and only `schema` touches pycapnp. `digest` sums up a round's usage.
"""
