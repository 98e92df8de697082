"""A user's own class or program behind either driver. docs/targets.md has the protocol."""

from harness.targets.outside.drivers import OutsideLive, OutsideReplay
from harness.targets.subject import Subject


def live_target(subject: Subject) -> OutsideLive:
    assert subject.live
    return OutsideLive(subject.live, subject.timeout, alone=not subject.replay)


def replay_target(subject: Subject) -> OutsideReplay:
    assert subject.replay
    return OutsideReplay(subject.replay, subject.timeout, alone=not subject.live)
