"""A user's own class or program behind either driver. docs/protocol.md has the protocol.

`drivers` has the targets. Each holds a `program.Program`, which reads a `declaration` and then
`answers` from a `process.Process` that the `supervisor` starts. `requests` writes parsed requests
for a target that asks for them, and `ours` is our own scheduler behind the protocol.
"""

from harness.targets.outside.drivers import OutsideLive, OutsideReplay
from harness.targets.subject import OUR_NAME, Subject


def live_target(subject: Subject) -> OutsideLive:
    assert subject.live
    live = OutsideLive(
        subject.live, subject.timeout, not subject.replay, subject.against == OUR_NAME
    )
    live.is_replayed = (
        subject.live != subject.replay or "replay" in live.program.declaration.drivers
    )
    return live


def replay_target(subject: Subject) -> OutsideReplay:
    assert subject.replay
    return OutsideReplay(subject.replay, subject.timeout, alone=not subject.live)


def other_target(subject: Subject) -> OutsideLive:
    """The one that `--against` names."""
    assert subject.against
    return OutsideLive(subject.against, subject.timeout, alone=False, beside_ours=not subject.live)
