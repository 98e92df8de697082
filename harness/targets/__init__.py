"""The schedulers that properties run against.

A `subject.Subject` says what is under test, and `pair.Targets` turns it into a live target and a
replay target. Both have the interface in `seam`, whether they are our own drivers (`builtin`) or a
user's class or program (`outside`). `watchdog` runs a target so that a crash or a hang becomes a
value, and `second_process` replays under another hash seed. `loopback` runs our daemon without a
socket.
"""
